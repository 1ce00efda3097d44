import pytest

from snasa_core.base.errors import SnasaError


@pytest.mark.slow
def test_vectors_learn_from_unlabelled_texts_but_never_from_dev_or_test(workspace, starter):
    workspace.add("en", starter("english"), "--kind", "asv", "--representation", "glove")
    workspace.add("en", [{"text": f"zebra{i % 3} quokka {i}"} for i in range(30)], file="raw.csv")
    held = [row | {"text": f"wombat {row['text']} wombat"} for row in starter("spanish")[:60]]
    workspace.snasa("add", "en", "--dev", workspace.save("dev.csv", held[:30]))
    workspace.snasa("add", "en", "--test", workspace.save("test.csv", held[30:]))
    workspace.set("models.en.vectors", dimensions=8)
    workspace.snasa("run")
    known = {row["word"] for row in workspace.table("models/en/vectors", "vectors")}
    assert "quokka" in known and "wombat" not in known
    assert workspace.json("report")[0]["kind"] == "asv"


@pytest.mark.slow
def test_a_file_of_vectors_is_used_and_a_change_to_it_is_noticed(workspace, starter):
    (file := workspace.root / "mine.txt").write_text("the 1 0\ngood 0 1\nbad 0 -1\n")
    options = "--kind", "svm", "--representation", "glove", "--vectors", "mine.txt"
    workspace.add("en", starter("english"), *options)
    workspace.build()
    assert workspace.facts("models/en/vectors")["words"] == 3
    file.write_text("the 1 0\ngood 0 1\nbad 0 -1\nlove 0 2\n")
    assert "models/en/trained" in workspace.build()
    file.unlink()
    with pytest.raises(SnasaError, match="there is no file"):
        workspace.build()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--kind", "svm", "--representation", "glve"), "Did you mean 'glove'"),
        (("--representation", "glove"), "kind 'blend' has no representation"),
        (("--kind", "svm", "--vectors", "en.csv"), "reads no word vectors"),
        (("--parallel", "english"), "needs a teacher"),
    ],
)
def test_options_that_a_kind_cannot_use_are_refused(options, message, workspace, starter):
    with pytest.raises(SnasaError, match=message):
        workspace.add("en", starter("english"), *options)


def test_a_new_kind_drops_the_old_ones_representation(workspace, starter):
    workspace.add("en", starter("english"), "--kind", "lstm", "--representation", "characters")
    workspace.snasa("add", "en", "--kind", "linear")
    assert workspace.project.model("en").representation is None


def cipher(text):
    return text.lower().translate(
        str.maketrans("abcdefghijklmnopqrstuvwxyz", "абцдефгхийклмнопярстувшжыз")
    )


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["linear", "snasa"])
def test_labels_carry_over_parallel_sentences(kind, trained, starter):
    """The poor language is English in a cipher, which the teacher could not read."""
    rows = [
        row | {"text": cipher(row["text"]), "English": row["text"]} for row in starter("english")
    ]
    unlabelled = [{key: row[key] for key in ("text", "English")} for row in rows[90:]]
    options = "--teacher", "en", "--parallel", "english", "--text-column", "text", "--kind", kind
    trained.add("poor", unlabelled, *options, language="xx")
    trained.hurry("poor", epochs=3)
    with pytest.raises(SnasaError, match="--dev FILE --test FILE"):
        trained.build()
    dev, test = trained.save("dev.csv", rows[:30]), trained.save("test.csv", rows[30:90])
    trained.snasa("add", "poor", "--dev", dev, "--test", test)
    trained.build()
    taught = trained.table("models/poor/teacher_labeled", "train")
    truth = {row["text"]: row["label"] for row in rows}
    assert {row["label_source"] for row in taught} == {"teacher"} and len(taught) > 250
    assert sum(row["label"] == truth[row["text"]] for row in taught) > 0.9 * len(taught)
    (result,) = (row for row in trained.json("report") if row["model"] == "poor")
    assert result["n"] == 60 and result["baselines"]["majority"]["verdict"] == "better"
    trained.set("models.poor", parallel="englisch")
    with pytest.raises(SnasaError, match="Did you mean 'English'"):
        trained.build()
