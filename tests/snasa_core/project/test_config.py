import re
import tomllib
from pathlib import Path

import pytest

from snasa_core.base.errors import SnasaError
from snasa_core.project import Project
from snasa_core.project.config import validate

CORPUS = '[corpora.a]\nlanguage = "te"\n'
MODEL = CORPUS + '[models.a]\ncorpora = ["a"]\n'


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (MODEL + "sead = 1", ["models.a", "'sead'", "Did you mean 'seed'", "helpers"]),
        (MODEL + 'kind = "snaza"', ["models.a.kind", "'snasa'", "linear"]),
        (MODEL + 'helpers = ["b"]', ["'b'", "does not exist"]),
        (MODEL + 'helpers = ["a"]', ["twice"]),
        (MODEL + "[models.a.training]\nmargin = 0", ["models.a.training.margin", "greater than 0"]),
        (MODEL + '[models.a.training]\ndevice = "gpu"', ["'cuda'", "'gpu'"]),
        (CORPUS + '[corpora.a.read]\ntext_colum = "x"', ["corpora.a.read", "'text_column'"]),
        (CORPUS + '[corpora.A]\nlanguage = "te"', ["too alike"]),
        ("[corpora.a]", ["corpora.a.language", "required"]),
        ('[corpora."../up"]\nlanguage = "te"', ["'../up' cannot be a name"]),
        ('[corpora.a]\nlanguage = "Telugu"', ["not a language code"]),
        ("format = 99\nfuture = 1", ["format 99", "Upgrade"]),
        ("[corpora.a", ["not valid", "line 1"]),
    ],
)
def test_a_mistake_names_the_key_and_the_choices(tmp_path, text, said):
    (tmp_path / "snasa.toml").write_text(text + "\n")
    with pytest.raises(SnasaError) as caught:
        Project.open(tmp_path)
    assert [part for part in said if part not in str(caught.value)] == []


def test_a_file_saved_by_notepad_opens_and_adding_keeps_its_comments(workspace, starter):
    path = workspace.root / "snasa.toml"
    path.write_bytes("\ufeff# मेरा project\r\nformat = 1\r\n".encode())
    workspace.add("en", starter("english"))
    assert "# मेरा project" in path.read_text("utf-8")
    assert list(workspace.project.config.models) == ["en"]


def test_the_manual_shows_the_real_defaults():
    manual = (Path(__file__).parents[3] / "docs" / "configuration.md").read_text("utf-8")
    shown = validate(tomllib.loads(re.search(r"```toml(.*?)```", manual, re.S)[1]))
    assert shown.model_dump(exclude_defaults=True) == {
        "corpora": {"reviews": {"language": "te", "files": {"test/gold.txt": {}}}},
        "models": {"reviews": {"corpora": ["reviews"]}},
    }
