"""Several workers on one step. Here the helper runs in the same process."""

import pytest

from snasa_core.engine.build import help_with, materialize
from snasa_core.stages.graph import steps


@pytest.fixture
def more(trained, starter):
    for i in range(3):
        trained.drop("en", f"{i}.csv", starter("english-unlabelled")[i::3])
    trained.drop("en", "bad.csv", [{"text": "fine", "label": "no such class"}])
    return trained


@pytest.mark.parametrize("helper", ["does everything", "never comes", "lost its parts"])
def test_the_tables_are_those_of_a_step_alone(helper, more, tmp_path, caplog):
    alone, project = more.copy(tmp_path / "alone"), more.project
    alone.build()
    caplog.set_level("INFO", "snasa_core")
    for step in steps(project.config):

        def recruit(path, count, step=step):
            before = project.lake.files(path)
            if helper != "never comes":
                help_with(project, step)
            for name in project.lake.files(path).keys() - before.keys():
                if helper == "lost its parts" and name.endswith(".parquet"):
                    project.lake.remove(f"{path}/{name}")

        made, _ = materialize(project, step, recruit=recruit)
        assert made.fingerprint == alone.manifest(step.path).fingerprint
        assert not any(name.startswith("made-") for name in project.lake.files(step.path))
    shared = "0 of 3" if helper == "never comes" else "3 of 3"
    assert f"models/en/predictions: other workers made {shared} parts" in caplog.text
