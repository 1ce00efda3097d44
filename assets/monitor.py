"""What Dagster shows of predictions, doubtful labels and audits."""

from typing import Any

import dagster as dg
import pyarrow as pa
import pyarrow.compute as pc

from assets.dataset import conflicts
from assets.metadata import (
    PREVIEW_ROWS,
    chart,
    in_percent,
    records,
    tally,
    with_interval,
)
from assets.views import Metadata, Outcome, View
from snasa_core.data.posts import class_counts
from snasa_core.project.lake import Part
from snasa_core.reports.trend_chart import trend_chart
from snasa_core.stages.corpus.clean import CLEAN
from snasa_core.stages.corpus.raw import unused_files_note
from snasa_core.stages.monitor.audit import AUDIT
from snasa_core.stages.monitor.doubts import DOUBTS
from snasa_core.stages.monitor.predictions import PREDICTIONS, stored_timeline

_FILES_SHOWN = 10
_FILES_SAMPLED = 4
_COUNTED = ["corpus", "file", "label", "in_scope", "time", "given_label"]
type File = tuple[str, str]  # a corpus, and a file of its inbox


def _scored(outcome: Outcome) -> Metadata:
    """What this run has scored. If that is nothing, the posts that were scored before."""
    facts = PREDICTIONS.facts_in(outcome.manifest.facts)
    new = outcome.new_parts("posts")
    count = sum(part.rows for part in new)
    sentence = "Nothing was new. These are the posts that were scored before."
    if new:
        sentence = f"Posts scored now: {count:,}, by version {facts.scored_by}."
    shown: Metadata = {"this run": sentence} | _unused(outcome)
    parts = new or outcome.parts("posts")
    if parts:
        shown |= _by_file(outcome, parts)
    return shown | {"scored in this run": count}


def _unused(outcome: Outcome) -> Metadata:
    """A file that was set aside would otherwise just be missing here."""
    corpora = [one for one in outcome.inputs if one.stage == CLEAN.name]
    notes = [note for one in corpora if (note := unused_files_note(outcome.project.lake, one))]
    return {"files not in use": ". ".join(notes)} if notes else {}


def _by_file(outcome: Outcome, parts: list[Part]) -> Metadata:
    """Counts for each file of these parts, and some posts of the first few."""
    lake = outcome.project.lake
    tables = [lake.read_part(part, _COUNTED) for part in parts]
    posts = pa.concat_tables(
        table.append_column("part", pa.repeat(position, len(table)))
        for position, table in enumerate(tables)
    )
    files = _newest_first(posts)
    has_several_corpora = len(outcome.project.model(outcome.name).corpora) > 1
    sampled = min(len(files), _FILES_SAMPLED)
    counts = []
    samples = []
    for corpus, file in files[:_FILES_SHOWN]:
        of_file = (pc.field("corpus") == corpus) & (pc.field("file") == file)
        own = posts.filter(of_file)
        name = f"{corpus}/{file}" if has_several_corpora else file
        counts.append(
            {
                "file": name,
                "posts": len(own),
                "scored as": tally(class_counts(own["label"])),
                "out of scope": len(own.filter(~pc.field("in_scope"))),
            }
        )
        if len(counts) <= sampled:
            first_part = parts[own["part"][0].as_py()]
            rows = lake.read_part(first_part).filter(of_file)[: PREVIEW_ROWS // sampled]
            source = {"file": name} if sampled > 1 else {}
            samples += [_post(row) | source for row in rows.to_pylist()]
    return {
        "by file": records(counts, total=len(files)),
        "preview": records(samples, total=len(posts)),
    }


def _newest_first(posts: pa.Table) -> list[File]:
    """Files with unlabelled posts come first, since those are what a model is there to score."""
    files = (
        posts.append_column("unlabelled", posts["given_label"].is_null())
        .group_by(["corpus", "file"])
        .aggregate([("unlabelled", "any"), ("time", "max")])
        .sort_by([(name, "descending") for name in ("unlabelled_any", "time_max", "file")])
    )
    return list(zip(files["corpus"].to_pylist(), files["file"].to_pylist(), strict=True))


def _post(row: dict[str, Any]) -> dict[str, Any]:
    label = row["label"] if row["in_scope"] else f"{row['label']} (out of scope)"
    shown = {"text": row["text"], "label": label, "confidence": in_percent(row["confidence"])}
    if "model" in row:  # Only a mixed stream has several.
        shown["model"] = row["model"]
    return shown


def _drift(outcome: Outcome) -> dg.MetadataValue:
    rows = []
    for row in outcome.read("drift").to_pylist():
        if not row["n"]:
            continue
        shares = (
            f"{in_percent(share)} {name.removeprefix('p_')}"
            for name, share in row.items()
            if name.startswith("p_")
        )
        rows.append(
            {
                "posts": row["posts"],
                "n": row["n"],
                "scored as": ", ".join(shares),
                "out of scope": in_percent(row["out_of_scope"]),
                "confidence": in_percent(row["confidence"]),
            }
        )
    return records(rows)


def _predictions(output: Outcome) -> Metadata:
    trend = trend_chart(stored_timeline(output.project.lake, output.manifest))
    return {"drift": _drift(output)} | ({"trend": chart(trend)} if trend else {})


def _doubts(outcome: Outcome) -> Metadata:
    return {"conflicting labels": conflicts(outcome)}


def _audits(outcome: Outcome) -> Metadata:
    months = [
        {name: row[name] for name in ("month", "corpus", "n")}
        | {"accuracy": with_interval(row, "accuracy"), "verdict": row["verdict"]}
        for row in outcome.read("months").sort_by([("month", "descending")]).to_pylist()
    ]
    return {"preview": records(months)}


VIEWS = {
    PREDICTIONS.name: View(_scored, _predictions),
    DOUBTS.name: View(details=_doubts, columns=("text", "label", "suggested", "why")),
    AUDIT.name: View(_audits),
}
