"""One project on a laptop and on a cluster, with only its settings changed."""

import os
import re
import select
import signal
import subprocess
import uuid
from contextlib import closing
from dataclasses import replace

import dagster as dg
import psycopg2
import pytest
import requests

from pipelines.history import erase_history, prune_history
from pipelines.instance import dagster_home, opened_instance
from pipelines.report_server import ReportServer
from pipelines.runs import OWNER_TAG, owner_tags
from snasa_core.base.errors import SnasaError, UnreachableError
from snasa_core.engine.build import materialize
from snasa_core.engine.fanout import is_being_built
from snasa_core.project.lake import Lake
from snasa_core.project.locks import AdvisoryLocks
from snasa_core.project.registry import Registry
from snasa_core.stages.graph import steps
from snasa_core.stages.publish.report import OVERVIEW_PAGE
from tests.traces import AUTHOR, has_trace, posts

pytestmark = [pytest.mark.cluster, pytest.mark.usefixtures("servers")]


def on_s3(workspace, **deployment):
    workspace.set("deployment", **{"lake": f"s3://lakes/{uuid.uuid4().hex}"} | deployment)
    return workspace


def fill(workspace, starter):
    rows = starter("hinglish")
    files = [workspace.save(f"new/part [{i}].csv", rows[i::40]) for i in range(40)]
    workspace.snasa("add", "mix", files[0].parent, "--language", "hi-en")
    workspace.hurry("mix", epochs=2)
    return workspace


def tables(workspace):
    paths = [step.path for step in steps(workspace.project.config)]
    found = ((path, name) for path in paths for name in workspace.manifest(path).tables)
    return {(path, name): workspace.table(path, name) for path, name in found}


def finish(process):
    output, messages = process.communicate(timeout=900)
    return process.returncode, output + messages


def history(workspace):
    with dg.DagsterInstance.from_config(str(dagster_home(workspace.project))) as instance:
        runs = instance.get_runs()
        return runs, [entry for run in runs for entry in instance.all_logs(run.run_id)]


def test_two_workers_give_the_tables_of_a_local_run_though_one_is_killed(
    new_workspace, starter, start_worker, servers, wait, serve
):
    local = fill(new_workspace(), starter)
    team = fill(on_s3(new_workspace(), postgres=True, workers=True), starter)
    assert "No worker is running" in finish(team.spawn("run"))[1]
    workers = [start_worker(team, "one", "cpu"), start_worker(team, "two", "cpu", "gpu")]
    assert finish(local.spawn("run"))[0] == 0

    with team.project.lock("training"):  # so that `aids`, the first to train, is caught midway
        run = team.spawn("run")
        wait(lambda: "made-" in str(team.project.lake.files("corpora/mix/clean")), 600)
        os.killpg(workers[0].pid, signal.SIGKILL)  # as it cleans, or helps to
        workers.insert(0, start_worker(team, "spare", "cpu"))
        wait(
            lambda: any(
                e.step_key == "mix__aids" and "Waiting" in e.user_message for e in history(team)[1]
            ),
            600,
        )
        os.killpg(workers[2].pid, signal.SIGKILL)
        workers.append(start_worker(team, "three", "gpu"))
    code, said = finish(run)
    assert code == 0 and "mix__aids: its worker died, so it is sent again" in said, said
    assert tables(team) == tables(local) and team.json("report") == local.json("report")
    assert not (team.root / "data_lake/models").exists()

    runs, entries = history(team)
    ran = [e for e in entries if "in celery worker" in e.message and e.step_key == "mix__aids"]
    hosts = [e.dagster_event.engine_event_data.metadata["Celery worker"].value for e in ran]
    assert [host.partition("@")[0] for host in hosts] == [f"snasa-{one.pid}" for one in workers[2:]]
    helped = (re.search(r"other workers made (\d+) of 40", e.user_message) for e in entries)
    counts = [int(found[1]) for found in helped if found]
    assert len(counts) >= 3 and sum(counts) > 0

    # The daemon scores a file that lands in the bucket, and the UI can materialize an asset.
    team.set("retrain", poll_seconds=1)
    with serve([*team.command, "ui"], team.root) as server:
        team.project.lake.write("inbox/mix/late.txt", b"kya mast gaana hai\nbekaar film thi\n")
        server.until(lambda: ("score", "SUCCESS") in server.runs(), 600)
        selector = 'repositoryName: "__repository__", repositoryLocationName: "snasa", '
        selector += 'jobName: "__ASSET_JOB", assetSelection: [{path: ["mix", "audit"]}]'
        launch = (
            f"mutation{{launchRun(executionParams: {{selector: {{{selector}}}}}){{__typename}}}}"
        )
        assert server.query(launch)["launchRun"]["__typename"] == "LaunchRunSuccess"
        server.until(lambda: ("__ASSET_JOB", "SUCCESS") in server.runs(), 600)
        link = server.links()["reports/overview"]
        assert requests.get(link, timeout=60).content == team.project.lake.content(OVERVIEW_PAGE)
        logs = [server.log.read_text(), str(server.query("{instance{info}}"))]
    assert team.facts("models/mix/predictions")["posts"] == 362
    assert team.lines("predict", "-", input="bekaar film thi\n")[0]["label"] == "negative"
    team.snasa("report", "-o", "pages")
    assert "macro-F1" in (team.root / "pages/index.html").read_text("utf-8")

    lake, (runs, entries) = team.project.lake, history(team)
    written = [*map(dg.serialize_value, [*runs, *entries]), said, *logs, tables(team)]
    written += [one.log.read_text() for one in workers]
    written += [
        lake.content(f"{top}/{name}")
        for top in ("corpora", "models", "reports")
        for name in lake.files(top)
    ]
    written += [file.read_bytes() for file in team.root.rglob("*") if file.is_file()]
    assert not any(servers in str(text) for text in written)


def test_a_missing_worker_or_file_fails_clearly(workspace, starter, start_worker):
    on_s3(workspace, postgres=True, workers=True).add("en", starter("english"), "--kind", "linear")
    start_worker(workspace, "one", "cpu")
    code, said = finish(workspace.spawn("run"))
    assert code == 1 and "no worker serves the gpu queue" in said and "Traceback" not in said, said
    assert workspace.manifest("models/en/dataset") and not workspace.manifest("models/en/trained")
    (workspace.root / "mine.toml").write_text('positive = "great"')
    workspace.set("models.en", lexicons=["mine.toml"])
    workspace.project.lake.write("inbox/en/more.txt", b"one more\n")
    code, said = finish(workspace.spawn("run", "--no-train"))
    assert code == 1 and "differs from the launcher in models/en/trained" in said, said


def test_two_folders_share_a_lake_only_through_postgres(workspace, starter, tmp_path):
    on_s3(workspace).add("en", starter("english"), "--kind", "linear")
    workspace.build()
    other = workspace.copy(tmp_path / "other")
    assert "postgres = true everywhere" in other.refused("promote", "en", "--release")
    for one in (workspace, other):
        one.set("deployment", postgres=True)
    with workspace.project.lock("training"):
        assert other.project.locks.take("training", wait=False) is None
    with other.project.lock("training"):
        assert not other.build()

    runs = []
    for seed, one in enumerate((workspace, other), 1):
        one.set("models.en", seed=seed)
        runs.append(one.spawn("run"))
    assert [finish(run)[0] for run in runs] == [0, 0]
    state = other.versions("en")
    assert (
        len(state.versions) == 3
        and Registry(other.project, "en").load().about.version == state.promoted
    )


def test_two_spellings_of_a_lake_share_their_locks_and_two_lakes_do_not(new_workspace, tmp_path):
    (tmp_path / "lake").mkdir()
    (tmp_path / "link").symlink_to("lake")
    projects = []
    for lake in ("lake", "link/../link", "other"):
        workspace = new_workspace()
        workspace.set("deployment", lake=f"{tmp_path}/{lake}", postgres=True)
        projects.append(workspace.project)
    with projects[0].lock("training"):
        assert [is_being_built(one, "training") for one in projects] == [True, True, False]
    assert owner_tags(projects[0]) == owner_tags(projects[1]) != owner_tags(projects[2])


def test_a_second_fresh_server_is_not_taken_for_the_first(workspace, second_postgres, monkeypatch):
    identity = on_s3(workspace, postgres=True).project.locks.identity()
    as_released = identity.partition(" on server")[0]
    workspace.project.lake.write("locks.txt", as_released.encode())
    assert workspace.project.locks.identity() == identity
    monkeypatch.setenv("SNASA_POSTGRES_URL", second_postgres)
    assert AdvisoryLocks("").identity().startswith(as_released)
    with pytest.raises(SnasaError, match="in use with other locks"), workspace.project.lock("any"):
        pass


def test_a_server_that_ends_idle_sessions_drops_no_lock(workspace, second_postgres, monkeypatch):
    monkeypatch.setenv("SNASA_POSTGRES_URL", second_postgres)
    with on_s3(workspace, postgres=True).project.lock("training") as lock:
        with closing(psycopg2.connect(second_postgres)) as idle, pytest.raises(psycopg2.Error):
            select.select([idle], [], [], 60)  # The server writes to it as it ends the session.
            idle.cursor().execute("SELECT 1")
        lock.confirm()
        assert is_being_built(workspace.project, "training")


def test_damage_on_s3_is_mended_and_the_history_can_be_erased(workspace, starter):
    on_s3(workspace, postgres=True).add("en", starter("english"), "--no-model")
    workspace.snasa("run")
    lake = workspace.project.lake
    (part,) = workspace.manifest("corpora/en/clean").tables["posts"]
    content = lake.content(part.path)
    lake.write(part.path, content[:-8] + bytes(8))
    with pytest.raises(SnasaError, match="is damaged"):
        lake.read_part(part, ["label"])
    workspace.build()
    assert lake.content(part.path) == content
    own_runs = dg.RunsFilter(tags=owner_tags(workspace.project))  # Other tests share the database.
    with opened_instance(workspace.project) as instance:
        assert instance.get_runs(own_runs)
    erase_history(workspace.project)
    with opened_instance(workspace.project) as instance:
        assert not instance.get_latest_materialization_event(dg.AssetKey(["en", "clean"]))
        assert not instance.get_runs(own_runs)


def test_the_reports_on_s3_are_served_and_no_other_file_is(workspace, starter):
    on_s3(workspace).add("en", starter("english"), "--kind", "linear")
    workspace.build()
    with ReportServer(workspace.root, 0) as server:
        server.start()
        page = requests.get(f"{server.url}en.html", timeout=60)
        other = requests.get(f"{server.url}..%2Finbox/en/en.csv", timeout=60)
        server.shutdown()
    assert page.content == workspace.project.lake.content("reports/en.html")
    assert other.status_code == 404 and not (workspace.root / "data_lake/reports").exists()


def test_others_in_the_database_keep_their_history(workspace, empty_postgres, monkeypatch):
    monkeypatch.setenv("SNASA_POSTGRES_URL", empty_postgres)
    workspace.set("deployment", postgres=True)
    workspace.add("en", [{"text": "a post"}], "--no-model")
    project = workspace.project
    sales = dg.AssetKey(["reports", "sales"])

    def finished(instance, key, tags):
        asset = dg.asset(key=key)(lambda: None)
        job = dg.Definitions([asset], jobs=[dg.define_asset_job("retrain")]).resolve_job_def(
            "retrain"
        )
        result = job.execute_in_process(instance=instance, asset_selection=[key], tags=tags)
        return result.run_id

    raw = dg.AssetKey(["en", "raw"])
    with opened_instance(project) as instance:
        stranger = finished(instance, sales, {})
        neighbour = finished(instance, dg.AssetKey(["es", "raw"]), {OWNER_TAG: "another"})
        namesake = finished(instance, raw, {OWNER_TAG: "another"})
        finished(instance, raw, {})  # An earlier release gave its runs no tag.
        latest = finished(instance, raw, owner_tags(project))
        with closing(psycopg2.connect(empty_postgres)) as database, database:
            database.cursor().execute("UPDATE runs SET create_timestamp = '2020-01-01'")
        prune_history(project, instance, 600)
        assert {run.run_id for run in instance.get_runs()} == {
            stranger,
            neighbour,
            namesake,
            latest,
        }
    erase_history(project)
    with opened_instance(project) as instance:
        assert {run.run_id for run in instance.get_runs()} == {stranger, neighbour}
        assert instance.get_latest_materialization_event(sales)


def test_a_step_that_lost_its_lock_stores_nothing(workspace, starter):
    on_s3(workspace, postgres=True).add("en", starter("english"), "--no-model")
    inbox = steps(workspace.project.config)[0]

    def cut_off(work):
        facts = inbox.stage.build(work)
        with psycopg2.connect(os.environ["SNASA_POSTGRES_URL"]).cursor() as cursor:
            cursor.execute(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_locks WHERE locktype = 'advisory'"
            )
        return facts

    with pytest.raises(UnreachableError, match="lock"):
        materialize(workspace.project, replace(inbox, stage=replace(inbox.stage, build=cut_off)))
    assert workspace.manifest(inbox.path) is None


def test_wrong_credentials_are_a_clear_error_that_does_not_show_them(
    workspace, starter, monkeypatch
):
    on_s3(workspace, postgres=True, workers=True).add("en", starter("english"), "--no-model")
    password = os.environ["AWS_SECRET_ACCESS_KEY"]
    for variable, value, message in (
        ("AWS_SECRET_ACCESS_KEY", "hunter2", "Cannot use the lake s3://lakes/"),
        (
            "SNASA_POSTGRES_URL",
            os.environ["SNASA_POSTGRES_URL"].replace(password, "hunter2"),
            "Cannot use the PostgreSQL",
        ),
        ("SNASA_POSTGRES_URL", "postgres://me:a@hunter2@127.0.0.1", "%40"),
        (
            "SNASA_REDIS_URL",
            os.environ["SNASA_REDIS_URL"].replace(password, "hunter2"),
            "Cannot use the Redis",
        ),
        ("SNASA_REDIS_URL", "", "Set SNASA_REDIS_URL"),
    ):
        code, said = finish(workspace.spawn("run", env=os.environ | {variable: value}))
        assert (
            code == 1 and message in said and "hunter2" not in said and "Traceback" not in said
        ), said
    workspace.set("deployment", lake="s3://me:hunter2@lakes/x")
    assert "no credentials" in (said := workspace.refused("run")) and "hunter2" not in said
    with pytest.raises(SnasaError, match="is gone"):
        Lake("s3://lakes/empty").content("nothing")


def test_posts_are_forgotten_on_s3_and_in_postgres_though_the_command_is_killed(
    new_workspace, starter, wait
):
    team = on_s3(new_workspace(), postgres=True)
    team.add("shop", posts(starter("english")), "--kind", "linear", file="monday [1].csv")
    (team.root / "monday [1].csv").unlink()
    assert finish(team.spawn("run"))[0] == 0
    lake = team.project.lake

    def traces():
        dump = ["pg_dump", "--data-only", os.environ["SNASA_POSTGRES_URL"]]
        contents = {path: lake.content(path) for path in lake.files("")}
        contents["history"] = subprocess.run(dump, capture_output=True, check=True).stdout
        return {path for path, content in contents.items() if has_trace(content)}

    assert {"history", "inbox/shop/monday [1].csv"} < traces()
    command = "forget", "--where", f"author={AUTHOR}", "--yes"
    process = team.spawn(*command)
    wait(lambda: lake.exists("forgotten.json"))
    process.kill()
    finish(process)
    assert team.json("status")["erasing"]
    code, said = finish(team.spawn(*command))
    assert code == 0, said
    assert traces() == set()
    assert len(team.versions("shop").versions) == 1

    team.snasa("remove", "shop", "--yes")
    assert {path.partition("/")[0] for path in lake.files("")} == {
        "removed",
        "forgotten.json",
        "locks.txt",
    }
