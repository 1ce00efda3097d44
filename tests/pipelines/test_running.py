import shutil
import signal
import subprocess
import sys
from functools import partial

import dagster as dg
import pytest

from pipelines.assembly import definitions
from pipelines.instance import dagster_home, opened_instance
from pipelines.runs import was_stopped


def runs(workspace):
    with dg.DagsterInstance.from_config(str(dagster_home(workspace.project))) as instance:
        return [run.status.name for run in instance.get_runs()]


@pytest.mark.slow
def test_a_run_with_nothing_to_do_starts_no_dagster_run(trained):
    trained.snasa("run")
    assert "Nothing has changed" in trained.snasa("run").stderr
    assert runs(trained) == ["SUCCESS"]


def test_only_what_follows_from_a_change_is_rebuilt(trained, monkeypatch):
    trained.build()
    trained.set("corpora.en", credit="Someone")
    assert trained.build() == ["reports/en/report", "reports/all/overview"]
    trained.set("models.en", seed=1)
    assert trained.build()[0] == "models/en/trained"
    monkeypatch.setattr("snasa_core.text.cleaning.VERSION", 99)
    assert trained.build()[0] == "corpora/en/clean"
    (trained.root / "data_lake/reports/index.html").unlink()
    assert trained.build() == ["reports/all/overview"]


@pytest.mark.slow
def test_names_narrow_a_run_and_one_failing_model_stops_no_other(trained, starter):
    trained.add("tiny", starter("english")[:4], "--kind", "linear")
    trained.set("models.tiny", lexicons=[])  # so that the ready model cannot stand in
    trained.snasa("run", "en")
    assert trained.manifest("corpora/tiny/raw") is None
    trained.set("models.en", seed=1)
    assert "tiny cannot be trained yet" in trained.refused("run")
    page = (trained.root / "data_lake/reports/en.html").read_text("utf-8")
    assert trained.versions("en").versions[1].id in page
    assert "Did you mean 'tiny'" in trained.refused("run", "tin")


@pytest.mark.slow
def test_no_train_scores_new_labels_and_fits_nothing(trained):
    trained.drop("en", "new.csv", [{"text": "what a lovely canteen", "label": "positive"}])
    trained.snasa("run", "--no-train")
    assert trained.facts("models/en/predictions")["posts"] == 361
    assert len(trained.versions("en").versions) == 1


@pytest.mark.slow
def test_two_runs_at_once_train_once(trained):
    trained.set("models.en", seed=1)
    processes = [trained.spawn("run") for _ in range(2)]
    outputs = [process.communicate() for process in processes]
    assert [process.returncode for process in processes] == [0, 0], outputs
    assert sum(error.count("training linear") for _, error in outputs) == 1
    assert outputs[0][0] == outputs[1][0]
    assert len(trained.versions("en").versions) == 2


@pytest.mark.slow
def test_training_waits_its_turn_while_new_posts_are_scored_and_a_killed_run_blocks_nothing(
    trained,
):
    trained.set("models.en", seed=1)
    with trained.project.lock("training"):
        waiting = trained.spawn("run")
        try:
            assert any("Waiting for another run" in line for line in waiting.stderr)
            trained.drop("en", "new.csv", [{"text": "meanwhile"}])
            trained.snasa("run", "--no-train")
            assert trained.facts("models/en/predictions")["posts"] == 361
            assert len(trained.versions("en").versions) == 1
        finally:
            waiting.kill()
            waiting.communicate()
    assert runs(trained) == ["SUCCESS", "STARTED"]
    trained.snasa("run")
    assert runs(trained) == ["SUCCESS", "SUCCESS", "FAILURE"]
    assert len(trained.versions("en").versions) == 2


@pytest.mark.slow
def test_a_full_disk_gives_a_clear_error_and_loses_nothing(trained, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=20m", "tmpfs", disk]
    if sys.platform != "linux" or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("needs leave to mount a small file system")
    try:
        small = trained.copy(disk / "project")
        small.snasa("run")
        served = small.json("report")
        small.set("models.en", seed=1)
        for free in (0, 400_000):
            with pytest.raises(OSError, match="No space"), (disk / "filler").open("ab", 0) as file:
                while True:
                    file.write(bytes(4096))
            with (disk / "filler").open("ab") as file:
                file.truncate(file.tell() - free)
            process = small.spawn("run")
            error = process.communicate()[1]
            assert process.returncode == 1 and "free space" in error and "Traceback" not in error
            assert small.json("report") == served
            assert small.lines("predict", "-", "--model", "en", input="I love it\n")[0]["label"]
        (disk / "filler").unlink()
        assert small.spawn("run", stdout=None, stderr=None).wait() == 0
        assert small.json("report")[0]["version"] != served[0]["version"]
    finally:
        subprocess.run(["umount", "-l", disk], check=True)


def test_the_schedule_retrains_what_changed_and_otherwise_says_why_not(trained):
    trained.build()
    trained.set("retrain", schedule="30 1 * * 0", timezone="Asia/Kolkata")
    loaded = definitions(trained.project)
    schedule = loaded.resolve_schedule_def("retrain_on_schedule")
    assert schedule.cron_schedule == "30 1 * * 0"

    def tick():
        return schedule.evaluate_tick(
            dg.build_schedule_context(repository_def=loaded.get_repository_def())
        )

    assert "Nothing has changed" in tick().skip_message
    trained.drop("en", "new.csv", [{"text": "what a lovely canteen", "label": "positive"}])
    (request,) = tick().run_requests
    assert dg.AssetKey(["en", "trained"]) in request.asset_selection


@pytest.mark.parametrize("wrong", [{"schedule": "every day"}, {"timezone": "India"}])
def test_a_wrong_schedule_is_named(trained, wrong):
    trained.set("retrain", **wrong)
    assert f"retrain.{next(iter(wrong))}" in trained.refused("run")


@pytest.mark.slow
def test_a_damaged_history_is_named_and_its_settings_are_restored(trained):
    home = dagster_home(trained.project)
    settings = (home / "dagster.yaml").read_text()
    (home / "dagster.yaml").write_text(settings[:12])
    (home / "history/runs.db").write_bytes((home / "history/runs.db").read_bytes()[:5000])
    assert f"delete {home}" in trained.refused("run")
    assert (home / "dagster.yaml").read_text() == settings
    shutil.rmtree(home)
    trained.snasa("run")


def test_a_path_in_which_dagster_would_miss_its_settings_is_refused(trained, tmp_path):
    assert "without [ ]" in trained.copy(tmp_path / "copy [1]").refused("run")


@pytest.mark.slow
def test_ctrl_c_stops_a_run_without_a_traceback(trained):
    trained.set("models.en", seed=1)
    with trained.project.lock("training"):
        default = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        process = trained.spawn("run", preexec_fn=default)
        assert any("Waiting for another run" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert process.communicate()[1].strip() == "Aborted!"
    assert process.returncode == 1
    with opened_instance(trained.project) as instance:
        assert [was_stopped(run) for run in instance.get_runs()] == [True]


@pytest.mark.slow
def test_a_run_with_more_emoji_labels_than_given_ones(workspace, starter):
    rows = starter("english")
    unlabelled = [{"text": f"{i} {row['text']} 😊", "label": ""} for i, row in enumerate(rows)]
    given = [{"text": row["text"], "label": row["label"]} for row in starter("spanish")[:150]]
    workspace.add("a", given + unlabelled, "--kind", "emoji-snasa")
    workspace.set("models.a.emoji", map="paper")
    workspace.hurry("a")
    workspace.snasa("run")
    assert workspace.facts("models/a/emoji_labeled")["weight_of_each"] < 0.5
