"""Labels that people gave in an annotation tool, such as Label Studio, Argilla, doccano or Prodigy.

Cancelled work and suggestions are no labels. Where several people labelled a post, the majority
decides, and a tie leaves it without a label.
"""

import ast
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.readers.cells import Column, is_nested, mostly, present
from snasa_core.readers.labels import fold, is_missing
from snasa_core.readers.limits import MAX_LABEL_CHARS
from snasa_core.readers.records import Chunk, Records, Sample

# Fields of these names hold a post's annotations.
FIELDS = frozenset({"annotations", "completions", "responses", "result"})

# An object with one of these keys is somebody's work.
_SIGNATURES = {"result", "from_name", "user_id", "user", "completed_by", "annotator"}
# A response in Argilla has all of these, whereas a reader's vote on a post has no status.
_RESPONSE_KEYS = ("user_id", "value", "status")
# These lead from such an object to its answer.
_ANSWER_KEYS = ("result", "value", "choices", "rating", "taxonomy", "label")
# A field with one of these values says that the label beside it does not stand.
_WITHDRAWN = {
    "answer": ["reject", "ignore"],
    "status": ["discarded"],
    "was_cancelled": ["true"],
    "skipped": ["true"],
}
_UNFINISHED = ("draft", "discarded")
# What the cell's own column is named after: an answer to no particular question.
_NO_QUESTION = ""

type Answers = dict[str, list[Any]]  # by question


def with_votes(records: Records, has_labels: bool) -> tuple[Records, list[str]]:
    """The records with a column of verdicts for each question, in place of the annotations.

    Also gives the names of those that could be labels, such as `annotations.sentiment`.
    """
    sources = [name for name in records.names if _holds_annotations(name, records)]
    # A published corpus may list the votes beside the label that its authors settled on.
    if has_labels and _are_bare_votes(records.sample.get("annotations", [])):
        sources.remove("annotations")
    questions, answered = _questions(records, sources) if sources else ({}, set())
    if not questions:
        return records, []
    used = {source for source, _ in questions.values()}
    kept = [name for name in records.names if name not in used and name not in questions]

    def chunks() -> Iterator[Chunk]:
        for chunk in records.chunks():
            cells = {name: chunk.cells[name] for name in kept}
            by_source = {source: _answers_by_row(chunk, source) for source in used}
            for name, (source, question) in questions.items():
                verdicts = [_verdict(answers.get(question, [])) for answers in by_source[source]]
                cells[name] = pa.array(verdicts, pa.string())
            yield replace(chunk, cells=cells)

    voted = replace(records, names=[*kept, *questions], chunks=chunks)
    candidates = [name for name in questions if name in answered or not answered]
    return voted, [name for name in candidates if not mostly(_is_comment, voted.sample[name])]


def accepted_column(sample: Sample) -> list[str]:
    """Prodigy's column of the options that were chosen, if the file has it."""
    return ["accept"] if "answer" in sample and "accept" in sample else []


def without_withdrawn(labels: pa.Array, cells: dict[str, pa.Array]) -> pa.Array:
    """The labels, without those that another cell of their row rejects or cancels."""
    for name in _WITHDRAWN.keys() & cells.keys():
        withdrawn = pc.is_in(pc.utf8_lower(cells[name]), pa.array(_WITHDRAWN[name]))
        labels = pc.if_else(withdrawn, None, labels)
    return labels


def majority(labels: Iterable[str | None]) -> str | None:
    """The label that most people gave. There is none after a tie."""
    given = [label for label in labels if label and not is_missing(label)]
    votes = Counter(map(fold, given)).most_common(2)
    if not votes or (len(votes) == 2 and votes[0][1] == votes[1][1]):
        return None
    return next(label for label in given if fold(label) == votes[0][0])


def _questions(records: Records, sources: list[str]) -> tuple[dict[str, tuple[str, str]], set[str]]:
    """By its column's name, each question with its source; and the names of those with answers.

    The whole file is searched, because its first rows may be the ones that nobody has got to yet.
    """
    questions: dict[str, tuple[str, str]] = {}
    answered = set()
    for chunk in records.chunks():
        for source in sources:
            for answers in _answers_by_row(chunk, source):
                for question, given in answers.items():
                    name = f"{source}.{question}" if question else source
                    questions.setdefault(name, (source, question))
                    if any(answer is not None for answer in given):
                        answered.add(name)
    return questions, answered


def _is_comment(answer: str) -> bool:
    return len(answer) >= MAX_LABEL_CHARS and not is_nested(answer)


def _are_bare_votes(cells: Column) -> bool:
    """Whether annotations are only labels. Those of Label Studio each have a `result`."""
    filled = present(cells)
    return bool(filled) and not any("result" in cell for cell in filled)


def _holds_annotations(name: str, records: Records) -> bool:
    parts = name.split(".")
    if parts[-1] in FIELDS or (len(parts) == 2 and parts[0] in FIELDS):
        return True
    # Argilla 1 names the column after its question.
    return any(
        cell and cell.startswith("[{") and all(name in cell for name in _RESPONSE_KEYS)
        for cell in records.sample[name][:100]
    )


def _answers_by_row(chunk: Chunk, source: str) -> list[Answers]:
    def column(name: str) -> list[Any]:
        if name not in chunk.cells:
            return [None] * len(chunk.lines)
        return chunk.cells[name].to_pylist()

    rows = []
    states = zip(column(source), column(f"{source}.status"), column("status"), strict=True)
    for cell, own_states, row_state in states:
        work = _parsed(cell)
        lists_plain_answers = source.endswith((".responses", "annotations"))
        if isinstance(work, list) and lists_plain_answers:
            work = _signed(work, _parsed(own_states))
        # Argilla's nested export does not say which responses are drafts, only that some may be.
        lacks_states = "responses" in source and "status" not in (cell or "") and not own_states
        may_be_drafts = row_state == "pending" and lacks_states
        answers: Answers = defaultdict(list)
        for question, answer in _answers(work, _NO_QUESTION):
            answers[question] += [] if may_be_drafts else [answer]
        rows.append(answers)
    return rows


def _signed(work: list[Any], states: Any) -> list[Any]:
    """Plain answers as objects, each with its state from the list beside them."""
    if not isinstance(states, list) or len(states) != len(work):
        states = [None] * len(work)
    return [
        one if isinstance(one, dict) else {"user": None, "value": one, "status": state}
        for one, state in zip(work, states, strict=True)
    ]


def _answers(work: Any, question: str) -> Iterator[tuple[str, Any]]:
    """Each question with each answer to it. An answer that does not count is None."""
    if isinstance(work, dict) and _SIGNATURES.isdisjoint(work):
        for name, responses in work.items():  # Argilla lists responses by question.
            if isinstance(responses, list):
                yield from _answers(responses, name)
        return
    items = work if isinstance(work, list) else [work]
    signed = [one for one in items if isinstance(one, dict) and not _SIGNATURES.isdisjoint(one)]
    signed = _joined_by_user(signed)
    # A reviewer's ruling ends the vote.
    for one in [one for one in signed if one.get("ground_truth")] or signed:
        is_cancelled = one.get("was_cancelled") or one.get("skipped")
        counts = not is_cancelled and one.get("status") not in _UNFINISHED
        answers = list(_answers_in(one, question))
        for name, answer in answers:
            yield name, answer if counts else None
        if not answers and not counts:
            yield question, None  # An imported label must not stand in for it.


def _joined_by_user(work: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """doccano has an object for each label. Those of one user are one answer, and not votes."""
    if not all(one.keys() >= {"user", "label"} and "start_offset" not in one for one in work):
        return work
    labels = defaultdict(list)
    for one in work:
        labels[str(one["user"])].append(one["label"])
    return [{"user": user, "label": given} for user, given in labels.items()]


def _answers_in(value: Any, question: str) -> Iterator[tuple[str, Any]]:
    """The answers in one person's work. A marked span of the text is none."""
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        for item in value:
            yield from _answers_in(item, question)
    elif not isinstance(value, dict):
        if value not in (None, []):
            yield question, value
    elif isinstance(value.get("values"), dict):
        for name, answer in value["values"].items():
            yield from _answers_in(answer, name)
    elif "start" not in value and "start_offset" not in value:
        question = str(value.get("from_name", question))
        key = next((key for key in _ANSWER_KEYS if key in value), None)
        yield from _answers_in(value.get(key), question)


def _verdict(answers: list[Any]) -> str | None:
    def spelled(answer: Any) -> str | None:
        while isinstance(answer, list) and len(answer) == 1:
            answer = answer[0]
        if answer is None or isinstance(answer, str):
            return answer
        return json.dumps(answer, ensure_ascii=False, default=str)

    return majority(map(spelled, answers))


def _parsed(cell: str | None) -> Any:
    """A list or an object as JSON has it, or as pandas writes it to CSV."""
    if not cell or not cell.startswith(("[", "{")):
        return None
    for parse in (json.loads, ast.literal_eval):
        try:
            return parse(cell)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return None
