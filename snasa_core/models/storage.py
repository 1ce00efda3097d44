"""A model as a folder of JSON and arrays. Nothing is pickled. Only EXAMPLES holds any text."""

import json
from collections.abc import Callable
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import IO
from zipfile import BadZipFile

import numpy as np

from snasa_core.base.errors import SnasaError, check_format
from snasa_core.models.about import About
from snasa_core.models.model import Model, strings
from snasa_core.models.protocol import classifier_of
from snasa_core.models.state import State
from snasa_core.settings.kinds import KINDS
from snasa_core.stats.calibration import Calibration
from snasa_core.text import cleaning
from snasa_core.text.cleaning import Cleaner
from snasa_core.text.index import Index
from snasa_core.text.scope import Scope
from snasa_core.text.spelling import Spelling

FORMAT = 2
# In writing order: the last marks a folder as whole.
FILES = _ARRAYS, _VALUES, SUMMARY = "arrays.npz", "values.json", "model.json"
EXAMPLES = "examples.parquet"  # optional

# Made-up texts that pass through every library of the text path. A model keeps what it made of
# them, so that an upgrade cannot change its predictions unnoticed.
PROBES = [
    "RT @someone: I can't wait, sooo happy :) #GreatDay https://example.com/a",
    "yeh film bilkul achhi nhi thi ðŸ˜¡ &amp; gaane bhi bekaar",
    "ज़िन्दगी में हँसी का दु:ख नहीं, अच्छा:) 👍🏽",
    "ఈ సినిమా అస్సలు బాగా లేదు 👨‍👩‍👧",
    "¡Qué día tan bonito! ❤️",
]


def model_files(model: Model) -> dict[str, bytes]:
    scope = State({"threshold": model.scope.threshold}, {"keys": model.scope.known.keys})
    state = State.of(classifier=model.classifier.save(), scope=scope)
    arrays = BytesIO()
    np.savez(arrays, allow_pickle=False, **state.arrays)
    summary = {
        "format": FORMAT,
        "kind": model.kind,
        "classes": list(model.classes_),
        "temperature": model.calibration.temperature,
        "offsets": model.calibration.offsets.tolist(),
        "about": model.about.model_dump(),
        "cleaner": model.cleaner.settings(),
        "probes": {"texts": PROBES, **_probe(model, PROBES)},
    }
    contents = [
        json.dumps(state.values, ensure_ascii=False),
        json.dumps(summary, ensure_ascii=False, indent=1),
    ]
    return dict(zip(FILES, [arrays.getvalue(), *(text.encode() for text in contents)], strict=True))


def load_model(folder: Path) -> Model:
    if not (folder / SUMMARY).is_file():
        raise SnasaError(f"{folder} is not a model folder. Make one with `snasa export NAME DIR`.")
    model, examples = (
        model_of(lambda name: (folder / name).open("rb"), str(folder)),
        folder / EXAMPLES,
    )
    return replace(model, examples=examples.read_bytes()) if examples.is_file() else model


def model_of(opened: Callable[[str], IO[bytes]], folder: str) -> Model:
    try:
        with opened(SUMMARY) as file:
            summary = json.load(file)
        check_format(folder, summary["format"], FORMAT)
        if summary["format"] == 1:
            summary["offsets"] = [0.0] * len(summary["classes"])
        check_format(f"The cleaner of {folder}", summary["cleaner"]["version"], cleaning.VERSION)
        if summary["kind"] not in KINDS:
            raise SnasaError(f"{folder} is of kind {summary['kind']!r}. Upgrade snasa to open it.")
        with opened(_VALUES) as values, opened(_ARRAYS) as file, np.load(file) as arrays:
            state = State(json.load(values), dict(arrays))
        scope = state.part("scope")
        offsets = np.array(summary["offsets"], float)
        model = Model(
            summary["kind"],
            np.array(summary["classes"], object),
            Cleaner(Spelling(**summary["cleaner"]["spelling"]), summary["cleaner"]["stop_words"]),
            classifier_of(summary["kind"]).load(state.part("classifier")),
            Calibration(summary["temperature"], offsets),
            Scope(Index(scope.arrays["keys"]), scope.values["threshold"]),
            About.model_validate(summary["about"]),
        )
        then, now = summary["probes"], _probe(model, summary["probes"]["texts"])
    except (OSError, ValueError, LookupError, EOFError, RuntimeError, BadZipFile) as error:
        raise SnasaError(
            f"{folder} is damaged ({error!r}). Delete it; then `snasa run` or `snasa export`."
        ) from error
    # The tolerance lets one reference of a vote fall on the other side of its threshold.
    close = np.allclose(then["probabilities"], now["probabilities"], atol=0.02)
    if then["tokens"] != now["tokens"] or not close:
        raise SnasaError(
            f"{folder} no longer treats its probe texts as it did when it was trained, so its "
            "predictions cannot be trusted. Its files or a library have changed. Train again with "
            f"`snasa run`, or install what it was trained with: {model.about.libraries}."
        )
    return model


def _probe(model: Model, texts: list[str]) -> dict[str, list]:
    words = model.cleaner(strings(texts))
    probabilities = model.classifier.predict_proba(words)
    return {"tokens": words.join().to_pylist(), "probabilities": probabilities.tolist()}
