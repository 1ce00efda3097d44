import re
import shlex

import pytest

ROWS = [
    {"text": "kya baat hai", "label": "positive"},
    {"text": "time barbaad", "label": "negative"},
]


def inbox(workspace):
    return sorted(workspace.project.lake.files("inbox"))


def posts(workspace, name="a"):
    workspace.build(until=f"{name}/raw")
    return [(row["text"], row["label"]) for row in workspace.table(f"corpora/{name}/raw", "posts")]


def test_add_says_what_it_understood(workspace):
    rows = [*ROWS, ROWS[0] | {"label": "neutral"}, {"text": "", "label": "positive"}]
    said = workspace.add("a", rows).stderr
    assert "a.csv: csv; text = text, label = label" in said
    assert "3 rows: 1 negative, 1 neutral, 1 positive" in said
    assert "1 rejected: empty text (first on line 5)" in said
    assert "1 duplicates, 1 texts with conflicting labels" in said


def test_appending_never_overwrites_and_the_same_file_is_taken_once(workspace):
    workspace.add("a", ROWS)
    assert "already in the inbox" in workspace.add("a", ROWS, file="copy.csv").stderr
    workspace.add("a", [{"text": "aur ek", "label": "neutral"}])
    assert len(inbox(workspace)) == 2
    assert len(posts(workspace)) == 3


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["b", "missing.csv", "--language", "en"], "missing.csv does not exist"),
        (["b", "good.csv"], "--language"),
        (["../b", "good.csv", "--language", "en"], "cannot be a name"),
        (["b", "good.csv", "typo.csv", "--language", "en"], "postive"),
        (["b", "header.csv", "--language", "en"], "no usable rows"),
        (["b", "good.csv", "--language", "en", "--with", "aa"], "Did you mean 'a'"),
        (["a", "good.csv", "--language", "te"], "is in en"),
        (["a", "moods.csv"], "joy"),
        (["a", "good.csv", "--replace", "other.csv"], "a.csv"),
    ],
)
def test_a_refusal_names_the_cause_and_changes_nothing(workspace, arguments, said):
    workspace.add("a", ROWS)
    workspace.save("good.csv", ROWS[::-1])
    workspace.save("typo.csv", [*ROWS, {"text": "oho", "label": "postive"}])
    workspace.save("moods.csv", [{"text": "oho", "label": "joy"}])
    (workspace.root / "header.csv").write_text("text,label\n")
    before = workspace.project.config, inbox(workspace)
    assert said in workspace.refused("add", *arguments)
    assert (workspace.project.config, inbox(workspace)) == before


def test_a_files_options_never_change_what_an_earlier_file_means(workspace):
    workspace.add("a", [{"text": "one", "label": 0}], "--label-map", "0=negative,1=positive")
    workspace.add("a", [{"text": "two", "label": 0}], "--label-map", "0=positive", file="b.csv")
    workspace.drop("a", "c.csv", [{"text": "three", "label": 0}])
    assert posts(workspace) == [("one", "negative"), ("two", "positive"), ("three", "negative")]


def test_a_dropped_file_need_not_be_shaped_like_the_first(workspace):
    (workspace.root / "a.txt").write_text("vaakya~bhaav\nkya baat~positive\n")
    options = ["--separator", "~", "--text-column", "vaakya", "--label-column", "bhaav"]
    workspace.snasa("add", "a", "a.txt", "--language", "hi", *options)
    (workspace.root / "data_lake/inbox/a/b.jsonl").write_text('{"id_str": "1", "text": "naya"}\n')
    assert posts(workspace) == [("kya baat", "positive"), ("naya", None)]


def test_replace_supersedes_a_file_and_lists_the_changed_labels(workspace):
    workspace.add("a", ROWS)
    for label in ("neutral", "negative"):
        before = posts(workspace)[0][1]
        path = workspace.save("a.csv", [ROWS[0] | {"label": label}, ROWS[1]])
        said = workspace.snasa("add", "a", "--replace", path).stderr
        assert "1 labels changed" in said and f"{before} -> {label}: 'kya baat hai'" in said
        assert posts(workspace) == [("kya baat hai", label), ("time barbaad", "negative")]
    workspace.add("a", ROWS[1:], "--replace", "a.csv", file="final.csv")
    assert posts(workspace) == [("time barbaad", "negative")]
    assert len(inbox(workspace)) == 4


def test_labels_in_a_file_apart_are_not_read_as_posts(workspace):
    (workspace.root / "t.conll").write_text("meta\t7\nmast\tHin\nfilm\tEng\n")
    (workspace.root / "gold.csv").write_text("Uid,Sentiment\n7,positive\n")
    workspace.add("a", ROWS, "--test", "t.conll", "--test-labels", "gold.csv")
    assert posts(workspace)[2:] == [("mast film", "positive")]


@pytest.mark.slow
def test_a_fetched_corpus_has_its_splits_and_credit(workspace, corpora):
    workspace.snasa("fetch", "umsab_spanish", "--from", corpora, "--kind", "linear")
    workspace.build(until="dataset")
    assert sum(workspace.facts("models/umsab_spanish/dataset")["balance"]["test"].values()) == 870
    assert "Barbieri" in workspace.project.corpus("umsab_spanish").credit
    assert "actsa" in workspace.snasa("fetch").stdout


def test_replace_never_guesses_between_files_of_one_name(workspace):
    workspace.add("a", ROWS[:1], file="jan/data.csv")
    workspace.add("a", ROWS[1:], file="feb/data.csv")
    workspace.save("fixed/data.csv", [ROWS[1] | {"label": "neutral"}])
    said = workspace.refused("add", "a", "--replace", "fixed/data.csv")
    february = re.search(r"inbox/a/\w{8}/data.csv", said)[0]
    workspace.snasa("add", "a", "fixed/data.csv", "--replace", february)
    assert sorted(posts(workspace)) == [("kya baat hai", "positive"), ("time barbaad", "neutral")]


def test_adding_the_only_file_again_corrects_the_corpuss_options(workspace):
    rows = [{"text": "one", "label": 0}, {"text": "two", "label": 1}]
    workspace.add("a", rows, "--label-map", "0=positive,1=awful")
    said = workspace.add("a", rows, "--label-map", "0=negative,1=positive").stderr
    assert "2 labels changed" in said
    said = workspace.add("a", [{"text": "three", "label": 0}], file="b.csv").stderr
    assert "0=negative, 1=positive, as in earlier files" in said
    assert posts(workspace) == [("one", "negative"), ("two", "positive"), ("three", "negative")]
    assert workspace.project.corpus("a").read.classes == ["negative", "positive"]


def test_a_new_labels_file_retires_the_old_one(workspace):
    (workspace.root / "t.txt").write_text("kya baat hai\ntime barbaad\n")
    for name, first in (("old.txt", "neutral"), ("new.txt", "positive")):
        (workspace.root / name).write_text(f"{first}\nnegative\n")
        said = workspace.snasa("add", "a", "t.txt", "--labels", name, "--language", "hi").stderr
    assert "neutral -> positive" in said
    assert posts(workspace) == [(row["text"], row["label"]) for row in ROWS]


def test_an_official_set_needs_labels(workspace):
    test = workspace.save("t.csv", [{"text": "no label here"}])
    arguments = ["a", workspace.save("a.csv", ROWS), "--test", test, "--language", "hi"]
    assert "--test-labels" in workspace.refused("add", *arguments)


@pytest.mark.slow
def test_files_in_no_corpuss_folder_are_pointed_out(trained):
    trained.save("data_lake/inbox/loose.csv", ROWS)
    trained.drop("other", "a.csv", ROWS)
    said = trained.snasa("run").stderr
    assert "inbox/loose.csv belongs to no corpus" in said and "inbox/other belongs" in said


def test_stars_are_not_read_by_an_earlier_files_map(workspace):
    workspace.add("a", [{"text": "one", "label": 1}], "--label-map", "1=neutral,2=positive")
    workspace.add("a", [{"text": "two", "label": 2}], "--stars", "3-class", file="b.csv")
    assert posts(workspace) == [("one", "neutral"), ("two", "negative")]


def test_a_replaced_file_cannot_lose_its_labels_file_unasked(workspace):
    (workspace.root / "t.txt").write_text("mast flim\n")
    (workspace.root / "gold.txt").write_text("positive\n")
    workspace.add("a", ROWS, "--test", "t.txt", "--test-labels", "gold.txt")
    (workspace.root / "t.txt").write_text("mast film\n")
    assert "with --labels" in workspace.refused("add", "a", "--replace", "t.txt")
    workspace.snasa("add", "a", "--replace", "t.txt", "--labels", "gold.txt")
    assert posts(workspace)[2:] == [("mast film", "positive")]
    assert workspace.table("corpora/a/raw", "posts")[2]["file"].startswith("test/")


def test_a_folder_named_test_is_pointed_out(workspace):
    assert "use --dev or --test" in workspace.add("a", ROWS, file="test/part.csv").stderr
    assert "--test" not in workspace.add("a", ROWS[:1], file="latest/part1.csv").stderr


def test_the_hint_moves_a_file_to_the_official_set(workspace):
    workspace.add("a", ROWS, file="test.csv")
    said = workspace.snasa("add", "a", "--test", "test.csv").stderr
    workspace.snasa(*shlex.split(re.search("that one: snasa (.*)", said)[1]))
    assert len(posts(workspace)) == 2
    assert {row["file"] for row in workspace.table("corpora/a/raw", "posts")} == {"test/test.csv"}


def test_a_new_kind_drops_what_only_the_old_one_read(workspace):
    (workspace.root / "v.txt").write_text("baat 0 1\n")
    workspace.add("a", ROWS, "--kind", "asv", "--vectors", "v.txt")
    workspace.snasa("add", "a", "--kind", "lstm")
    assert workspace.project.model("a").vectors.file.endswith("v.txt")
    workspace.snasa("add", "a", "--kind", "blend", "--encoder", "default")
    assert workspace.project.model("a").vectors.file is None
    workspace.snasa("add", "a", "--kind", "linear")
    assert workspace.project.model("a").encoder_name is None


def test_linked_settings_stay_linked(workspace):
    own, shared = workspace.root / "snasa.toml", workspace.root.parent / "team.toml"
    own.rename(shared)
    own.symlink_to(shared)
    workspace.add("a", ROWS)
    assert own.is_symlink() and "[corpora.a]" in shared.read_text()
