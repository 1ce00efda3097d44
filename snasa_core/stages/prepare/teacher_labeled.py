"""teacher_labeled: the training rows, now with the unlabelled ones as a teacher scores them."""

import logging

import pyarrow.compute as pc

from snasa_core.base.errors import SnasaError
from snasa_core.data.posts import class_counts
from snasa_core.engine.work import Stage, Work
from snasa_core.fitting.distillation import taught
from snasa_core.project.registry import Registry
from snasa_core.stages.dataset.sufficiency import rare_classes
from snasa_core.stages.prepare.modelling import TOWARDS_TRAINING

log = logging.getLogger(__name__)


def build(work: Work) -> None:
    work.carry(*TOWARDS_TRAINING, "test")
    name, version = (
        work.project.model(work.name).teacher,
        work.inputs[1].facts["promoted"]["version"],
    )
    registry, classes = Registry(work.project, str(name)), work.found("dataset")["classes"]
    teacher = registry.load(version, scoring=True)
    if list(teacher.classes_) != classes:
        raise SnasaError(
            f"The promoted version of {name} has the classes {', '.join(teacher.classes_)}, and "
            f"{work.name} has {', '.join(classes)}. Promote a newer version of {name}."
        )
    reads = "translation" if work.project.model(work.name).parallel else "text"
    train = taught(work.read("train"), teacher, reads)
    if rare := rare_classes(train, classes):
        raise SnasaError(
            f"{name} gives too few texts of {work.name} the class {', '.join(rare)}. Add more "
            "parallel sentences, or labelled rows of that class."
        )
    work.write("train", train)
    labels = train.filter(pc.field("label_source") == "teacher")["label"]
    if not len(labels):
        log.warning("%s: there are no unlabelled texts, so %s can teach nothing", work.name, name)
    work.facts |= {
        "teacher": name,
        "teacher_version": version,
        "rows_labelled": len(labels),
        "classes": class_counts(labels),
    }


TEACHER_LABELED = Stage("teacher_labeled", 1, build)
