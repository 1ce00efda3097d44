"""What reaches a corpus: batches of labels, superseded files, and files added during a run."""

import pytest

from snasa_core.base.errors import SnasaError
from snasa_core.engine.build import materialize
from snasa_core.project import Project
from snasa_core.settings import libraries
from snasa_core.stages.corpus.outdated import is_outdated, note_change
from snasa_core.stages.graph import steps
from snasa_core.text import cleaning

RAW = "corpora/en/raw"
SWAP = {"positive": "negative", "negative": "positive", "neutral": "neutral"}


def swapped(rows):
    return [row | {"label": SWAP[row["label"]]} for row in rows]


def drop_in_files(workspace, rows, prefix, size=24):
    for start in range(0, len(rows), size):
        workspace.drop("en", f"{prefix}{start:03}.csv", rows[start : start + size])


def statuses(workspace):
    workspace.build(until="en/raw")
    return {row["file"]: row["status"] for row in workspace.table(RAW, "files")}


def with_status(workspace, status):
    return {file for file, found in statuses(workspace).items() if found == status}


def labels(workspace):
    return {row["text"]: row["label"] for row in workspace.table(RAW, "posts")}


@pytest.fixture(scope="module")
def _small(new_workspace, starter):
    made = new_workspace()
    made.add("en", starter("english")[:24], "--kind", "linear", file="old000.csv")
    drop_in_files(made, starter("english")[:120], "old")
    made.build(until="promoted")
    return made


@pytest.fixture
def small(_small, tmp_path):
    """A model of 120 labels, which came in five files."""
    return _small.copy(tmp_path / "project")


@pytest.mark.slow
def test_small_files_overwritten_with_swapped_labels_are_held_until_accepted(small, starter):
    before = labels(small)
    drop_in_files(small, swapped(starter("english")[:120]), "old")
    said = small.refused("run", "--no-train")
    assert "look swapped" in said and "snasa accept en --all" in said
    assert len(with_status(small, "held")) == 5 and labels(small) == before

    drop_in_files(small, starter("english")[:96], "old")
    small.drop("en", "honest.csv", starter("english")[120:130])
    assert with_status(small, "held") == {"old096.csv"}
    small.snasa("accept", "en", "--all")
    assert not with_status(small, "held")
    assert all(labels(small)[r["text"]] == r["label"] for r in swapped(starter("english")[96:120]))
    assert "no held files" in small.refused("accept", "en", "--all")


@pytest.mark.parametrize(("change", "held"), [(swapped, 10), (list, 0)])
def test_new_small_files_are_judged_together(small, starter, change, held):
    drop_in_files(small, change(starter("english")[120:]), "new")
    assert len(with_status(small, "held")) == held


def test_swapped_rows_cannot_hide_at_the_end_of_a_good_file(small, starter):
    rows = starter("english")
    small.drop("en", "old000.csv", rows[:120] + swapped(rows[120:230]))
    assert with_status(small, "held") == {"old000.csv"}


def test_corrections_pass(small, starter):
    rows = starter("english")[:120]
    drop_in_files(small, [swapped([r])[0] if n % 5 == 0 else r for n, r in enumerate(rows)], "old")
    assert not with_status(small, "held")


@pytest.mark.slow
def test_honest_labels_with_a_new_class_pass(workspace, starter):
    rows = starter("english")
    workspace.add("en", [r for r in rows[:150] if r["label"] != "neutral"], "--kind", "linear")
    workspace.build(until="promoted")
    workspace.add("en", rows[150:], file="three.csv")
    workspace.add("en", [r for r in rows if r["label"] == "neutral"], file="neutral.csv")
    assert set(statuses(workspace).values()) == {"used"}


def test_a_replaced_file_stays_in_use_while_its_successor_is_held(trained, starter):
    trained.add("en", swapped(starter("english")), "--replace", "en.csv", file="new.csv")
    assert statuses(trained) == {"en.csv": "used", "new.csv": "held"}
    trained.snasa("accept", "en", "new.csv")
    assert statuses(trained) == {"en.csv": "superseded", "new.csv": "used"}


@pytest.mark.parametrize("by_name", [False, True])
def test_superseded_files_go_by_content(workspace, starter, by_name):
    rows, inbox = starter("english"), workspace.root / "data_lake/inbox/en"
    workspace.add("en", rows[:5], "--no-model", file="a.csv")
    if by_name:  # as release 0.1.0 marked them
        workspace.add("en", rows[5:10], file="b.csv")
        workspace.set("corpora.en", files={"a.csv": {"superseded": True}})
    else:
        workspace.add("en", rows[5:10], "--replace", "a.csv", file="b.csv")
    assert statuses(workspace) == {"a.csv": "superseded", "b.csv": "used"}
    (inbox / "a.csv").rename(inbox / "moved.csv")
    workspace.drop("en", "a.csv", rows[10:15])
    expected = {"a.csv": "used", "b.csv": "used", "moved.csv": "superseded"}
    assert statuses(workspace) == expected
    workspace.add("en", rows[15:20], file="c.csv")
    assert statuses(workspace) == expected | {"c.csv": "used"}
    workspace.add("en", rows[:5], file="again.csv")
    assert set(statuses(workspace).values()) == {"used"}


def test_a_file_can_be_replaced_by_itself_as_a_test_set(workspace, starter):
    workspace.add("en", starter("english")[:5], "--no-model", file="a.csv")
    workspace.snasa("add", "en", "--test", "a.csv", "--replace", "a.csv")
    assert statuses(workspace) == {"a.csv": "superseded", "test/a.csv": "used"}


def add_with_a_map(workspace):
    rows = [{"text": "what a lovely day", "label": "negative"}]
    workspace.add("en", rows, "--label-map", "negative=positive", file="late.csv")


def test_a_run_that_began_before_an_add_does_not_read_its_file(small):
    began = small.project
    add_with_a_map(small)
    inbox, raw = steps(began.config)[:2]
    materialize(began, inbox)
    with pytest.raises(SnasaError, match="changed after this run began"):
        materialize(began, raw)
    assert statuses(small)["late.csv"] == "used"
    assert labels(small)["what a lovely day"] == "positive"


@pytest.mark.slow
def test_snasa_run_starts_again_after_an_add(workspace, starter, monkeypatch):
    from pipelines import running

    workspace.add("en", starter("english")[:20], "--no-model")
    run = running.materialize

    def add_first(*arguments):
        monkeypatch.undo()
        add_with_a_map(workspace)
        return run(*arguments)

    monkeypatch.setattr(running, "materialize", add_first)
    assert "starts again" in workspace.snasa("run").stderr
    assert labels(workspace)["what a lovely day"] == "positive"


def test_a_worker_learns_from_the_lake_that_its_settings_are_outdated(small):
    def on_worker():
        project = small.project
        deployment = project.config.deployment.model_copy(update={"workers": True})
        config = project.config.model_copy(update={"deployment": deployment})
        return Project(small.root / "elsewhere", config, project.lake)

    before = on_worker()
    add_with_a_map(small)
    note_change(before, on_worker(), "en")
    assert is_outdated(before, "en") and not is_outdated(on_worker(), "en")


def upgrade(monkeypatch, library):
    installed = libraries.installed
    monkeypatch.setattr(libraries, "installed", lambda n: "99" if n == library else installed(n))


def test_after_an_upgrade_a_model_learns_the_tokens_that_it_serves(small, monkeypatch):
    upgrade(monkeypatch, "ftfy")
    repair = cleaning.repair
    monkeypatch.setattr(
        cleaning, "repair", lambda texts: cleaning.pc.replace_substring(repair(texts), "e", "3")
    )
    ids = [row["id"] for row in small.table(RAW, "posts")]
    assert {RAW, "corpora/en/clean", "models/en/trained"} <= set(small.build(until="trained"))
    cleaned = " ".join(row["clean"] for row in small.table("models/en/dataset", "train"))
    assert "th3" in cleaned and " the " not in cleaned
    assert [row["id"] for row in small.table(RAW, "posts")] == ids


def test_an_upgrade_leaves_alone_the_stages_that_do_not_use_the_library(small, monkeypatch):
    small.build(until="trained")
    upgrade(monkeypatch, "scikit-learn")
    assert small.build(until="trained") == ["models/en/trained"]
    assert len(small.versions("en").versions) == 2
