import pytest

from snasa_core.base.errors import SnasaError

DATASET = "models/en/dataset"
SPLITS = ("train", "dev", "test")


def membership(workspace):
    workspace.build(until="dataset")
    return {row["text"]: split for split in SPLITS for row in workspace.table(DATASET, split)}


def test_new_rows_never_move_old_ones(workspace, starter):
    rows = starter("english")
    workspace.add("en", rows[:200])
    before = membership(workspace)
    workspace.add("en", rows[200:] + rows[:50], file="a.csv")
    after = membership(workspace)
    assert before.items() < after.items()
    assert [round(list(after.values()).count(s) / 360, 1) for s in SPLITS] == [0.9, 0, 0.1]


def test_official_sets_are_kept_whole_and_leak_into_nothing(workspace, starter):
    rows = [row for row in starter("english") if len(row["text"].split()) > 10]
    dev, test, train = rows[:30], [*rows[30:60], rows[30]], rows[60:]
    retweet = rows[31] | {"text": f"RT @x: {rows[31]['text'][:-4]}…"}
    workspace.add("rich", [*starter("spanish"), dev[0], test[2]], "--no-model")
    splits = [
        "--dev",
        workspace.save("d.csv", [*dev, test[3]]),
        "--test",
        workspace.save("t.csv", test),
    ]
    workspace.add(
        "en", [*train, retweet, dev[1]], "--with", "rich", "--kind", "emoji-snasa", *splits
    )
    workspace.drop("en", "later.csv", [{"text": test[4]["text"] + " 😍"}])
    workspace.build(until="dataset")
    found = {split: [row["text"] for row in workspace.table(DATASET, split)] for split in SPLITS}
    for split, wanted in {"train": train + starter("spanish"), "dev": dev, "test": test}.items():
        assert sorted(found[split]) == sorted(row["text"] for row in wanted)
    assert workspace.facts(DATASET)["left_out"] == {"duplicates a dev or test row": 6}


def test_conflicts_take_the_majority_and_ties_are_left_out_and_listed(workspace, starter):
    votes = {"majority": ["negative", "positive", "positive"], "tie": ["negative", "positive"]}
    extra = [{"text": text, "label": label} for text, some in votes.items() for label in some]
    workspace.add("en", starter("english") + extra)
    assert "tie" not in membership(workspace)
    kept = [r for s in SPLITS for r in workspace.table(DATASET, s) if r["text"] == "majority"]
    assert [row["label"] for row in kept] == ["positive"]
    listed = {(row["text"], row["outcome"]) for row in workspace.table(DATASET, "conflicts")}
    assert listed == {("majority", "positive"), ("tie", None)}


@pytest.mark.slow
def test_a_helpers_extra_class_is_left_out(workspace, starter):
    workspace.add("rich", starter("spanish"), "--no-model", language="es")
    workspace.add(
        "en", [r for r in starter("english") if r["label"] != "neutral"], "--with", "rich"
    )
    workspace.hurry("en")
    workspace.build(until="pairs")
    assert workspace.facts(DATASET)["classes"] == ["negative", "positive"]
    assert workspace.facts(DATASET)["left_out"] == {"a class that the target lacks": 120}


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda rows: [r for r in rows if r["label"] == "positive"], "a single class"),
        (lambda rows: rows[:4], "too few distinct training rows"),
        (lambda rows: [{"text": r["text"]} for r in rows], "no labels to train on"),
        (
            lambda rows: (
                [r for r in rows if r["label"] != "neutral"] + [{"text": "x y", "label": "neutral"}]
            ),
            "1 of neutral; each class needs 3",
        ),
    ],
)
def test_too_few_labels_stop_a_model_that_may_not_use_the_ready_one(
    workspace, starter, change, said
):
    workspace.add("en", change(starter("english")))
    workspace.set("models.en", lexicons=[])
    with pytest.raises(SnasaError, match=said):
        workspace.build()
    assert workspace.manifest(DATASET) is None


@pytest.mark.slow
def test_an_empty_corpus_says_how_to_fill_it(workspace):
    workspace.set("corpora.en", language="en")
    workspace.set("models.en", corpora=["en"])
    assert "Corpus en is empty. Add files with `snasa add en FILE`" in workspace.refused("run")


@pytest.mark.slow
def test_one_model_serves_several_targets_with_one_cleaner(workspace, starter):
    workspace.add("en", starter("english"), "--kind", "linear")
    workspace.add(
        "es",
        [r | {"text": r["text"] + " gr8 u"} for r in starter("spanish")],
        "--no-model",
        language="es",
    )
    workspace.set("models.en", corpora=["en", "es"])
    workspace.build()
    spanish = [row for row in workspace.table(DATASET, "train") if row["corpus"] == "es"]
    assert {tuple(row["clean"].split()[-2:]) for row in spanish} == {("great", "you")}
    results = workspace.json("report")
    workspace.set("corpora.en", spelling_variants=False)
    workspace.build(until="dataset")
    assert not any(row["clean"].endswith("great you") for row in workspace.table(DATASET, "train"))
    assert [(row["corpus"], row["language"]) for row in results] == [("en", "en"), ("es", "es")]
    assert workspace.facts("models/en/predictions")["posts"] == 720


@pytest.mark.slow
@pytest.mark.parametrize(
    "names", [["Joy", "Anger"], ["very_negative", "negative", "positive", "very_positive"]]
)
def test_other_label_sets_work(workspace, starter, names):
    rows = [r | {"label": names[i % len(names)]} for i, r in enumerate(starter("english"))]
    workspace.add("en", rows, "--kind", "linear", language="sw")
    workspace.build()
    (row,) = workspace.lines("predict", "-", "--model", "en", input="habari yako\n")
    assert {key[2:] for key in row if key.startswith("p_")} == set(names)


@pytest.mark.slow
def test_unlabelled_posts_wait_until_they_are_worth_a_training(workspace, starter):
    def posts(*names):
        for name in names:
            workspace.drop("en", f"{name}.csv", [{"text": f"{name} {n} 😍"} for n in range(25)])
        workspace.build(until="dataset")
        return {row["file"] for row in workspace.table("models/en/dataset", "train")} - {"en.csv"}

    workspace.add("en", starter("english"))
    assert posts() == set()
    before = workspace.manifest("models/en/dataset").fingerprint
    assert posts("a") == set() and workspace.manifest("models/en/dataset").fingerprint == before
    assert posts("b") == {"a.csv", "b.csv"}
    (workspace.root / "data_lake/inbox/en/a.csv").unlink()
    assert posts("c", "d") == {"b.csv", "c.csv", "d.csv"}  # a removal never waits
    workspace.drop("en", "one.csv", [{"text": "what a good day", "label": "positive"}])
    assert "e.csv" in posts("e")
