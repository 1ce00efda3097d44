"""The three 64-bit keys of a row. Stored splits depend on them, so these rules are frozen.

`text_key` is shared by rows with the same text, and `near_key` by texts that open with the same
words. `row_key` names one post: its id together with its text.
"""

from hashlib import blake2b

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.text.marks import with_sorted_marks
from snasa_core.text.repair import repair

OPENING_WORDS = 8

# This matches retweet prefixes, mentions and links, also where a shared task has spaced them out.
_NOISE = (
    r"^\s*rt\s+@ ?\w+(?: _+ \w+)* ?:\s|^\s*rt\s|\B@ ?\w+(?: _+ \w+)*"
    r"|https?://[!-~]*|https? // t(?: \.)? co / \w+"
)
_INVISIBLE = r"[\p{Cf}\x{fe0e}\x{fe0f}]"


def text_keys(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The text key and the near-duplicate key.

    The text key ignores encoding damage, case, spacing, links, mentions and retweet prefixes. The
    near-duplicate key also ignores punctuation, emoji and all after the opening words, so that a
    truncated retweet shares it with its original.
    """
    plain = _without_noise(texts)
    # Each match of a pattern is costly, so the plain spaces go first.
    whole = pc.replace_substring_regex(pc.replace_substring(plain, " ", ""), r"[\s\pZ]+", "")
    words = pc.split_pattern(_words_of(plain), " ")
    opening = pc.binary_join(pc.list_slice(words, 0, OPENING_WORDS), " ")
    has_no_words = pc.equal(opening, "")
    return digest(whole), digest(pc.if_else(has_no_words, whole, opening))


def plain_words(texts: pa.Array) -> pa.Array:
    """The words that the near-duplicate key reads, with a space between each two."""
    return _words_of(_without_noise(texts))


def _without_noise(texts: pa.Array) -> pa.Array:
    plain = pc.utf8_lower(pc.utf8_normalize(with_sorted_marks(repair(texts)), "NFKD"))
    plain = pc.replace_substring_regex(plain, _INVISIBLE, "")
    return pc.replace_substring_regex(plain, _NOISE, " ")


def _words_of(plain: pa.Array) -> pa.Array:
    return pc.utf8_trim(pc.replace_substring_regex(plain, r"[^\pL\pM\pN]+", " "), " ")


def row_keys(ids: pa.Array, text_key: np.ndarray) -> np.ndarray:
    """A post is its id and its text: files that each number their rows from 1 do not collide."""
    return digest(ids) ^ text_key


def digest(strings: pa.Array) -> np.ndarray:
    """A 64-bit hash of each string."""
    hashes = (blake2b(b, digest_size=8).digest() for b in strings.cast(pa.binary()).to_pylist())
    return np.frombuffer(b"".join(hashes), "<i8")
