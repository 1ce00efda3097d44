"""A project to test on. Its texts are the starter's, which are model-written and model-labelled."""

import csv
import json
import os
import shutil
import subprocess
import sysconfig
from contextlib import chdir
from importlib.util import find_spec
from pathlib import Path

import pytest
import tomlkit
from click.testing import CliRunner
from hypothesis import settings

from pipelines.cli import cli
from snasa_core.base.errors import SnasaError
from snasa_core.engine.build import materialize, out_of_date
from snasa_core.project import Project, section
from snasa_core.project.registry import Registry
from snasa_core.stages.graph import steps
from snasa_core.workflows.starter import FOLDER

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gensim") and find_spec("gensim") is None:
        pytest.skip("needs `make gensim`")


def starter_rows(name):
    with (FOLDER / f"{name}.tsv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


class Workspace:
    """A project's folder, used as a person would use it."""

    command = (Path(sysconfig.get_path("scripts"), "snasa"),)

    def __init__(self, root):
        self.root = root
        if not root.exists():
            Project.create(root)
            self.set("retrain", settle_seconds=0)

    @property
    def project(self):
        return Project.open(self.root)

    def snasa(self, *arguments, input=None):
        """Run a command in this process. A user's mistake raises SnasaError."""
        with chdir(self.root):
            result = CliRunner().invoke(cli, [*map(str, arguments)], input, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result

    def refused(self, *arguments):
        with pytest.raises(SnasaError) as caught:
            self.snasa(*arguments)
        return str(caught.value)

    def spawn(self, *arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        return subprocess.Popen([*self.command, *map(str, arguments)], cwd=self.root, **options)

    def lines(self, *arguments, **options):
        output = self.snasa(*arguments, **options).stdout
        return [json.loads(line) for line in output.splitlines()]

    def json(self, *arguments):
        return json.loads(self.snasa(*arguments, "--json").stdout)

    def save(self, name, rows):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        return path

    def add(self, name, rows, *options, language="en", file=None):
        path = self.save(file or f"{name}.csv", rows)
        return self.snasa("add", name, path, "--language", language, *options)

    def drop(self, corpus, name, rows):
        return self.save(f"data_lake/inbox/{corpus}/{name}", rows)

    def set(self, table, **values):
        path = self.root / "snasa.toml"
        document = tomlkit.parse(path.read_text("utf-8"))
        section(document, *table.split(".")).update(values)
        path.write_text(tomlkit.dumps(document), "utf-8")

    def hurry(self, model, epochs=1):
        """Cut short the two costly parts of training: the epochs, and Morfessor."""
        self.set(f"models.{model}.training", epochs=epochs)
        self.set(f"models.{model}.segmentation", words=100)

    def build(self, until=None):
        """Build what is out of date, without Dagster. Gives the steps that were really rebuilt."""
        project, built = self.project, []
        stale = out_of_date(project, steps(project.config))
        for step in steps(project.config):
            if step.path in stale and materialize(project, step)[1]:
                built.append(step.path)
            if until and step.path.endswith(until):
                break
        return built

    def manifest(self, step):
        return self.project.lake.manifest(step)

    def facts(self, step):
        return self.manifest(step).facts[step.rpartition("/")[2]]

    def table(self, step, name):
        return self.project.lake.read(self.manifest(step), name).to_pylist()

    def versions(self, name):
        return Registry(self.project, name).read()

    def copy(self, root):
        shutil.copytree(self.root, root)
        return Workspace(root)


@pytest.fixture(scope="session")
def starter():
    return starter_rows


@pytest.fixture(scope="session")
def new_workspace(tmp_path_factory):
    return lambda: Workspace(tmp_path_factory.mktemp("home") / "my project")


@pytest.fixture
def workspace(new_workspace):
    return new_workspace()


@pytest.fixture(scope="session")
def _trained(new_workspace):
    made = new_workspace()
    made.add("en", starter_rows("english"), "--kind", "linear")
    made.build()
    return made


@pytest.fixture
def trained(_trained, tmp_path):
    """A project with one corpus, `en`, and its linear model, built."""
    return _trained.copy(tmp_path / "project")


@pytest.fixture(scope="session")
def siamese(new_workspace):
    """Hinglish with a test file, helped by English, run through Dagster. Tests only read it."""
    made = new_workspace()
    made.add("en", starter_rows("english"), "--no-model")
    rows = starter_rows("hinglish")
    test = made.save("test.csv", rows[:72])
    options = "--with", "en", "--kind", "emoji-snasa", "--test", test
    made.add("mix", rows[72:], *options, language="hi-en")
    made.snasa("add", "mix", FOLDER / "hinglish-unlabelled.tsv")
    made.set("corpora.mix", caveat="No <b>benchmark</b>.")
    made.hurry("mix", epochs=3)
    made.output = made.snasa("run")
    return made


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """A Hugging Face folder: a BERT of two layers, with random weights."""
    import tokenizers
    import torch
    import transformers

    folder = tmp_path_factory.mktemp("tiny encoder")
    tokenizer = tokenizers.BertWordPieceTokenizer(strip_accents=False)
    names = ("english", "hinglish", "hindi", "telugu")
    tokenizer.train_from_iterator(
        [row["text"] for name in names for row in starter_rows(name)], 3000
    )
    transformers.TokenizersBackend(tokenizer_object=tokenizer._tokenizer).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 96, "intermediate_size": 96, "num_attention_heads": 2}
    config = transformers.BertConfig(vocab_size=3000, num_hidden_layers=2, **sizes)
    transformers.BertModel(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def corpora():
    folder = Path(__file__).parents[2] / "shared" / "corpora"
    if not folder.is_dir():
        pytest.skip("the public corpora are not beside the repository")
    return folder


@pytest.fixture(scope="session")
def tiny_parser(tmp_path_factory):
    """A spaCy folder: a small parser, trained to hang each word on the next."""
    import spacy
    from spacy.training import Example

    spacy.util.fix_random_seed(0)
    pipeline, examples = spacy.blank("en"), []
    pipeline.add_pipe("parser", config={"min_action_freq": 1})
    for words in (row["text"].split() for row in starter_rows("english")[:20]):
        heads, links = [*range(1, len(words)), len(words) - 1], ["next"] * (len(words) - 1)
        doc = spacy.tokens.Doc(pipeline.vocab, words)
        examples.append(Example.from_dict(doc, {"heads": heads, "deps": [*links, "ROOT"]}))
    pipeline.initialize(lambda: examples)
    for _ in range(10):
        pipeline.update(examples)
    pipeline.to_disk(folder := tmp_path_factory.mktemp("tiny parser"))
    return folder


@pytest.fixture(scope="session")
def real_parser():
    """spaCy's small English pipeline: installed, or in the folder that SPACY_ENGLISH names."""
    if not (os.environ.get("SPACY_ENGLISH") or find_spec("en_core_web_sm")):
        pytest.skip("needs `python -m spacy download en_core_web_sm`")
    return os.environ.get("SPACY_ENGLISH", "en_core_web_sm")
