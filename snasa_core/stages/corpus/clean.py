"""clean: each post with its tokens and a measure of mixing, beside the original text."""

from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.data.ingestion import POSTS
from snasa_core.engine.work import Jobs, Stage, Work
from snasa_core.project import Project
from snasa_core.project.lake import Part, fingerprint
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
VERSION = 2


def cleaner_for(project: Project, names: list[str]) -> Cleaner:
    corpora = [project.corpus(name) for name in names]
    variants = all(corpus.spelling_variants for corpus in corpora)
    return Cleaner(Spelling.of([corpus.language for corpus in corpora], variants=variants))


def settings(project: Project, name: str) -> object:
    return cleaner_for(project, [name]).settings()


def jobs(work: Work) -> Jobs:
    cleaner = cleaner_for(work.project, [work.name])
    rules = fingerprint([VERSION, cleaner.settings(), work.step.libraries(work.project)])
    parts = {fingerprint([rules, part.path]): part for part in work.inputs[0].tables["posts"]}

    def make(source: str) -> dict[str, list[Part]]:
        return work.parts(source, [{"posts": _clean(work.lake.read_part(parts[source]), cleaner)}])

    return {source: partial(make, source) for source in parts}


def build(work: Work) -> None:
    work.carry("files", "answers")
    work.do_jobs("cleaning")
    work.declare("posts", CLEANED)
    measured = work.lake.read(work.manifest(), "posts", ["mixing", "mixing_of"])
    for basis in pc.unique(measured["mixing_of"]).to_pylist():
        values = measured.filter(pc.field("mixing_of") == basis)["mixing"].to_numpy()
        work.facts[f"mean_{basis}_mixing"] = round(float(values.mean()), 4)


def wordless(clean: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.match_substring_regex(clean, r"^(<[a-z]+>|[\pP\pN ])*$")


def _clean(posts: pa.Table, cleaner: Cleaner) -> pa.Table:
    words = cleaner(posts["text"].combine_chunks())
    measure, basis = mixing(words, posts["tags"].combine_chunks())
    added = {"clean": words.join(), "mixing": measure, "mixing_of": basis}
    return pa.table([added[n] if n in added else posts[n] for n in CLEANED.names], schema=CLEANED)


CLEAN = Stage("clean", VERSION, build, settings, jobs=jobs)
