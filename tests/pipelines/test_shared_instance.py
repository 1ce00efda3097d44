"""Our definitions and runs among other people's."""

import ast
from datetime import UTC, datetime, timedelta
from pathlib import Path

import dagster as dg
import pytest

from assets.lineage import project_assets
from assets.resource import ProjectResource
from pipelines import runs
from pipelines.assembly import definitions
from pipelines.history import keep_house
from snasa_core.data.marks import Marks
from snasa_core.project.forgotten import Request, add_request
from snasa_core.project.lake import Lake
from snasa_core.workflows.triggers import waiting_for


@dg.asset
def sales():
    return 1


@dg.op
def nothing():
    pass


def started(instance, job="retrain", tags=None):
    """A run that is under way, by what Dagster has stored."""
    job = dg.GraphDefinition(job, node_defs=[nothing]).to_job()
    return instance.create_run_for_job(job, status=dg.DagsterRunStatus.STARTED, tags=tags).run_id


def status(instance, run_id):
    return instance.get_run_by_id(run_id).status.name


def tick(workspace, instance):
    return next(ticks(workspace, instance))


def ticks(workspace, instance):
    loaded, cursor = definitions(workspace.project), None
    while True:
        context = dg.build_sensor_context(
            instance, cursor, repository_def=loaded.get_repository_def()
        )
        result = loaded.resolve_sensor_def("inbox").evaluate_tick(context)
        cursor = result.cursor
        yield result


@pytest.fixture
def instance():
    with dg.DagsterInstance.ephemeral() as made:
        yield made


def test_the_sensor_fails_and_waits_for_its_own_runs_only(trained, instance, tmp_path, monkeypatch):
    monkeypatch.setattr(runs, "_TO_START", -1)
    neighbour = trained.copy(tmp_path / "neighbour").project
    others = [started(instance, "nightly"), started(instance), started(instance)]
    runs.hold_run_lock(neighbour, instance, others[-1])
    killed = started(instance, tags=runs.owner_tags(trained.project))
    trained.set("models.en", seed=1)

    (request,) = tick(trained, instance).run_requests
    assert [status(instance, run) for run in others] == ["STARTED"] * 3
    assert status(instance, killed) == "FAILURE"

    ours = started(instance, tags=request.tags)
    runs.hold_run_lock(trained.project, instance, ours)
    assert "under way" in tick(trained, instance).skip_message
    assert [run.run_id for run in runs.live_runs(neighbour, instance)] == others[-1:]


def test_a_neighbours_failure_retrains_nothing_here(trained, instance):
    trained.drop("en", "new.csv", [{"text": "what a lovely canteen", "label": "positive"}])
    trained.build(until="clean")
    for owner, retried in (({}, False), (runs.owner_tags(trained.project), True)):
        failed = started(instance, tags=owner)
        instance.report_run_failed(instance.get_run_by_id(failed))
        jobs = [request.job_name for request in tick(trained, instance).run_requests]
        assert ("retrain" in jobs) == retried


def test_a_training_that_a_user_stopped_waits_for_new_settings(trained, instance):
    trained.build()
    trained.set("models.en", seed=1)
    sensor = ticks(trained, instance)
    (request,) = next(sensor).run_requests
    instance.report_run_canceled(instance.get_run_by_id(started(instance, tags=request.tags)))
    for number in range(2):
        trained.drop("en", f"{number}.csv", [{"text": f"lovely {number}", "label": "positive"}])
        trained.build(until="clean")
        assert "retrain" not in [request.job_name for request in next(sensor).run_requests]
        assert "en: its training was stopped" in waiting_for(trained.project)[0]
    trained.set("models.en", seed=2)
    assert "retrain" in [request.job_name for request in next(sensor).run_requests]


def test_an_idle_tick_lists_the_lake_once_and_misses_no_change(trained, instance, monkeypatch):
    trained.build()
    assert waiting_for(trained.project) is None
    sensor, calls = ticks(trained, instance), []
    next(sensor)
    with monkeypatch.context() as patch:
        for name in ("files", "content", "_size_of"):
            real = getattr(Lake, name)
            patch.setattr(Lake, name, lambda *given, f=real: calls.append(given[1]) or f(*given))
        assert next(sensor).skip_message == "Nothing has changed"
    assert calls.count("") == 1 and len(calls) < 5, calls
    assert waiting_for(trained.project) == []
    next(trained.root.glob("data_lake/models/en/dataset/train-*")).write_bytes(b"")
    assert [request.job_name for request in next(sensor).run_requests] == ["retrain"]


@pytest.mark.slow
def test_the_sensor_names_unused_files_until_they_are_gone(trained, instance):
    sensor = ticks(trained, instance)
    bad = [trained.root / f"data_lake/inbox/en/{number}.xlsx" for number in range(5)]
    for file in bad:
        file.write_text(f"no workbook, {file.name}")
    trained.build()
    assert next(sensor).skip_message.startswith(
        "en: 0.xlsx is set aside, 1.xlsx is set aside, 2.xlsx is set aside, and 2 more"
    )
    for file in bad:
        file.unlink()
    trained.build()
    assert next(sensor).skip_message == "Nothing has changed"
    description = definitions(trained.project).resolve_sensor_def("inbox").description
    assert "500 new labelled rows" in description


@pytest.mark.slow
def test_runs_from_before_an_erasure_are_deleted_in_a_users_own_instance(trained, instance):
    def materialized():
        job = definitions(trained.project).resolve_job_def("score")
        return job.execute_in_process(instance=instance, asset_selection=[raw]).run_id

    raw = dg.AssetKey(["en", "raw"])
    theirs = dg.materialize([sales], instance=instance).run_id
    ours = materialized()
    keep_house(trained.project, instance)
    assert instance.has_run(ours)
    made = (datetime.now(UTC) + timedelta(seconds=1)).isoformat()
    add_request(trained.project.lake, Request(made=made, column="author", marks=Marks()))
    keep_house(trained.project, instance)
    assert [run.run_id for run in instance.get_runs()] == [theirs]
    assert instance.get_latest_materialization_event(raw) is None


def test_a_run_that_is_executed_again_is_given_time_to_start(workspace, instance):
    first = started(instance)
    runs.hold_run_lock(workspace.project, instance, first)
    again = started(instance, tags=instance.get_run_by_id(first).tags)
    assert {run.run_id for run in runs.live_runs(workspace.project, instance)} == {first, again}


@pytest.mark.parametrize("executor", [None, dg.multiprocess_executor])
def test_merged_definitions_keep_their_own_executors_and_assets(trained, executor):
    theirs = dg.Definitions(
        assets=[sales],
        jobs=[dg.define_asset_job("nightly", [sales])],
        resources={"run": object()},
        executor=executor,
    )
    merged = dg.Definitions.merge(definitions(trained.project), theirs)
    assert merged.resolve_job_def("nightly").executor_def.name != "in_process"
    for name in ("score", "retrain"):
        job = merged.resolve_job_def(name)
        assert job.executor_def is dg.in_process_executor
        assert "sales" not in job.graph.node_dict and "en__raw" in job.graph.node_dict
    assert definitions(trained.project, standalone=True).executor is dg.in_process_executor


def test_an_empty_project_has_definitions(workspace):
    dg.Definitions.validate_loadable(definitions(workspace.project))


def test_the_resource_says_which_project_is_built(trained, tmp_path):
    other = trained.copy(tmp_path / "other")
    other.drop("en", "new.csv", [{"text": "what a lovely canteen"}])
    resources = {"snasa": ProjectResource(root=str(other.root))}
    dg.materialize(project_assets(trained.project), resources=resources, selection="en/inbox")
    assert [one.facts("corpora/en/inbox")["files"] for one in (trained, other)] == [1, 2]
    assert ProjectResource.of(trained.project).open().config == trained.project.config


@pytest.mark.slow
def test_settings_change_the_code_version_and_data_does_not(trained):
    def versions():
        specs = [spec for asset in project_assets(trained.project) for spec in asset.specs]
        return {(spec.key.to_user_string(), spec.code_version) for spec in specs}

    before = versions()
    trained.drop("en", "new.csv", [{"text": "what a lovely canteen"}])
    trained.snasa("promote", "en", "--release")
    assert versions() == before
    trained.set("models.en", seed=1)
    changed = {key for key, _ in versions() - before}
    assert "en/trained" in changed and "en/clean" not in changed


def test_only_the_cluster_imports_dagsters_private_modules():
    root = Path(__file__).parents[2]
    private = {
        file.parent.relative_to(root).as_posix()
        for package in ("assets", "pipelines")
        for file in (root / package).rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text("utf-8")))
        if isinstance(node, ast.Import | ast.ImportFrom) and "dagster._" in ast.unparse(node)
    }
    assert private == {"pipelines/cluster"}
