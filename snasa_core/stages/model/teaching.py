"""What a student records of its teacher. The stages before and after training both read it."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

STAGE = "teacher_labeled"


class TeacherFacts(BaseModel):
    teacher: str
    teacher_version: str
    rows_labelled: int
    classes: dict[str, int]


def teacher_in(facts: Mapping[str, Mapping[str, Any]]) -> TeacherFacts | None:
    """From a model's facts by stage. It is None for a model that has no teacher."""
    return TeacherFacts.model_validate(facts[STAGE]) if STAGE in facts else None
