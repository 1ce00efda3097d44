"""Saving a model as a folder of JSON and arrays, and loading it. Nothing is pickled.

Only the optional file of examples holds any training text. Loading scores a few probe texts again,
and refuses a model that no longer treats them as it did when it was saved.
"""

import hashlib
import json
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile

import numpy as np

from snasa_core.base.errors import SnasaError, check_format
from snasa_core.models.about import About
from snasa_core.models.model import Model, strings
from snasa_core.models.prior import READY, Prior, Scorer
from snasa_core.models.protocol import classifier_of
from snasa_core.models.ready.member import ReadyMember
from snasa_core.models.state import SHARED, State
from snasa_core.settings.kinds import KINDS
from snasa_core.stats.calibration import Calibration
from snasa_core.text import cleaning
from snasa_core.text.cleaning import Cleaner
from snasa_core.text.index import Index
from snasa_core.text.profile import Profile
from snasa_core.text.scope import Scope
from snasa_core.text.spelling import Spelling

type Opener = Callable[[str], AbstractContextManager[IO[bytes]]]

FORMAT = 2
_ARRAYS = "arrays.npz"
_VALUES = "values.json"
SUMMARY = "model.json"
# The files are written in this order, so a folder that has the summary is whole.
FILES = (_ARRAYS, _VALUES, SUMMARY)
EXAMPLES = "examples.parquet"
SHARED_FOLDER = "pretrained"  # of a lake
_UNREADABLE = (OSError, ValueError, TypeError, LookupError, EOFError, RuntimeError, BadZipFile)

# Made-up texts that pass through every library of the text path. A model keeps what it made of
# them, so that an upgrade cannot change its predictions unnoticed.
PROBES = [
    "RT @someone: I can't wait, sooo happy :) #GreatDay https://example.com/a",
    "yeh film bilkul achhi nhi thi ðŸ˜¡ &amp; gaane bhi bekaar",
    "ज़िन्दगी में हँसी का दु:ख नहीं, अच्छा:) 👍🏽",
    "ఈ సినిమా అస్సలు బాగా లేదు 👨‍👩‍👧",
    "¡Qué día tan bonito! ❤️",
    "味道不错 อร่อยมาก مُمْتَاز ★★",
]


def model_files(model: Model) -> dict[str, bytes]:
    """The contents of FILES, by name and in that order. They need no other file."""
    return _files(model, _state_of(model), shared={})


def version_files(model: Model) -> tuple[dict[str, bytes], dict[str, np.ndarray]]:
    """The same for a lake: FILES without the pretrained arrays, and those by their paths in it."""
    state = _state_of(model)
    shared = {
        name: f"{SHARED_FOLDER}/{hashlib.sha256(np.ascontiguousarray(array)).hexdigest()[:32]}.npz"
        for name, array in state.arrays.items()
        if f"/{SHARED}" in name
    }
    own = {name: array for name, array in state.arrays.items() if name not in shared}
    files = _files(model, State(state.values, own), shared)
    return files, {path: state.arrays[name] for name, path in shared.items()}


def shared_files_in(summary: bytes) -> list[str]:
    return sorted(set(json.loads(summary).get("shared", {}).values()))


def archive_of(arrays: Mapping[str, np.ndarray]) -> bytes:
    content = BytesIO()
    np.savez(content, allow_pickle=False, **arrays)
    return content.getvalue()


def _state_of(model: Model) -> State:
    scope = State({"threshold": model.scope.threshold}, {"keys": model.scope.known.keys})
    prior = {"prior": model.prior.save()} if model.prior else {}
    profile = {"profile": _profile_state(model.profile)} if model.profile else {}
    return State.of(classifier=model.classifier.save(), scope=scope, **prior, **profile)


def _files(model: Model, state: State, shared: dict[str, str]) -> dict[str, bytes]:
    summary = {
        "format": FORMAT,
        "kind": model.kind,
        "classes": list(model.classes_),
        "temperature": model.calibration.temperature,
        "offsets": model.calibration.offsets.tolist(),
        "about": model.about.model_dump(),
        "cleaner": model.cleaner.settings(),
        "probes": {"texts": PROBES, **_probe(model, PROBES)},
        "shared": shared,
    }
    return {
        _ARRAYS: archive_of(state.arrays),
        _VALUES: json.dumps(state.values, ensure_ascii=False).encode(),
        SUMMARY: json.dumps(summary, ensure_ascii=False, indent=1).encode(),
    }


def load_model(folder: Path, in_lake: Opener | None = None) -> Model:
    """`in_lake` opens a file by its path in the lake, where the folder is a copy of a version."""
    if not (folder / SUMMARY).is_file():
        raise SnasaError(f"{folder} is not a model folder. Make one with `snasa export NAME DIR`.")

    def opened(name: str) -> AbstractContextManager[IO[bytes]]:
        if name in FILES:
            return (folder / name).open("rb")
        if in_lake:
            return in_lake(name)
        # This is the folder models/NAME/versions/VERSION of a lake.
        shared = folder / "../../../.." / name
        if not shared.is_file():
            raise SnasaError(
                f"{folder} needs pretrained weights that its lake keeps in {SHARED_FOLDER}/. "
                "Make a folder that stands alone with `snasa export NAME DIR`."
            )
        return shared.open("rb")

    model = model_of(opened, str(folder))
    if (folder / EXAMPLES).is_file():
        return replace(model, examples=(folder / EXAMPLES).read_bytes())
    return model


def model_of(opened: Opener, folder: str) -> Model:
    """Load a model from anywhere. `opened` opens a file by name, and errors mention `folder`."""
    try:
        with opened(SUMMARY) as file:
            summary = json.load(file)
        _check_versions(summary, folder)
        with opened(_VALUES) as values, opened(_ARRAYS) as file, np.load(file) as arrays:
            state = State(json.load(values), dict(arrays))
        for name, path in summary.get("shared", {}).items():
            with opened(path) as file, np.load(file) as arrays:
                state.arrays[name] = arrays["array"]
        model = _assembled(summary, state)
        saved = summary["probes"]
        current = _probe(model, saved["texts"])
    except _UNREADABLE as error:
        raise SnasaError(
            f"{folder} is damaged ({error!r}). Restore it, or delete it and make it again with "
            "`snasa export` or `snasa run`."
        ) from error
    same_tokens = saved["tokens"] == current["tokens"]
    tolerance = max(kind.tolerance for kind in model.kinds)
    differences = np.subtract(saved["probabilities"], current["probabilities"])
    same_probabilities = np.abs(differences).max() <= tolerance
    if not (same_tokens and same_probabilities):
        raise SnasaError(
            f"{folder} no longer treats its probe texts as it did when it was trained, so its "
            "predictions cannot be trusted. Its files or a library have changed. Train again with "
            f"`snasa run`, or install what it was trained with: {model.about.libraries}."
        )
    return model


def _check_versions(summary: dict[str, Any], folder: str) -> None:
    """Refuse a model that a newer snasa wrote."""
    check_format(folder, summary["format"], FORMAT)
    check_format(f"The cleaner of {folder}", summary["cleaner"]["version"], cleaning.VERSION)
    if summary["kind"] not in KINDS:
        raise SnasaError(f"{folder} is of kind {summary['kind']!r}. Upgrade snasa to open it.")


def _assembled(summary: dict[str, Any], state: State) -> Model:
    if summary["format"] == 1:
        # That format calibrated with a temperature alone.
        offsets = np.zeros(len(summary["classes"]))
    else:
        offsets = np.array(summary["offsets"], float)
    cleaner = summary["cleaner"]
    scope = state.part("scope")
    return Model(
        kind=summary["kind"],
        classes_=np.array(summary["classes"], object),
        cleaner=Cleaner(Spelling(**cleaner["spelling"]), cleaner["stop_words"], cleaner["version"]),
        classifier=classifier_of(summary["kind"]).load(state.part("classifier")),
        calibration=Calibration(summary["temperature"], offsets),
        scope=Scope(Index(scope.arrays["keys"]), scope.values["threshold"]),
        about=About.model_validate(summary["about"]),
        prior=Prior.load(state.part("prior"), _scorer) if "prior" in state.values else None,
        profile=_profile(state.part("profile")) if "profile" in state.values else None,
    )


def _profile_state(profile: Profile) -> State:
    arrays = {"keys": profile.ngrams.keys, "counts": profile.counts, "followers": profile.followers}
    return State({"typical": profile.typical}, arrays)


def _profile(state: State) -> Profile:
    keys, counts, followers = (state.arrays[name] for name in ("keys", "counts", "followers"))
    return Profile(Index(keys), counts, followers, state.values["typical"])


def _scorer(kind: str, state: State) -> Scorer:
    return ReadyMember.load(state) if kind == READY else classifier_of(kind).load(state)


def _probe(model: Model, texts: list[str]) -> dict[str, list]:
    words = model.cleaner(strings(texts))
    probabilities = model.uncalibrated(words)
    return {"tokens": words.join().to_pylist(), "probabilities": probabilities.tolist()}
