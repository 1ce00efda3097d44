import pytest

from snasa_core.catalogue.corpora import CATALOGUE
from snasa_core.papers.experiments import TABLES
from snasa_core.project.config import ModelConfig


def cells(workspace, table):
    found = workspace.table(f"papers/{table}/table", "cells")
    return {(cell["row"], cell["measure"]): cell for cell in found}


def test_every_experiment_is_a_valid_model_and_a_name_means_one_thing():
    declared = {}
    for table in TABLES.values():
        assert set(table.corpora) <= CATALOGUE.keys()
        assert len({row.title for row in table.rows}) == len(table.rows)
        assert all(len(row.published) <= len(table.measures) for row in table.rows)
        for one in table.experiments:
            model = ModelConfig(**one.declaration)
            assert declared.setdefault(one.name, model) == model and len(one.name) <= 64


@pytest.mark.slow
def test_a_table_is_built_alone_resumed_and_marked_when_changed(workspace, starter):
    """The starter's texts stand in for the two corpora, which are then not fetched."""
    workspace.add("paper-semeval2017_4a", starter("english"), "--no-model")
    workspace.add("paper-iitp_product_midas", starter("hindi"), "--no-model", language="hi")
    name = "paper-hin-eng-snasa-paper"
    workspace.set(f"models.{name}", **TABLES["snasa-figure-3"].experiments[0].declaration)
    workspace.set(f"models.{name}", sample=150, training={"epochs": 2})
    page = workspace.snasa("reproduce", "snasa-figure-3").stdout
    cell = cells(workspace, "snasa-figure-3")["Eng-Hin, `snasa-paper`", "accuracy"]
    (result,) = workspace.json("report")
    assert (cell["paper"], cell["ours"]) == (80.5, 100 * result["accuracy"])
    assert cell["low"] < cell["ours"] < cell["high"] and cell["seconds"] > 0
    assert f"{cell['ours']:.1f} ({cell['low']:.1f}–{cell['high']:.1f}) *80.5*" in page
    for note in ("sample of 150 rows", "changed in snasa.toml", "stand in for", "papers-loss.svg"):
        assert note in page
    assert workspace.facts(f"models/{name}/dataset")["left_out"]["not in the sample"] > 50
    assert not workspace.manifest(f"models/{name}/predictions")
    again = workspace.snasa("reproduce", "snasa-figure-3")
    assert "Nothing has changed" in again.stderr and again.stdout == page
    assert "Did you mean 'snasa-3'" in workspace.refused("reproduce", "snasa3")


@pytest.mark.slow
def test_sentimix_has_the_rows_that_the_paper_counted(workspace, corpora):
    workspace.snasa("reproduce", "ss-lstm-1", "--from", corpora)
    found = cells(workspace, "ss-lstm-1")
    assert len(found) == 12 and all(cell["ours"] == cell["paper"] for cell in found.values())
