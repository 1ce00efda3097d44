"""The lake's record of forgotten posts, and of an erasure that is not finished."""

from datetime import UTC, datetime

from pydantic import BaseModel, Field

from snasa_core.base.errors import SnasaError
from snasa_core.data.marks import Marks
from snasa_core.project.lake import FORMAT, Lake

RECORD = "forgotten.json"
# The folder exists only from the start of an erasure to its end.
UNFINISHED = "forgetting"
JOURNAL = f"{UNFINISHED}/erasure.json"


class Request(BaseModel):
    """One use of `snasa forget`."""

    made: str = Field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    column: str
    marks: Marks


class Record(BaseModel):
    format: int = FORMAT
    requests: list[Request] = []


def read_record(lake: Lake) -> Record:
    fix = "Restore it from a backup. Without it, forgotten posts would be let in again."
    return lake.load(RECORD, Record, fix) or Record()


def add_request(lake: Lake, request: Request) -> None:
    record = read_record(lake)
    if all(request.marks != earlier.marks for earlier in record.requests):
        record.requests.append(request)
        lake.write(RECORD, record.model_dump_json().encode())


def forgotten_marks(lake: Lake) -> Marks:
    """The marks of all the posts that are kept out."""
    marks = Marks()
    for request in read_record(lake).requests:
        marks |= request.marks
    return marks


def is_erasing(lake: Lake) -> bool:
    return lake.exists(JOURNAL)


def require_no_erasure(lake: Lake) -> None:
    """Nothing may be built from a lake that is half erased."""
    if is_erasing(lake):
        raise SnasaError(
            "Posts are being erased from this project. Wait until `snasa forget` has finished; "
            "if it was stopped, `snasa run` finishes its work."
        )
