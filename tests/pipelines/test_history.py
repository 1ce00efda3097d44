"""What is deleted from Dagster's history, and what stays."""

import sqlite3
from contextlib import closing

import dagster as dg
import pytest

from pipelines import history
from pipelines.instance import home_of, opened_instance
from pipelines.runs import owner_tags

pytestmark = pytest.mark.slow
RAW = dg.AssetKey(["en", "raw"])


@dg.op
def nothing():
    pass


def finished(instance, job, status="SUCCESS", tags=None):
    job = dg.GraphDefinition(job, node_defs=[nothing]).to_job()
    return instance.create_run_for_job(job, status=dg.DagsterRunStatus[status], tags=tags).run_id


def make_older(instance, days):
    with closing(sqlite3.connect(f"{instance.root_directory}/history/runs.db")) as runs, runs:
        runs.execute(
            f"UPDATE runs SET create_timestamp = datetime(create_timestamp, '-{days} day')"
        )


def holders(project):
    files = (file for file in project.state.rglob("*") if file.is_file())
    return [file for file in files if b"quokka" in file.read_bytes()]


def ids(instance):
    return [run.run_id for run in reversed(instance.get_runs())]


@pytest.fixture(scope="module")
def _scored(new_workspace):
    workspace = new_workspace()
    workspace.add("en", [{"text": "the quokka smiled"}], "--no-model")
    workspace.snasa("run")
    workspace.drop("en", "new.csv", [{"text": "and then it left"}])
    workspace.snasa("run")
    return workspace


@pytest.fixture
def scored(_scored, tmp_path):
    return _scored.copy(tmp_path / "project").project


def test_runs_go_after_their_span_but_an_assets_latest_stays(scored, monkeypatch):
    monkeypatch.setattr(history, "_PAGE", 2)
    with opened_instance(scored) as instance:
        first, latest = ids(instance)
        failed, training = (finished(instance, "retrain", end) for end in ("FAILURE", "SUCCESS"))
        make_older(instance, 2)
        assert history.prune_history(scored, instance, 600)
        assert ids(instance) == [first, latest, failed, training]
        make_older(instance, 2)
        assert not history.prune_history(scored, instance, seconds=-1)
        assert history.prune_history(scored, instance, 600)
        assert ids(instance) == [latest, training]
        assert not list(home_of(scored).rglob(f"{first}*"))
        make_older(instance, 90)
        history.prune_history(scored, instance, 600)
        assert ids(instance) == [latest]
        assert instance.get_latest_materialization_event(RAW).run_id == latest


def test_old_check_results_go_too_and_the_latest_materialization_stays(scored, monkeypatch):
    monkeypatch.setattr(history, "RUNS_BETWEEN_WIPES", 1)
    with opened_instance(scored) as instance:
        before = instance.get_latest_materialization_event(RAW).asset_materialization
        make_older(instance, 4)
        history.prune_history(scored, instance, 600)
        after = instance.get_latest_materialization_event(RAW).asset_materialization
        assert after.tags == before.tags and after.metadata["rows"] == before.metadata["rows"]
    with closing(sqlite3.connect(home_of(scored) / "history/runs/index.db")) as index:
        assert index.execute("SELECT count(*) FROM asset_check_executions").fetchone() == (0,)
    history.erase_history(scored)
    assert not holders(scored)


def test_in_somebody_elses_instance_only_the_projects_runs_go(workspace, tmp_path):
    with dg.DagsterInstance.local_temp(str(tmp_path), {"telemetry": {"enabled": False}}) as theirs:
        others = [finished(theirs, "nightly"), finished(theirs, "score")]
        finished(theirs, "score", tags=owner_tags(workspace.project))
        make_older(theirs, 400)
        history.prune_history(workspace.project, theirs, 600)
        assert ids(theirs) == others


def test_an_erased_history_leaves_no_byte_of_a_text(scored):
    history.erase_history(scored, ["another"])
    assert holders(scored)
    history.erase_history(scored)
    assert not holders(scored)
