"""The SS-LSTM paper's stricter cleaning. Its steps are unpublished: this is a reconstruction."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.text.tokens import MARKERS
from snasa_core.text.words import Words

_HINDI = (
    "aap aur bhi ek hai hain ham hi ho hota hum is ka kar karo ke ki ko koi kuch kya main me mein "
    "ne par raha rahe rahi sab se tha the thi to toh tu tum us vo wo woh ya ye yeh"
)


def stop_words() -> list[str]:
    """scikit-learn's English ones, and model-written ones for romanized Hindi."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    return sorted({*ENGLISH_STOP_WORDS, *_HINDI.split()})


def stripped(words: Words, stop: list[str]) -> Words:
    """Remove markers, single punctuation marks, numbers, Devanagari words and stop words."""
    gone = pc.or_(
        pc.is_in(words.table, pa.array([*stop, *MARKERS])),
        pc.match_substring_regex(words.table, r"^([\pP[:punct:]]|\pN[\pP\pN]*)$|\p{Devanagari}"),
    )
    kept = words.texts.filter(~gone.to_numpy(zero_copy_only=False)[words.texts.values])
    # Taking every text drops the removed words from the table too.
    return Words(words.table, kept).take(np.arange(len(words)))
