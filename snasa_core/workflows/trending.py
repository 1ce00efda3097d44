"""What `snasa trend` shows: the trend from stored predictions, or by any other version."""

import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.base.errors import NotBuiltError, SnasaError
from snasa_core.base.progress import progress
from snasa_core.project import Project
from snasa_core.stages.corpus.clean import CLEAN
from snasa_core.stages.monitor.lineup import Lineup
from snasa_core.stages.monitor.predictions import PREDICTIONS
from snasa_core.stages.monitor.scoring import batches, score
from snasa_core.stages.monitor.trend import (
    BY_MODEL,
    FEWEST_CALIBRATION_ROWS,
    columns_needed,
    trend_of,
)


def trend_table(
    project: Project, name: str, every: str, by: str | None, version: str | None
) -> pa.Table:
    """The trend by one version. History is scored again if the stored scores are another's."""
    lineup = Lineup.now(project, name, version)
    posts = _scored_posts(project, lineup, [*columns_needed(lineup), "extra", "corpus"])
    if posts["time"].null_count == len(posts):
        raise SnasaError(
            f"No post of {name} has a time. Add files with a time column (--time-column names it)."
        )
    table = trend_of(lineup, posts, every, by)
    versions = pa.repeat(lineup.version, len(table))
    if lineup.is_stream and by == BY_MODEL:
        by_name = {member.name: member.version for member in lineup.members}
        versions = pa.array([by_name[group] for group in table["group"].to_pylist()], pa.string())
    return table.append_column("version", versions)


def unmeasured_notice(name: str, table: pa.Table) -> list[str]:
    """What a reader must know if a trend counts posts whose model's errors nobody knows."""
    of_one_class = table.filter(pc.field("class") == table["class"][0]) if len(table) else table
    unmeasured = pc.sum(of_one_class["unmeasured"]).as_py()
    if not unmeasured:
        return []
    advice = f"To measure them: snasa review {name} --audit 200 -o audit.xlsx"
    if unmeasured < FEWEST_CALIBRATION_ROWS:
        advice = "They are too few for an audit to measure."
    return [
        f"{unmeasured:,} of {pc.sum(of_one_class['n']).as_py():,} posts were scored by a model "
        "whose errors are unmeasured, so their shares are raw counts: see `unmeasured`. " + advice
    ]


def _scored_posts(project: Project, lineup: Lineup, columns: list[str]) -> pa.Table:
    lake = project.lake
    stored = PREDICTIONS.stored(lake, lineup.name)
    if stored and PREDICTIONS.facts_in(stored.facts).scored_by == lineup.version:
        posts = lake.read(stored, "posts", columns)
        if set(posts.column_names) == set(columns):  # release 0.1.0 stored fewer
            return posts
    targets = project.model(lineup.name).corpora
    found = {name: CLEAN.stored(lake, name) for name in targets}
    corpora = {name: clean for name, clean in found.items() if clean}
    if not corpora:
        raise NotBuiltError(f"The posts of {lineup.name} have not been read.")
    model = lineup.load()
    todo = list(batches(lake, corpora))
    scored = (score(lake, model, batch) for batch in progress(todo, "scoring"))
    return pa.concat_tables(table.select(columns) for table in scored)
