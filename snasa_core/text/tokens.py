"""Turn one whitespace-free chunk of text into tokens. The same for every language."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from typing import Any

import regex

URL, USER, RETWEET, HASHTAG, STRETCHED = "<url>", "<user>", "<rt>", "<tag>", "<long>"

_EMOJI_STYLE = regex.compile(r"[\p{Variation_Selector}\p{Emoji_Modifier}\u20e3]")
_PICTURE = regex.compile(
    r"(\p{Extended_Pictographic}(?:\u200d\p{Extended_Pictographic})*|\p{Regional_Indicator}{2})"
)
_INVISIBLE = regex.compile(r"\p{Cf}")
_LETTER = r"[\p{L}\p{M}\p{N}]"
_INDIC = r"[\u0900-\u0d7f]"
_EMOTICON = (
    rf"[:;=]'?-?(?:\)+|\(+|(?:D+|[Pp]+|[/|*](?!/))(?!{_LETTER}))"
    rf"|</?3+(?!{_LETTER}|[.,]\d)|\^_*\^|-_+-|(?:T_+T|[xX]D+)(?!{_LETTER})"
)
_IS_EMOTICON = regex.compile(_EMOTICON, regex.IGNORECASE).fullmatch
_TOKEN = regex.compile(
    rf"(?P<marker>{URL}|{USER}|{RETWEET})"
    rf"|(?P<emoticon>{_EMOTICON})"
    rf"|#(?P<hashtag>\p{{L}}(?:{_LETTER}|_)*)"
    # A colon between Indic letters is a visarga typed on a Latin keyboard.
    rf"|(?P<word>{_LETTER}+(?:(?:'(?=\p{{L}})|(?<={_INDIC}):(?={_INDIC})){_LETTER}+)*)"
    r"|(?P<sign>[^\s\p{C}])(?P=sign)*"
)
_HASHTAG_BREAK = regex.compile(r"_+|(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll})")
_ANY_RUN = re.compile(r"(..?)\1\1").search
_FINAL_RUN = regex.compile(r"([\p{L}\p{M}])\1{2,}$")
_INNER_RUN = regex.compile(r"([\p{L}\p{M}]{1,2}?)\1{2,}")
_PLAIN = str.maketrans("‘’`´“”–—\u200b", "''''\"\"-- ")
# indic-nlp-library has one normalizer per script, named by a language, in Unicode block order.
_INDIC_BLOCKS = ("hi", "bn", "pa", "gu", "or", "ta", "te", "kn", "ml")


def tokenize(chunk: str) -> Iterator[str]:
    if chunk.isascii() and chunk.isalnum() and chunk[0] not in "xX":  # most are one plain word
        yield from _word(chunk)
        return
    # Emoji are cut out first: NFKC rewrites some, and the Indic normalizers drop their joiners.
    for i, part in enumerate(_PICTURE.split(_EMOJI_STYLE.sub("", chunk))):
        if i % 2:
            yield part
        elif part:
            part = _INVISIBLE.sub("", part.translate(_PLAIN))
            for match in _TOKEN.finditer(unicodedata.normalize("NFKC", part)):
                yield from _tokens_of(match)


def is_emoticon(token: str) -> bool:
    return _IS_EMOTICON(token) is not None


def _tokens_of(match: regex.Match[str]) -> Iterator[str]:
    text = match[0]
    if match["word"]:
        yield from _word(text)
    elif match["hashtag"]:
        yield HASHTAG
        for word in filter(None, _HASHTAG_BREAK.split(match["hashtag"])):
            yield from _word(word)
    elif match["marker"]:
        yield text
    elif text.startswith(".."):
        yield "..."
    else:
        if match["emoticon"] and text[0] in ":;=":
            text = text.replace("-", "")
        short = text.rstrip(text[-1]) + text[-1]
        yield short.lower()
        if short != text:
            yield STRETCHED


def _word(word: str) -> Iterator[str]:
    word = word.lower()
    if not word.isascii():
        for block in sorted({(ord(c) - 0x900) // 0x80 for c in word if "\u0900" <= c <= "\u0d7f"}):
            word = _indic_normalizer(_INDIC_BLOCKS[block]).normalize(word)
    short = word
    if _ANY_RUN(word):  # sooo: so, goooood: good
        short = _INNER_RUN.sub(r"\1\1", _FINAL_RUN.sub(r"\1", word))
    yield from short.split()
    if short != word:
        yield STRETCHED


@cache
def _indic_normalizer(language: str) -> Any:
    from indicnlp.normalize.indic_normalize import IndicNormalizerFactory

    # Writers use the nukta, the chandrabindu and half nasals as they please; fold all three.
    return IndicNormalizerFactory().get_normalizer(
        language, remove_nuktas=True, nasals_mode="to_anusvaara_strict", do_normalize_chandras=True
    )
