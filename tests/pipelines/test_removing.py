"""`snasa remove`, and what happens to a name that leaves `snasa.toml`."""

import csv
import shutil

import pytest
import tomlkit

from snasa_core.project.registry import Registry


def edit(workspace, change):
    path = workspace.root / "snasa.toml"
    document = tomlkit.parse(path.read_text())
    change(document)
    path.write_text(tomlkit.dumps(document))


def undeclare(document):
    del document["corpora"]["en"], document["models"]["en"]


def lake_files(workspace):
    return list(workspace.project.lake.files(""))


def served(workspace, name="en"):
    return workspace.versions(name).promoted


def test_all_that_was_made_goes_and_the_files_are_kept(trained):
    trained.snasa("distill", "en")
    before = lake_files(trained)
    assert "add --yes" in trained.refused("remove", "en")
    assert "Did you mean 'en'" in trained.refused("remove", "enn", "--yes")
    assert lake_files(trained) == before

    said = trained.snasa("remove", "en", input="y\n").stderr
    assert "delete the model en-fast" in said
    assert not trained.project.config.corpora and not trained.project.config.models
    assert all(path.startswith("removed/en-") for path in lake_files(trained))
    (moved,) = trained.root.glob("data_lake/removed/*/en.csv")
    assert moved.read_bytes() == (trained.root / "en.csv").read_bytes()


def test_a_model_can_go_without_its_corpus(trained):
    trained.snasa("remove", "en", "--only-model", "--yes")
    assert {path.split("/")[0] for path in lake_files(trained)} == {"inbox", "corpora"}
    assert "corpora/en/clean" not in trained.build()


@pytest.mark.slow
def test_a_model_with_other_corpora_learns_again_without_it(trained, starter):
    trained.add("es", starter("spanish"), "--no-model", language="es")
    trained.set("models.en", corpora=["en", "es"])
    trained.build()
    (old,) = [one.id for one in trained.versions("en").versions if len(one.inputs) == 2]
    Registry(trained.project, "en").pin(old)

    assert "Next: snasa run en" in trained.snasa("remove", "es", "--yes").stderr
    assert trained.project.model("en").corpora == ["en"]
    examples = trained.json("explain", "muy buena película", "--model", "en")["examples"]
    assert {example["corpus"] for example in examples} == {"en"}
    trained.build()
    assert served(trained) != old and trained.versions("en").get(old) is None


def test_what_is_no_longer_declared_is_not_served_or_shown(trained):
    edit(trained, undeclare)
    assert "no model 'en'" in trained.refused("predict", "en.csv", "--model", "en")
    status = trained.json("status")
    assert status["undeclared_corpora"] == status["undeclared_models"] == ["en"]
    assert status["next"]["command"] == "snasa remove en"
    trained.refused("run")
    assert not [path for path in lake_files(trained) if path.startswith("reports")]
    trained.snasa("remove", "en", "--yes")
    assert all(path.startswith("removed/") for path in lake_files(trained))


@pytest.mark.parametrize("way", ["remove", "edit and add", "edit, run and edit"])
def test_new_data_under_an_old_name_is_not_served_the_old_model(trained, starter, way):
    old = served(trained)
    settings = (trained.root / "snasa.toml").read_text()
    if way == "remove":
        trained.snasa("remove", "en", "--yes")
    else:
        edit(trained, undeclare)
    if way == "edit, run and edit":
        trained.refused("run")
        (trained.root / "snasa.toml").write_text(settings)
        trained.drop("en", "en.csv", starter("spanish")[:90])
    else:
        trained.add("en", starter("spanish")[:90], "--kind", "linear", file="new.csv")

    assert "not trained yet" in trained.refused("predict", "en.csv", "--model", "en")
    trained.build(until="promoted")
    assert [version.id for version in trained.versions("en").versions] == [served(trained)]
    assert served(trained) != old
    assert trained.facts("corpora/en/raw")["rows"] == 90


def test_a_file_that_is_refused_costs_an_old_name_nothing(trained):
    old = served(trained)
    settings = (trained.root / "snasa.toml").read_text()
    edit(trained, undeclare)
    before = lake_files(trained)
    (trained.root / "scan.pdf").write_bytes(b"%PDF-1.7")
    trained.refused("add", "en", "scan.pdf", "--language", "en")
    trained.save("new.csv", [{"text": "a new post"}])
    trained.refused("add", "en", "new.csv", "--language", "English!")
    assert lake_files(trained) == before
    (trained.root / "snasa.toml").write_text(settings)
    assert served(trained) == old


def test_what_a_user_saved_beside_the_reports_stays(trained):
    trained.snasa("report", "-o", "data_lake/reports/january")
    for name in ("trend.html", "papers-to-read.txt"):
        (trained.root / "data_lake/reports" / name).write_text("mine")
    pages = ("reports/en", "reports/all/", "reports/index.html")
    others = [path for path in lake_files(trained) if not path.startswith(pages)]
    saved = [path for path in others if path.startswith("reports/")]
    assert len(saved) == 4
    trained.snasa("run")
    trained.snasa("remove", "en", "--yes")
    assert [path for path in lake_files(trained) if path.startswith("reports/")] == saved


@pytest.mark.parametrize("way", ["add", "edit"])
def test_the_same_data_declared_again_keeps_its_model(trained, way):
    old = served(trained)
    settings = (trained.root / "snasa.toml").read_text()
    edit(trained, undeclare)
    trained.refused("run")
    if way == "add":
        trained.snasa("add", "en", "en.csv", "--language", "en", "--kind", "linear")
    else:
        (trained.root / "snasa.toml").write_text(settings)
    assert served(trained) == old


@pytest.mark.slow
def test_renaming_as_the_manual_says_keeps_the_posts_and_the_answers(trained):
    trained.drop("en", "new.csv", [{"text": f"what a day, number {n}"} for n in range(4)])
    trained.build()
    trained.snasa("review", "en", "-o", "audit.csv", "--audit", 4)
    with (trained.root / "audit.csv").open(encoding="utf-8-sig", newline="") as file:
        answers = [row | {"your_label": "neutral"} for row in csv.DictReader(file)]
    trained.drop("en", "audit.csv", answers)
    trained.build()
    posts = [
        (row["id"], row["given_label"]) for row in trained.table("models/en/predictions", "posts")
    ]

    def rename(document):
        for area in ("corpora", "models"):
            document[area]["shop"] = document[area].pop("en").unwrap()
        document["corpora"]["shop"]["formerly"] = ["en"]
        document["models"]["shop"]["corpora"] = ["shop"]

    edit(trained, rename)
    shutil.move(trained.root / "data_lake/inbox/en", trained.root / "data_lake/inbox/shop")
    trained.snasa("run")
    trained.snasa("remove", "en", "--yes")
    renamed = trained.table("models/shop/predictions", "posts")
    assert [(row["id"], row["given_label"]) for row in renamed] == posts
    assert not [
        path
        for path in lake_files(trained)
        if path.split("/")[1] == "en" and path.split("/")[0] != "reports"
    ]
    assert trained.json("status")["out_of_date"] == []
    assert "shop" in (trained.root / "data_lake/reports/index.html").read_text()
