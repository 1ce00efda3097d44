"""teacher_labeled: the training rows, now with the unlabelled ones as a teacher scores them."""

import logging

import pyarrow.compute as pc

from snasa_core.base.errors import SnasaError
from snasa_core.data.posts import class_counts
from snasa_core.engine.needs import facts_of, latest
from snasa_core.engine.stage import Stage
from snasa_core.engine.work import Work
from snasa_core.fitting.distillation import taught
from snasa_core.fitting.sufficiency import rare_classes
from snasa_core.project.registry import Registry
from snasa_core.stages.model.promoted import PROMOTED
from snasa_core.stages.model.teaching import STAGE, TeacherFacts
from snasa_core.stages.prepare import model_libraries

log = logging.getLogger(__name__)


def build(work: Work) -> TeacherFacts:
    model = work.project.model(work.name)
    name = str(model.teacher)
    version = PROMOTED.facts_in(work.facts).version
    teacher = Registry(work.project, name).load(version, scoring=True)
    classes = work.read("classes")["label"].to_pylist()
    if list(teacher.classes_) != classes:
        raise SnasaError(
            f"The promoted version of {name} has the classes {', '.join(teacher.classes_)}, and "
            f"{work.name} has {', '.join(classes)}. Promote a newer version of {name}."
        )
    train = taught(work.read("train"), teacher, "translation" if model.parallel else "text")
    if rare := rare_classes(train, classes):
        raise SnasaError(
            f"{name} gives too few texts of {work.name} the class {', '.join(rare)}. Add more "
            "parallel sentences, or labelled rows of that class."
        )
    work.write("train", train)
    labels = train.filter(pc.field("label_source") == "teacher")["label"]
    if not len(labels):
        log.warning("%s: there are no unlabelled texts, so %s can teach nothing", work.name, name)
    return TeacherFacts(
        teacher=name,
        teacher_version=version,
        rows_labelled=len(labels),
        classes=class_counts(labels),
    )


TEACHER_LABELED = Stage(
    name=STAGE,
    area="models",
    version=1,
    description=(
        "One row per training text: labelled ones, then the others as the teacher scores them."
    ),
    build=build,
    needs=[
        latest("train", "classes"),
        facts_of(PROMOTED, lambda config, name: [str(config.models[name].teacher)]),
    ],
    settings=lambda project, name: project.model(name).parallel,
    libraries=model_libraries,
    tables={"train": None},
    facts=TeacherFacts,
    for_training=["train"],
    applies=lambda config, name: bool(config.models[name].teacher),
)
