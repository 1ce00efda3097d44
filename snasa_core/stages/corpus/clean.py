"""clean: each post with its tokens and a measure of mixing, beside the original text."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from snasa_core.data import corrections
from snasa_core.data.ingestion import POSTS, WEAK_LABELS
from snasa_core.data.posts import with_column
from snasa_core.data.sheets import settled
from snasa_core.engine.needs import output_of
from snasa_core.engine.stage import Stage
from snasa_core.engine.work import Jobs, Parts, Work
from snasa_core.project import Project
from snasa_core.project.lake import Lake, Manifest, fingerprint
from snasa_core.readers.labels import DROP
from snasa_core.settings import libraries
from snasa_core.stages.corpus.picked import PICKED, newly_picked, picked_for_class, stored_keys
from snasa_core.stages.corpus.raw import RAW, quarantined_files, stored_answers
from snasa_core.text.cleaning import Cleaner
from snasa_core.text.mixing import mixing
from snasa_core.text.spelling import Spelling

CLEANED = pa.schema(
    [
        *(POSTS.field(name) for name in ("id", "text")),
        ("clean", pa.string()),
        ("mixing", pa.float32()),
        ("mixing_of", pa.string()),
        *(field for field in POSTS if field.name not in ("id", "text", "tags")),
    ]
)


class CleanFacts(BaseModel):
    """A post's mixing is measured by its words' language tags, or else by their scripts."""

    mean_language_mixing: float | None = None
    mean_script_mixing: float | None = None
    # These two count a post once, however many files have it. Release 0.1.0 stored neither.
    posts: int | None = None
    labelled_posts: int | None = None  # by their files


def cleaner_for(project: Project, names: list[str]) -> Cleaner:
    """One cleaner for all these corpora, which knows the spellings of all their languages."""
    corpora = [project.corpus(name) for name in names]
    variants = all(corpus.spelling_variants for corpus in corpora)
    return Cleaner(Spelling.of([corpus.language for corpus in corpora], variants=variants))


def settings(project: Project, name: str) -> object:
    return cleaner_for(project, [name]).settings()


def jobs(work: Work) -> Jobs:
    """A job for each part of `raw`, so that only new parts are cleaned."""
    cleaner = cleaner_for(work.project, [work.name])
    rules = [work.rules, cleaner.settings()]
    posts = work.source_of("posts").tables["posts"]
    parts = {fingerprint([rules, part.path]): part for part in posts}

    def make(source: str) -> Parts:
        cleaned = _clean(work.lake.read_part(parts[source]), cleaner)
        return work.write_parts(source, [{"posts": cleaned}])

    return {source: partial(make, source) for source in parts}


def build(work: Work) -> CleanFacts:
    # Later stages find all that they need of a corpus in this one manifest.
    raw = work.source_of("posts")
    work.carried = raw.facts
    work.tables = {
        name: raw.tables[name] for name in ("files", "answers", "weak") if name in raw.tables
    }
    work.do_jobs("cleaning")
    work.ensure("posts")
    measured = work.read_own("posts", ["mixing", "mixing_of", "row_key", "label"])
    means = {}
    for basis in pc.unique(measured["mixing_of"]).to_pylist():
        values = measured.filter(pc.field("mixing_of") == basis)["mixing"].to_numpy()
        means[f"mean_{basis}_mixing"] = round(float(values.mean()), 4)
    _add_sampled_labels(work, raw)
    _compare_with_last_run(work, raw)
    return CleanFacts(
        **means,
        posts=len(pc.unique(measured["row_key"])),
        labelled_posts=len(pc.unique(measured["row_key"].filter(measured["label"].is_valid()))),
    )


def _add_sampled_labels(work: Work, raw: Manifest) -> None:
    """Give each post that a sample sheet answers a labelled copy, as a file of labels would."""
    answers = settled(stored_answers(work.lake, raw), "sample").filter(pc.field("label") != DROP)
    if not len(answers):
        return
    answered = pc.field("text_key").isin(answers["text_key"].combine_chunks())
    parts = work.tables["posts"]
    posts = pa.concat_tables(work.lake.read_part(part).filter(answered) for part in parts)
    # A post whose id has changed is found by its text.
    same_post = pc.index_in(answers["key"], posts["row_key"].combine_chunks())
    same_text = pc.index_in(answers["text_key"], posts["text_key"].combine_chunks())
    found = pc.coalesce(same_post, same_text)
    copies = posts.take(found.drop_null())
    for name in ("label", "file", "line"):
        copies = with_column(copies, name, answers[name].filter(found.is_valid()))
    if len(copies):
        work.tables["posts"] = [*parts, work.write_part("posts", copies)]


def weak_labels(lake: Lake, clean: Manifest) -> pa.Table:
    """The labels that teach but never judge. Release 0.1.0 stored none."""
    return lake.read(clean, "weak") if "weak" in clean.tables else WEAK_LABELS.empty_table()


def overruled_labels(lake: Lake, clean: Manifest) -> pa.Table:
    """The labels that a later file has corrected. Release 0.1.0 stored none."""
    if "overruled" not in clean.tables:
        return corrections.LABELS.empty_table()
    return lake.read(clean, "overruled")


def _compare_with_last_run(work: Work, raw: Manifest) -> None:
    """Write which labels are corrected, and which picked. Mostly the order of arrival tells."""

    def trusted(rows: pa.Table, manifest: Manifest) -> pa.Table:
        return rows.drop_null().filter(~pc.field("file").isin(quarantined_files(manifest)))

    columns = corrections.LABELS.names
    before = overruled_before = corrections.LABELS.empty_table()
    picked = one_class = np.empty(0, np.int64)
    labels = trusted(work.read_own("posts", columns), raw)
    if work.last and work.lake.has_all(work.last.paths()):
        before = trusted(work.lake.read(work.last, "posts", columns), work.last)
        overruled_before = overruled_labels(work.lake, work.last)
        sampled = settled(stored_answers(work.lake, raw), "sample")["text_key"]
        from_files = labels.filter(~np.isin(labels["text_key"], sampled))
        picked = np.union1d(
            np.intersect1d(stored_keys(work.lake, work.last, "picked"), from_files["text_key"]),
            newly_picked(work.project, work.name, from_files, before),
        )
        one_class = stored_keys(work.lake, work.last, "one_class")
    not_by_score = labels.filter(~np.isin(labels["text_key"], picked))
    one_class = picked_for_class(work.name, not_by_score, one_class)
    work.write("overruled", corrections.overruled(labels, before, overruled_before))
    work.write("picked", pa.table({"text_key": picked}))
    work.write("one_class", pa.table({"text_key": one_class}))


def wordless(clean: pa.ChunkedArray) -> pa.ChunkedArray:
    """A mask of the cleaned texts that have only markers, punctuation and numbers."""
    return pc.match_substring_regex(clean, r"^(<[a-z]+>|[\pP\pN ])*$")


def _clean(posts: pa.Table, cleaner: Cleaner) -> pa.Table:
    words = cleaner(posts["text"].combine_chunks())
    measure, basis = mixing(words, posts["tags"].combine_chunks())
    added = {"clean": words.join(), "mixing": measure, "mixing_of": basis}
    columns = [added[name] if name in added else posts[name] for name in CLEANED.names]
    return pa.table(columns, schema=CLEANED)


CLEAN = Stage(
    name="clean",
    area="corpora",
    version=5,
    description="One row per post: its original text, its cleaned tokens, and how mixed it is.",
    build=build,
    needs=[output_of(RAW)],
    settings=settings,
    libraries=lambda project, name: libraries.for_text(),
    tables={
        "posts": CLEANED,
        "files": RAW.tables["files"],
        "answers": RAW.tables["answers"],
        "weak": WEAK_LABELS,
        "overruled": corrections.LABELS,
        "picked": PICKED,
        "one_class": PICKED,
    },
    facts=CleanFacts,
    on_arrival=True,
    jobs=jobs,
)
