"""Why a step last failed, so that nobody is told to run it again as it is."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO

from pydantic import BaseModel, ValidationError

from snasa_core.base.errors import DamagedError, SnasaError, UnreachableError, WriteError
from snasa_core.base.files import write_atomically
from snasa_core.project import Project

_FOLDER = "failures"


class Failure(BaseModel):
    key: str  # of the step's inputs and settings at the time
    message: str


@contextmanager
def noting_failure(project: Project, step: str, key: str) -> Iterator[None]:
    """Note an error that the same inputs would give again. A success clears the note."""
    try:
        yield
    except (DamagedError, WriteError, UnreachableError, OSError, MemoryError):
        raise  # The next run may well succeed.
    except Exception as error:
        message = str(error) if isinstance(error, SnasaError) else f"It raised {error!r}."
        content = Failure(key=key, message=message).model_dump_json().encode()
        with suppress(WriteError):
            write_atomically(project.state / _FOLDER / step / "failure.json", BytesIO(content))
        raise
    clear_failures(project, step)


def last_failure(project: Project, step: str) -> Failure | None:
    try:
        content = (project.state / _FOLDER / step / "failure.json").read_bytes()
        return Failure.model_validate_json(content)
    except (OSError, ValidationError):
        return None


def clear_failures(project: Project, below: str = "") -> None:
    """Forget those of one step, of one corpus or model, or by default all."""
    shutil.rmtree(project.state / _FOLDER / below, ignore_errors=True)
