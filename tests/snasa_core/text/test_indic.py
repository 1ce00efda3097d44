"""Stored models expect the tokens that indic-nlp-library's normalizers gave."""

import random
from itertools import product

import pytest
from indicnlp.normalize.indic_normalize import IndicNormalizerFactory

from snasa_core.text import indic

LANGUAGES = ["hi", "bn", "pa", "gu", "or", "ta", "te", "kn", "ml"]
OTHERS = list("\ufeff\ufffe\u2060\xad\u200b\xa0\u200c\u200d„“”–—´‘‚’'…|: a")


@pytest.mark.parametrize(("block", "language"), list(enumerate(LANGUAGES)))
def test_each_script_is_normalized_as_that_library_does(block, language):
    letters = [chr(0x900 + 128 * block + offset) for offset in range(128)]
    virama = letters[0x4D]
    characters = letters + OTHERS
    words = [
        f"{left}{between}{right}"
        for left, between, right in product(characters, ["", virama], characters)
    ]
    normalizer = indic.Normalizer.of(indic.SCRIPTS[block])
    # One rule's output can be another's input, so what they match is also put side by side.
    pieces = [typed for typed, _ in normalizer.first + normalizer.last]
    pieces += [*"".join(pieces), ":", *(one + virama for one in letters[0x19:0x2F])]
    pieces += letters[0x15:0x2F]
    rng = random.Random(0)
    words += ["".join(rng.choices(pieces, k=6)) for _ in range(20_000)]

    theirs = IndicNormalizerFactory().get_normalizer(
        language, remove_nuktas=True, nasals_mode="to_anusvaara_strict", do_normalize_chandras=True
    )
    text = "\n".join(words)
    pairs = zip(normalizer(text).split("\n"), theirs.normalize(text).split("\n"), strict=True)
    assert [(ours, expected) for ours, expected in pairs if ours != expected] == []
