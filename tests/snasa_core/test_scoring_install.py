"""`pip install ./scoring`, outside the checkout, against the answers of the full install."""

import json
import subprocess
import sys
import tarfile
import tomllib
from pathlib import Path

import numpy as np
import pytest

import snasa_core

REPOSITORY = Path(__file__).parents[2]
MOST_BYTES = 700_000_000
# It prints each model's answers. It is run with -I, so that it cannot import the checkout.
SCORE = """
import json, sys
import snasa_core

texts = json.load(sys.stdin)
if sys.argv[1] == "pandas":
    import pandas
    assert pandas.__version__.startswith("2.")
    texts = pandas.Series(texts)
present = [text for text in texts if isinstance(text, str)]
answers = {}
for name in sys.argv[2:]:
    model = snasa_core.ready() if name == "ready" else snasa_core.load(name, "auto")
    answers[name] = {
        "rows": model.predict_table(texts).to_pylist(),
        "embeddings": model.embed(present).tolist(),
        "word": model.explain(present[:1], words=1)[0].words[0][0],
    }
print(json.dumps(answers))
"""


class Environment:
    def __init__(self, folder):
        self.folder = folder
        subprocess.check_call([sys.executable, "-m", "venv", folder])

    def python(self, *arguments, **options):
        command = [self.folder / "bin/python", "-I", *arguments]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, **options)

    def output(self, *arguments, **options):
        done = self.python(*arguments, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def bytes(self):
        return sum(one.lstat().st_size for one in self.folder.rglob("*"))


@pytest.fixture(scope="module")
def light(tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("scoring only"))
    constraints = REPOSITORY / "constraints.txt"
    # pip compiles every module unless it is told not to, so the size is measured with that.
    environment.output(
        "-m", "pip", "install", "-q", "--compile", "-c", constraints, REPOSITORY / "scoring"
    )
    environment.size = environment.bytes()
    environment.packages = environment.output("-m", "pip", "freeze").lower()
    return environment


@pytest.fixture(scope="module")
def folders(tmp_path_factory, starter, tiny_encoder):
    """The last release's exports, and a blend of today with an encoder and a prior."""
    root = tmp_path_factory.mktemp("exported")
    with tarfile.open(REPOSITORY / "tests/released/0.1.0.tar.xz") as archive:
        archive.extractall(root, filter="data")
    rows = starter("hinglish")[:60]
    texts = [row["text"] for row in rows]
    labels = [row["label"] for row in rows]
    blend = snasa_core.SentimentClassifier("hi-en", encoder=str(tiny_encoder))
    blend.fit(texts, labels).save(root / "today")
    return [str(root / name) for name in ("linear", "blend", "today")]


def test_it_asks_for_nothing_that_the_full_install_does_not():
    full, scoring = (
        tomllib.loads((REPOSITORY / folder / "pyproject.toml").read_text())["project"]
        for folder in (".", "scoring")
    )
    assert set(scoring["dependencies"]) < set(full["dependencies"])
    assert scoring["version"] == full["version"]
    assert scoring["requires-python"] == full["requires-python"]


@pytest.mark.install
def test_it_is_small(light):
    assert light.size < MOST_BYTES
    for heavy in ("torch", "dagster", "pandas", "scipy", "transformers"):
        assert heavy not in light.packages


@pytest.mark.install
@pytest.mark.parametrize("column", ["list", "pandas"])
def test_it_gives_the_full_installs_answers(column, light, folders, starter):
    if column == "pandas":
        light.output("-m", "pip", "install", "-q", "--no-compile", "pandas<3")
        light.output("-m", "pip", "check")
    present = [
        row["text"] for name in ("hinglish", "telugu", "hindi") for row in starter(name)[-20:]
    ]
    present += ["", "味道不错 ❤️"]
    texts = [*present, None]
    printed = light.output("-c", SCORE, column, "ready", *folders, input=json.dumps(texts))
    answers = json.loads(printed)
    for name in ["ready", *folders]:
        found = answers[name]
        model = snasa_core.ready() if name == "ready" else snasa_core.load(name)
        table = model.predict_table(texts)
        for row, expected in zip(found["rows"], table.to_pylist(), strict=True):
            assert row == pytest.approx(expected, abs=1e-5)
        np.testing.assert_allclose(found["embeddings"], model.embed(present), atol=1e-5)
        assert found["word"] == model.explain(present[:1], words=1)[0].words[0][0]


@pytest.mark.install
def test_what_needs_the_full_install_says_so(light, folders):
    for program in (
        "snasa_core.SentimentClassifier",
        f"snasa_core.load({folders[1]!r}, 'cuda')",
        "import snasa_core.models.protocol as protocol; protocol.classifier_of('snasa-paper')",
    ):
        said = light.python("-c", f"import snasa_core; {program}").stderr.splitlines()[-1]
        assert "SnasaError" in said and "needs the full install" in said
