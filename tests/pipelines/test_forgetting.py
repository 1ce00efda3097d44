"""`snasa forget`, checked by searching every byte of the project."""

import csv
import json
import os
import shutil
from functools import partial
from itertools import count

import pytest

from snasa_core.base.errors import SnasaError
from snasa_core.project.forgotten import RECORD, read_record
from snasa_core.project.lake import Lake
from snasa_core.workflows.forgetting.erasure import erase
from snasa_core.workflows.forgetting.plan import plan
from tests.traces import AUTHOR, THEIRS, posts, with_traces

pytestmark = pytest.mark.slow
FORGET = "forget", "--where", f"author={AUTHOR}", "--yes"


def fill_in(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [row | {"your_label": "neutral"} for row in csv.DictReader(file)]


@pytest.fixture(scope="module")
def _lived_in(new_workspace, starter):
    """Two versions that have learned the posts, sheets, a superseded file and Dagster's history."""
    made = new_workspace()
    rows = posts(starter("english"))
    made.add("en", rows[:250], "--kind", "linear")
    made.snasa("run")
    made.add("en", rows[:300], "--replace", "en.csv")
    made.drop("en", "later.csv", rows[300:])
    unlabelled = [
        {"author": "fan", "text": f"RT @somebody: {THEIRS[0]}"},
        {"author": AUTHOR, "text": "the Quixotic waiter ignored us for a whole hour last night"},
        {"author": AUTHOR, "text": "very good"},
        {"author": "bob", "text": "very good"},
        {"author": "bob", "text": "what a lovely walk we had by the river this morning"},
    ]
    lines = "".join(json.dumps(row) + "\n" for row in unlabelled)
    (made.root / "data_lake/inbox/en/new.jsonl").write_text(lines)
    made.snasa("run")
    made.snasa("review", "en", "-o", "away.xlsx", "--audit", 5)
    made.snasa("review", "en", "-o", "back.csv", "--audit", 5)
    made.drop("en", "audit.csv", fill_in(made.root / "back.csv"))
    made.snasa("run")
    (made.root / "en.csv").unlink()
    return made


@pytest.fixture
def lived_in(_lived_in, tmp_path):
    return _lived_in.copy(tmp_path / "project")


def stored(workspace):
    return {(row["id"], row["text"]) for row in workspace.table("models/en/predictions", "posts")}


def snapshot(workspace):
    files = (path for path in workspace.root.rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if ".snasa" not in path.parts}


def test_no_byte_is_left_and_all_else_is(lived_in):
    before = with_traces(lived_in.root)
    for place in ("inbox", "/raw/", "/dataset/", "examples.parquet", "dagster", "away.xlsx"):
        assert any(place in path for path in before), place
    old_versions = {version.id for version in lived_in.versions("en").versions}
    oldest = lived_in.versions("en").versions[0].id
    lived_in.snasa("promote", "en", oldest)
    others = {row for row in stored(lived_in) if "Quixotic" not in row[1]}

    said = lived_in.snasa(*FORGET).stderr
    assert "retrain en" in said and "1 copy, quote or retweet" in said
    assert with_traces(lived_in.root) == []
    state = lived_in.versions("en")
    assert state.promoted not in old_versions and not state.pinned
    assert [version.id for version in state.versions] == [state.promoted]
    assert lived_in.project.lake.folders("models/en/versions") == [state.promoted]
    # Of two posts that say "very good", only theirs is gone. The others keep their ids.
    assert [text for _, text in others - stored(lived_in)] == ["very good"]
    assert stored(lived_in) < others
    statuses = [row["status"] for row in lived_in.table("corpora/en/raw", "files")]
    assert sorted(statuses) == ["superseded", "used", "used", "used", "used"]
    assert "Nothing has changed" in lived_in.snasa("run").stderr
    assert "Nothing is left" in lived_in.snasa(*FORGET).stderr


def test_they_are_kept_out_when_they_arrive_again(lived_in, tmp_path):
    lived_in.snasa(*FORGET)
    kept = stored(lived_in)
    again = [
        {"author": AUTHOR, "text": "a Quixotic post that was never seen before"},
        {"author": "copycat", "text": THEIRS[1].upper()},
        {"author": "bob", "text": "a post by somebody else"},
    ]
    outside = shutil.move(lived_in.save("added.csv", again), tmp_path)
    lived_in.snasa("add", "en", outside)
    assert with_traces(lived_in.root) == []

    dropped = lived_in.drop("en", "again.csv", again)
    assert "again.csv has posts that were forgotten" in lived_in.snasa("run", "--no-train").stderr
    assert {text for _, text in stored(lived_in) - kept} == {"a post by somebody else"}
    assert with_traces(lived_in.root) == [str(dropped)]
    assert lived_in.json("status")["next"]["command"] == "snasa forget"
    lived_in.snasa("forget", "--yes")
    assert with_traces(lived_in.root) == []
    assert lived_in.json("status")["next"]["command"] != "snasa forget"


def test_nothing_changes_without_consent_or_if_a_file_cannot_be_rewritten(lived_in):
    before = snapshot(lived_in)
    assert "add --yes" in lived_in.refused(*FORGET[:-1])
    assert "Some have" in lived_in.refused("forget", "--where", f"author={AUTHOR.upper()}", "--yes")
    assert "Did you mean 'author'" in lived_in.refused("forget", "--where", "autor=x", "--yes")
    assert snapshot(lived_in) == before

    (lived_in.root / "data_lake/inbox/en/broken.json").write_text(f'[{{"text": "{THEIRS[0]}", ')
    before = snapshot(lived_in)
    assert "inbox/en/broken.json: it may have the posts" in lived_in.refused(*FORGET)
    assert snapshot(lived_in) == before


def test_posts_whose_files_were_deleted_by_hand_are_erased_too(lived_in, starter):
    inbox = lived_in.root / "data_lake/inbox/en"
    for path in [*inbox.rglob("en.csv"), inbox / "new.jsonl", inbox / "audit.csv"]:
        path.unlink()
    lived_in.drop("en", "rest.csv", starter("english"))
    lived_in.snasa("run")
    lived_in.snasa(*FORGET)
    assert with_traces(lived_in.root) == []


def test_an_id_is_not_kept_out_of_later_files(workspace, starter):
    rows = [row | {"id": number} for number, row in enumerate(starter("english")[:20])]
    workspace.add("en", rows[:10], "--no-model")
    workspace.snasa("forget", "--where", "id=3", "--yes")
    workspace.drop("en", "more.csv", [rows[3], rows[15] | {"id": 3}])
    workspace.build()
    texts = [row["text"] for row in workspace.table("corpora/en/raw", "posts")]
    assert sorted(texts) == sorted(row["text"] for row in [*rows[:3], *rows[4:10], rows[15]])


def test_a_copy_without_them_keeps_the_label_and_split_that_its_folders_give(workspace, starter):
    workspace.add("en", posts(starter("english")[:9]), "--no-model", file="first.csv")
    erase_without_dagster(workspace)
    for split in ("train", "test"):
        for label in ("positive", "negative"):
            rows = [{"text": f"a {label} post for {split}"}, {"text": THEIRS[0]}]
            workspace.save(f"new/{split}/{label}/posts.csv", rows)
    workspace.snasa("add", "en", "new")
    workspace.build(until="raw")
    added = [row for row in workspace.table("corpora/en/raw", "posts") if "post for" in row["text"]]
    assert len(added) == 4
    for row in added:
        assert row["label"] in row["text"]
        assert row["file"].startswith("test/") == row["text"].endswith("test")
    assert with_traces(workspace.root / "data_lake") == []


def test_posts_whose_words_they_only_repeated_stay(workspace):
    news = "the council will close the old bridge for repairs from next Monday"
    joke = "my cat has learned to open the fridge, and now the cheese is gone"
    stock = "thank you very much for this"
    rows = [
        ("bob", news, 5),
        (AUTHOR, f"RT @bob: {news}", 5),
        ("asha", joke, 1),
        (AUTHOR, joke, 2),  # Twitter's JSON gives a retweet so.
        (AUTHOR, stock, 3),
        ("asha", stock, 4),
        (AUTHOR, THEIRS[0], 1),
        ("copycat", THEIRS[0], 2),
    ]
    rows = [{"author": who, "text": text, "date": f"2026-05-0{day}"} for who, text, day in rows]
    workspace.add("en", rows, "--no-model")
    workspace.build()
    erase_without_dagster(workspace)
    workspace.drop("en", "later.csv", [{"author": "carl", "text": f"RT @bob: {news}"}])
    workspace.build()
    left = [
        (dict(row["extra"])["author"], row["text"].removeprefix("RT @bob: "))
        for row in workspace.table("corpora/en/raw", "posts")
    ]
    assert left == [("bob", news), ("asha", joke), ("asha", stock), ("carl", news)]


def test_a_sheet_keeps_another_persons_row_with_the_same_short_text(workspace):
    theirs = [{"author": AUTHOR, "text": "very good"}, {"author": AUTHOR, "text": THEIRS[0]}]
    workspace.add("en", [{"author": "bob", "text": "very good"}], "--kind", "linear")
    workspace.snasa("review", "en", "-o", "sheet.csv")
    workspace.drop("en", "theirs.csv", theirs)
    erase_without_dagster(workspace)
    assert [row["author"] for row in fill_in(workspace.root / "sheet.csv")] == ["bob"]


def test_a_made_up_id_does_not_take_other_peoples_posts(workspace):
    rows = [("asha", "very good"), ("bob", "very good"), ("bob", "dull")]
    workspace.add("en", [{"author": who, "text": text} for who, text in rows], "--no-model")
    workspace.build()
    first, _, last = (row["id"] for row in workspace.table("corpora/en/raw", "posts"))
    assert "the same text" in workspace.refused("forget", "--where", f"id={first}", "--yes")
    erase(workspace.project, plan(workspace.project, ("id", last)).journal, lambda: None)
    workspace.build()
    assert [row["text"] for row in workspace.table("corpora/en/raw", "posts")] == ["very good"] * 2


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such permissions")
def test_a_private_file_stays_private(workspace):
    workspace.add("en", posts([{"text": "very good", "label": "positive"}]), "--no-model")
    path = workspace.root / "data_lake/inbox/en/en.csv"
    path.chmod(0o600)
    erase_without_dagster(workspace)
    assert AUTHOR not in path.read_text() and path.stat().st_mode & 0o777 == 0o600


def test_a_page_saved_beside_the_reports_is_named_and_kept(workspace):
    workspace.add("en", [{"author": AUTHOR, "text": THEIRS[0]}], "--no-model")
    page = workspace.root / "data_lake/reports/january/en.html"
    page.parent.mkdir(parents=True)
    page.write_text(f"<td>{THEIRS[0]}</td>")
    assert page in plan(workspace.project, ("author", AUTHOR)).elsewhere
    erase_without_dagster(workspace)
    assert page.exists()


def erase_without_dagster(workspace):
    erase(workspace.project, plan(workspace.project, ("author", AUTHOR)).journal, lambda: None)


def test_a_version_that_learned_them_goes_although_the_gate_prefers_it(workspace, starter):
    # Only their rows show that a keyword decides the class. The others' labels are noise.
    classes = ["billing", "delivery"]
    rows = [
        {"text": f"{classes[number % 2]}: {row['text']}", "label": classes[number % 2]}
        for number, row in enumerate(starter("english"))
    ]
    dev = workspace.save("dev.csv", rows[:90])
    theirs = [row | {"author": AUTHOR} for row in rows[150:]]
    careless = [
        row | {"author": "bob", "label": classes[number // 2 % 2]}
        for number, row in enumerate(rows[90:150])
    ]
    workspace.add(
        "en", theirs + careless, "--kind", "linear", "--dev", dev, "--classes", ",".join(classes)
    )
    workspace.build(until="promoted")
    old = workspace.versions("en").promoted
    erase_without_dagster(workspace)
    assert workspace.versions("en").promoted == old
    assert "cannot be chosen" in workspace.refused("promote", "en", old)
    workspace.build(until="promoted")
    assert not workspace.facts("models/en/validation")["accepted"]
    assert [version.id for version in workspace.versions("en").versions] != [old]
    assert workspace.versions("en").get(old) is None


class Killed(BaseException):
    """No handler of errors catches it, as none would run after SIGKILL."""


def killed(monkeypatch, work, is_the_moment):
    """Whether the work was stopped, just before the change to the lake that was waited for."""

    def dying(method):
        def change(lake, path, *content):
            if is_the_moment(path):
                raise Killed
            method(lake, path, *content)

        return change

    with monkeypatch.context() as patch:
        patch.setattr(Lake, "write", dying(Lake.write))
        patch.setattr(Lake, "remove", dying(Lake.remove))
        try:
            work()
        except Killed:
            return True
    return False


def test_the_next_run_finishes_an_erasure_that_was_killed(lived_in, monkeypatch):
    assert killed(monkeypatch, lambda: lived_in.snasa(*FORGET), lambda path: "/dataset/" in path)
    assert lived_in.json("status")["erasing"]
    assert lived_in.lines("predict", "-", input="fine\n")[0]["label"]
    with pytest.raises(SnasaError, match="being erased"):
        lived_in.build()
    lived_in.snasa("run")
    assert with_traces(lived_in.root) == []
    assert len(lived_in.versions("en").versions) == 1


def test_a_kill_at_any_change_loses_nothing_else(workspace, starter, tmp_path, monkeypatch):
    rows = posts(starter("english")[:45])
    workspace.add("en", rows[:40], "--kind", "linear")
    texts, labels = tmp_path / "texts.txt", tmp_path / "labels.txt"
    apart = [*rows[:3], *rows[40:]]
    texts.write_text("".join(f"{row['text']}\n" for row in apart), "utf-8")
    labels.write_text("".join(f"{row['label']}\n" for row in apart))
    workspace.drop("en", "more.csv", rows[40:])
    workspace.snasa("add", "en", texts, "--labels", labels)
    workspace.build(until="promoted")
    (workspace.root / "en.csv").unlink()
    journal = plan(workspace.project, ("author", AUTHOR)).journal
    calm = workspace.copy(tmp_path / "calm")
    erase(calm.project, journal.model_copy(deep=True), lambda: None)

    def contents(workspace):
        lake = workspace.project.lake
        return {path: lake.content(path) for path in lake.files("")} | {RECORD: read_record(lake)}

    assert with_traces(calm.root) == []
    for moment in count(1, 5):
        trial = workspace.copy(tmp_path / str(moment))
        changes = count()
        work = partial(erase, trial.project, journal.model_copy(deep=True), lambda: None)
        if not killed(monkeypatch, work, lambda _, at=moment, n=changes: next(n) == at):
            break
        erase(trial.project, None, lambda: None)
        assert contents(trial) == contents(calm), moment
    assert moment > 20
