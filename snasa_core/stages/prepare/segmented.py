"""segmented: the morphs of a model's training words."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.base.errors import SnasaError
from snasa_core.engine.work import Stage, Work
from snasa_core.fitting.preparing import morphs_of
from snasa_core.project import Project
from snasa_core.stages.prepare.modelling import TOWARDS_TRAINING
from snasa_core.text.segmentation import Segmenter, read_morphs
from snasa_core.text.words import Words

MORPHS = pa.schema({"morph": pa.string(), "cost": pa.float64()})
SEGMENTS = pa.schema({"word": pa.string(), "morphs": pa.list_(pa.string()), "count": pa.int64()})


def settings(project: Project, name: str) -> object:
    model = project.model(name)
    hashes = [project.digest(file) for file in _resource_files(project, name)]
    return [model.segmentation.model_dump(), model.seed, hashes]


def build(work: Work) -> None:
    model = work.project.model(work.name)
    work.carry(*TOWARDS_TRAINING, "test")
    train = work.read("train", ["clean", "helper"])
    own, helping = (
        Words.split(train.filter(pc.field("helper") == helper)["clean"]) for helper in (False, True)
    )
    files = _resource_files(work.project, work.name)
    if model.segmentation.indic_resources and not files:
        raise SnasaError(
            f"indic_resources: {model.segmentation.indic_resources} has no "
            "morph/morfessor/<language>.model for this model's languages. Point it at the top "
            "folder of indic_nlp_resources, or remove the key."
        )
    supplied = {morph: cost for file in files for morph, cost in read_morphs(file).items()}
    covered = {morph[0] for morph in supplied if not morph.isascii()}
    costs = morphs_of(own, helping, model, covered)
    costs |= {morph: cost for morph, cost in supplied.items() if not morph.isascii()}

    morphs = Segmenter.of(costs)(own.pieces).lists()
    words = pa.table([own.table, morphs, own.frequencies], schema=SEGMENTS)
    work.write("words", words.sort_by([("count", "descending")]))
    work.write("morphs", pa.table([list(costs), list(costs.values())], schema=MORPHS))
    work.facts |= {
        "words": len(words),
        "morphs": len(costs),
        "morphs_per_word": round(sum(map(len, morphs)) / max(len(words), 1), 2),
        "indic_resources": [file.name for file in files],
    }


def _resource_files(project: Project, name: str) -> list[Path]:
    model = project.model(name)
    if not model.segmentation.indic_resources:
        return []
    folder = project.path(model.segmentation.indic_resources)
    codes = {
        c for n in model.corpora + model.helpers for c in project.corpus(n).language.split("-")
    }
    files = [folder / "morph" / "morfessor" / f"{code}.model" for code in sorted(codes)]
    return [file for file in files if file.is_file()]


SEGMENTED = Stage("segmented", 1, build, settings)
