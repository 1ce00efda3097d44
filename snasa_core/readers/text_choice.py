"""Which columns could hold a table's texts."""

import re

from snasa_core.readers.cells import (
    LETTER,
    NUMBER,
    Column,
    are_few_words,
    holding_mostly,
    is_label,
    is_nested,
    is_phrase,
    is_unspaced,
    is_value,
    mostly,
    present,
    word_count,
)
from snasa_core.readers.columns import GROUPS, Request, key, named_like
from snasa_core.readers.labels import is_yes_or_no
from snasa_core.readers.records import Sample

# This matches 1.2K, $5 and 12 comments.
_COUNT = re.compile(r"\W?\d[\d.,]*+ ?\w*+\W?")
# Names of products, people and places have no more words than this, on average.
_WORDS_OF_A_NAME = 4


def texts_by_name(free: Sample, request: Request) -> list[str]:
    """The columns with the best names for texts, of those whose cells bear their names out."""
    for names in named_like("text", free, request):
        if borne_out := [name for name in names if _may_be_texts(name, free)]:
            return borne_out
    return []


def _may_be_texts(name: str, free: Sample) -> bool:
    """`comments` may be a count, `feedback` a flag, and `content` a kind such as photo."""
    cells = free[name]
    is_plainly_named = key(name) in GROUPS["text"][0] | GROUPS["text"][1]
    if is_plainly_named:
        are_no_words = mostly(is_value, cells)
    elif mostly(lambda cell: NUMBER.fullmatch(cell) or is_yes_or_no(cell), cells):
        return False
    else:
        are_no_words = mostly(
            lambda cell: is_value(cell) or is_nested(cell) or _COUNT.fullmatch(cell), cells
        )
    if are_no_words:
        return not any(map(_are_sentences, free.values()))
    if not is_plainly_named and (are_few_words(cells) or mostly(is_label, cells)):
        # Short reviews repeat too, so they give way only to real sentences, and not to long names.
        return not any(_are_sentences(one) and not _are_names(one) for one in free.values())
    return True


def texts_by_content(free: Sample, headerless: bool) -> list[str]:
    phrased = holding_mostly(is_phrase, free)
    # Without spaces, a short text looks like one word. Unlike a name, it seldom comes twice.
    unspaced = [name for name in holding_mostly(is_unspaced, free) if _seldom_repeat(free[name])]
    if unspaced:
        phrased = unspaced + [
            name
            for name in phrased
            if name not in unspaced and _seldom_repeat(free[name]) and not _are_names(free[name])
        ]
    sentences = [name for name in phrased if _are_sentences(free[name])]
    words = {name: sum(map(word_count, set(present(free[name])))) for name in phrased}
    # Names of products and people are phrases too, but they have far fewer words than the texts.
    if len(sentences) == 1 and 2 * sorted([0, *words.values()])[-2] <= words[sentences[0]]:
        return sentences
    # Under a header, a column of single words is more likely names or places than texts.
    if phrased or not headerless:
        return sorted(phrased, key=words.__getitem__, reverse=True)
    worded = holding_mostly(lambda cell: LETTER.search(cell) and not is_value(cell), free)
    worded = worded or holding_mostly(LETTER.search, free)
    if worded or len(free) != 1:
        return worded
    return [name for name in free if not mostly(NUMBER.fullmatch, free[name])]


def _are_sentences(cells: Column) -> bool:
    """Whether the cells are phrases that are longer than names, and that seldom repeat."""
    values = present(cells)
    are_long = sum(map(word_count, values)) > _WORDS_OF_A_NAME * len(values)
    return are_long and _seldom_repeat(cells) and mostly(is_phrase, values)


def _are_names(cells: Column) -> bool:
    """Whether the cells are written as names of products are: with a capital in most words."""

    def is_name(cell: str) -> bool:
        words = cell.split()
        marked = [word for word in words if any(one.isupper() or one.isdigit() for one in word)]
        return not cell.isupper() and 3 * len(marked) > 2 * len(words)

    return mostly(is_name, cells)


def _seldom_repeat(cells: Column) -> bool:
    values = present(cells)
    return 2 * len(set(values)) > len(values)
