"""The bundled starter project: five small corpora, to see the whole pipeline run."""

from pathlib import Path

from snasa_core.project import Project
from snasa_core.readers.options import Source
from snasa_core.workflows.adding import Addition, add

FOLDER = Path(__file__).parents[1] / "catalogue" / "starter"
CAVEAT = (
    "The starter corpora are model-written and model-labelled, and tiny. These scores show that "
    "the pipeline runs; they are no benchmark."
)
# Each corpus has a language, and a model of some kind.
_MODELS = {
    "english": ("en", "linear"),
    "spanish": ("es", "emoji-snasa"),
    "hindi": ("hi", "snasa"),
    "telugu": ("te", "blend"),
    "hinglish": ("hi-en", "blend"),
}


def create_starter(root: Path) -> Project:
    project = Project.create(root)
    for name, (language, kind) in _MODELS.items():
        sources = [Source(FOLDER / f"{name}{ending}.tsv") for ending in ("", "-unlabelled")]
        credit = "Written for this project; model-written and model-labelled"
        corpus = {"language": language, "test_share": 0.2, "credit": credit, "caveat": CAVEAT}
        corpus["terms"] = "Apache-2.0, like the rest of snasa."
        model = {"kind": kind, "helpers": [] if name == "english" else ["english"]}
        add(project, Addition(name, sources, corpus, model))
    return Project.open(root)
