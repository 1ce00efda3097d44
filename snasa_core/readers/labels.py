"""The names of classes, and the ways in which files spell labels.

A label is what a file says, such as `POS`, `1` or `4 stars`. Labels are compared by their key,
which `fold` gives.
"""

import re
import unicodedata
from collections.abc import Iterable

from snasa_core.readers.limits import LABEL_CHARS_READ
from snasa_core.readers.options import ReadOptions

SENTIMENTS = ("very_negative", "negative", "neutral", "positive", "very_positive")
THREE_CLASSES = ["negative", "neutral", "positive"]
DROP = "drop"
NUMBER = re.compile(r"[+-]?\d{1,9}([.,]\d{1,20})?(e[+-]\d\d)?")

# These stand for a sentiment everywhere, also in the user's options.
_SPELLINGS = {
    "very_negative": "very_neg strongly_negative extremely_negative n+ muy_negativo muy_negativa",
    "negative": "neg n -ve negativo negativa nakaratmak नकारात्मक ప్రతికూల ప్రతికూలం",
    "neutral": "neu neut ntl neutro neutra tatasth तटस्थ తటస్థ తటస్థం",
    "positive": "pos p +ve positivo positiva sakaratmak सकारात्मक సానుకూల సానుకూలం",
    "very_positive": "very_pos strongly_positive extremely_positive p+ muy_positivo muy_positiva",
}
# These do so only in files. A corpus that lists one among its classes keeps it as it is written.
# Each entry is a language's words for negative, neutral and positive. They are model-written.
_TRANSLATIONS = [
    "negatif netral positif", "négatif neutre positif", "negativ neutral positiv",
    "negatief neutraal positief", "negativo neutrale positivo", "negatywny neutralny pozytywny",
    "olumsuz nötr olumlu", "negatif tarafsız pozitif", "negativ neutru pozitiv",
    "tiêu_cực trung_lập tích_cực", "tiêu_cực trung_tính tích_cực",
    "негативный нейтральный позитивный", "отрицательный нейтральный положительный",
    "негативний нейтральний позитивний", "αρνητικό ουδέτερο θετικό", "שלילי ניטרלי חיובי",
    "سلبي محايد إيجابي", "سلبي حيادي ايجابي", "منفی خنثی مثبت", "নেতিবাচক নিরপেক্ষ ইতিবাচক",
    "નકારાત્મક તટસ્થ સકારાત્મક", "ਨਕਾਰਾਤਮਕ ਨਿਰਪੱਖ ਸਕਾਰਾਤਮਕ", "எதிர்மறை நடுநிலை நேர்மறை",
    "ನಕಾರಾತ್ಮಕ ತಟಸ್ಥ ಸಕಾರಾತ್ಮಕ", "เชิงลบ เป็นกลาง เชิงบวก", "负面 中性 正面", "消极 中立 积极",
    "負面 中性 正面", "ネガティブ ニュートラル ポジティブ", "부정 중립 긍정",
]  # fmt: skip
SPELLINGS = {word: name for name, words in _SPELLINGS.items() for word in [name, *words.split()]}
_WORDS = SPELLINGS | {
    word: name
    for words in _TRANSLATIONS
    for word, name in zip(words.split(), THREE_CLASSES, strict=True)
}
_MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "-", "?", "unlabelled", "unlabeled"}
_LIST_OF_ONE = re.compile(r"""\[\s*+(["']?)([^"',]*)\1\s*+\]""")


def ordered(labels: Iterable[str]) -> list[str]:
    """The distinct classes: sentiments from worst to best, then the others alphabetically."""
    rank = {name: position for position, name in enumerate(SENTIMENTS)}
    return sorted(set(labels), key=lambda name: (rank.get(name, len(rank)), name.casefold(), name))


def fold(value: str) -> str:
    """One spelling for a label, whatever its case and spacing. 1, +1 and 1.0 are one number."""
    value = bare(unicodedata.normalize("NFKC", value[:LABEL_CHARS_READ]))
    value = value.replace("−", "-").strip("\"'").lower()
    value = value.removeprefix("__label__").removesuffix(".")
    if NUMBER.fullmatch(value):
        number = float(value.replace(",", "."))
        return "0" if number == 0 else f"{number:.9g}"  # Otherwise -0 would keep its sign.
    return re.sub(r"(?<=\w)(\s+|-)(?=\w)", "_", value)


def bare(value: str) -> str:
    """A label without the list that annotation tools put around it."""
    match = _LIST_OF_ONE.fullmatch(value.strip())
    return (match[2] if match else value).strip()


def sentiment_of(value: str) -> str | None:
    """The sentiment that a word stands for, if it stands for one."""
    return _WORDS.get(fold(value))


def is_sentiment(value: str) -> bool:
    return fold(value) in _WORDS


def is_missing(value: str) -> bool:
    return fold(value) in _MISSING


def is_code(value: str) -> bool:
    """Whether a value is a whole number small enough to stand for a class."""
    key = fold(value)
    return NUMBER.fullmatch(key) is not None and float(key) in range(-2, 6)


def is_yes_or_no(value: str) -> bool:
    return fold(value) in ("true", "false", "yes", "no")


def mentioned_labels(options: ReadOptions) -> set[str]:
    """The keys of the labels that the user's label map and list of classes mention."""
    return {fold(label) for label in [*options.label_map, *options.classes]}
