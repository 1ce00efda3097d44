"""From texts to the token ids that a pretrained transformer reads."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.text import unspaced
from snasa_core.text.prose import as_prose
from snasa_core.text.ragged import Ragged
from snasa_core.text.tokens import MARKERS
from snasa_core.text.words import Words


def prose_of(texts: Words, as_written: bool, joins_unspaced: bool) -> pa.Array:
    """The texts as they were written or else, as older models read them, their cleaned words."""
    if as_written and texts.written is not None:
        return as_prose(pa.chunked_array(texts.written).cast(pa.string()).combine_chunks())
    without_markers = texts.map(lambda word: "" if word in MARKERS else word).join()
    prose = pc.replace_substring_regex(without_markers, r" ([.,!?।])", r"\1")
    return unspaced.joined(prose) if joins_unspaced else prose


def token_ids(tokenizer: Any, prose: pa.Array, longest: int) -> Ragged:
    """Each text's token ids. A long one keeps its start and its end."""
    half = longest // 2
    id_lists = []
    for encoding in tokenizer.encode_batch_fast(prose.to_pylist()):
        ids = encoding.ids
        if len(ids) > longest:
            ids = ids[:half] + ids[-half:]
        # A mean over no tokens is not a number, so an empty text gets one.
        id_lists.append(ids or [0])
    lists = pa.array(id_lists, pa.list_(pa.int32()))
    return Ragged(lists.values.to_numpy(), lists.offsets.to_numpy())
