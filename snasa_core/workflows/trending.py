"""What `snasa trend` shows: the trend from stored predictions, or by any other version."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.base.errors import NotBuiltError, SnasaError
from snasa_core.base.progress import progress
from snasa_core.data.posts import extra_column
from snasa_core.data.taking import take
from snasa_core.evaluation.history import Texts
from snasa_core.evaluation.periods import UTC, known_zone, periods_of
from snasa_core.evaluation.timeline import Timeline
from snasa_core.project import Project
from snasa_core.reports.trend_page import trend_page
from snasa_core.stages.corpus.clean import CLEAN
from snasa_core.stages.monitor.lineup import Lineup
from snasa_core.stages.monitor.predictions import PREDICTIONS
from snasa_core.stages.monitor.scoring import batches, score
from snasa_core.stages.monitor.trend import (
    FEWEST_CALIBRATION_ROWS,
    columns_needed,
    history_of,
    texts_at,
    word_reader,
)
from snasa_core.workflows.file_rows import free_name
from snasa_core.workflows.local_times import has_local_time

_BY_MODEL = "model"


class Trend:
    """The trend by one version. History is scored again if the stored scores are another's."""

    def __init__(
        self, project: Project, name: str, by: Sequence[str], zone: str, version: str | None
    ) -> None:
        zone = known_zone(zone)
        self._project = project
        self.lineup = Lineup.now(project, name, version)
        columns = [*columns_needed(self.lineup), "corpus"] + (["extra"] if by else [])
        posts, self._texts = _scored_posts(project, self.lineup, columns)
        if posts["time"].null_count == len(posts):
            raise SnasaError(
                f"No post of {name} has a time. Add files with a time column "
                "(--time-column names it)."
            )
        groups = {column: _groups(self.lineup, posts, column) for column in by}
        is_local = False if zone == UTC else has_local_time(project, name, posts)
        if is_local is None:
            raise NotBuiltError(f"For --timezone, the files of {name} must be read again.")
        self._zone = zone
        self._local_times = np.count_nonzero(is_local)
        self._history = history_of(self.lineup, posts, groups, zone, is_local)

    def table(self, every: str) -> pa.Table:
        """A row for each period, group and class. One grouping column is called `group`."""
        rows = self._history.table(every)
        values = self._history.groups
        figures = {name: rows[name] for name in rows.column_names[2:]}
        figures["version"] = self._versions(rows)
        figures["change"] = self._changes(rows, every)
        columns = {"period": rows["period"]}
        for name in values.column_names:
            title = "group" if values.num_columns == 1 else free_name(name, columns | figures)
            columns[title] = values[name].take(rows["group"])
        return pa.table(columns | figures)

    def timelines(self, every: str | None, most: int) -> list[Timeline]:
        """Those of the largest groups. Without `every`, each has the period that suits it."""
        groups = self._history.largest_groups()[:most]
        cleaner = word_reader(self._project, self.lineup.name)
        return self._history.timelines(groups, every, self._texts, cleaner)

    def page(self, every: str | None, most: int) -> str:
        timelines = self.timelines(every, most)
        caveats = [*self.unmeasured_notice(), *self.unshown_notice(timelines)]
        lineup = self.lineup
        return trend_page(lineup.name, lineup.version, timelines, self._history.left_out(), caveats)

    def unshown_notice(self, shown: list[Timeline]) -> list[str]:
        groups = len(self._history.largest_groups())
        if groups == len(shown):
            return []
        return [f"These are the {len(shown)} largest of {groups:,} groups. -o trend.csv has all."]

    def local_times_notice(self) -> list[str]:
        if not self._local_times:
            return []
        return [
            f"Times without a zone ({self._local_times:,}) are taken to be in {self._zone} already."
        ]

    def unmeasured_notice(self) -> list[str]:
        """What a reader must know if it counts posts whose model's errors nobody knows."""
        table = self._history.any_table()
        of_one_class = table.filter(pc.field("class") == table["class"][0])
        unmeasured = pc.sum(of_one_class["unmeasured"]).as_py()
        if not unmeasured:
            return []
        advice = f"To measure them: `snasa review {self.lineup.name} --audit 200 -o audit.xlsx`"
        if unmeasured < FEWEST_CALIBRATION_ROWS:
            advice = "They are too few for an audit to measure."
        return [
            f"{unmeasured:,} of {pc.sum(of_one_class['n']).as_py():,} posts were scored by a "
            f"model whose errors are unmeasured, so their shares are raw counts, which "
            f"understate a change. {advice}"
        ]

    def _versions(self, rows: pa.Table) -> pa.Array:
        lineup = self.lineup
        groups = self._history.groups
        if not (lineup.is_stream and _BY_MODEL in groups.column_names):
            return pa.repeat(lineup.version, len(rows))
        by_name = {member.name: member.version for member in lineup.members}
        versions = pa.array([by_name[name] for name in groups[_BY_MODEL].to_pylist()])
        return versions.take(rows["group"])

    def _changes(self, rows: pa.Table, every: str) -> pa.Array:
        """How far each class moved, in the rows of the periods in which a change is marked."""
        moves: dict[tuple[object, ...], float] = {}
        for group, changes in self._history.changes.items():
            days = pa.array([change.after.first for change in changes], pa.date32())
            for period, change in zip(periods_of(days, every).to_pylist(), changes, strict=True):
                for label in change.after.shares:
                    # A spike may begin and end in one period, and its beginning is the news.
                    moves.setdefault((period, group, label), round(change.moved(label), 4))
        if not moves:
            return pa.nulls(len(rows), pa.float64())
        keys = zip(*(rows[name].to_pylist() for name in ("period", "group", "class")), strict=True)
        return pa.array(map(moves.get, keys), pa.float64())


def _groups(lineup: Lineup, posts: pa.Table, by: str) -> pa.ChunkedArray:
    """In a stream, a user's column that is called `model` is `input_model`, as when predicting."""
    if lineup.is_stream and by == _BY_MODEL:
        return posts["model"]
    if lineup.is_stream and by == f"input_{_BY_MODEL}":
        by = _BY_MODEL
    values = extra_column(posts, by)
    # A blank cell and a missing one are the same group.
    return pc.if_else(pc.equal(values, ""), None, values)


def _scored_posts(project: Project, lineup: Lineup, columns: list[str]) -> tuple[pa.Table, Texts]:
    lake = project.lake
    stored = PREDICTIONS.stored(lake, lineup.name)
    if stored and PREDICTIONS.facts_in(stored.facts).scored_by == lineup.version:
        posts = lake.read(stored, "posts", columns)
        if set(posts.column_names) == set(columns):  # release 0.1.0 stored fewer
            return posts, partial(texts_at, lake, stored.tables["posts"])
    targets = project.model(lineup.name).corpora
    found = {name: CLEAN.stored(lake, name) for name in targets}
    corpora = {name: clean for name, clean in found.items() if clean}
    if not corpora:
        raise NotBuiltError(f"The posts of {lineup.name} have not been read.")
    model = lineup.load()
    todo = list(batches(lake, corpora))
    scored = (score(lake, model, batch) for batch in progress(todo, "scoring"))
    posts = pa.concat_tables(table.select([*columns, "text"]) for table in scored)
    return posts, lambda rows: take(posts.select(["text"]), rows)["text"].combine_chunks()
