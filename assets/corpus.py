"""What Dagster shows of a corpus's stages."""

from typing import Any

from assets.base import View
from assets.metadata import balance, records
from snasa_core.engine.work import Output
from snasa_core.stages.corpus.clean import CLEAN
from snasa_core.stages.corpus.raw import RAW


def _class_balance(output: Output) -> dict[str, Any]:
    return {"class balance": balance(RAW.facts_in(output.manifest.facts).classes)}


def _raw(output: Output) -> dict[str, Any]:
    return _class_balance(output) | {
        "files": records(output.read("files")),
        "rejected rows": records(output.read("rejected"), 20),
    }


VIEWS = {
    RAW.name: View(_raw),
    CLEAN.name: View(_class_balance),
}
