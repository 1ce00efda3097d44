"""Generated texts and transformers with random weights, for what must run with no network."""

from pathlib import Path

import numpy as np
import pandas as pd
import tokenizers
import torch
import transformers

CLASSES = ["negative", "neutral", "positive"]
_SYLLABLES = [consonant + vowel for consonant in "bcdghjklmnprstvy" for vowel in "aeiou"]
_CUES_AMONG = 10  # one word of the vocabulary in so many is a cue for each class


def texts(count: int, words: int, vocabulary: int, cued: float) -> pd.DataFrame:
    """Rows of `text` and `label`, with Zipf's word frequencies.

    A text has between half and one and a half times `words`. The share `cued` of them is drawn
    from the cues of its class, and the others from the whole vocabulary.
    """
    rng = np.random.default_rng(0)
    known = np.array(["".join(rng.choice(_SYLLABLES, 2 + i % 3)) for i in range(vocabulary)])
    labels = np.arange(count) % len(CLASSES)
    lengths = rng.integers(words // 2, words * 3 // 2 + 1, count)

    def zipf(size: int) -> np.ndarray:
        return (size ** rng.random(lengths.sum())).astype(int)

    cues = zipf(vocabulary // _CUES_AMONG) * _CUES_AMONG + np.repeat(labels, lengths)
    drawn = known[np.where(rng.random(lengths.sum()) < cued, cues, zipf(vocabulary))]
    joined = [" ".join(text) for text in np.split(drawn, np.cumsum(lengths)[:-1])]
    return pd.DataFrame({"text": joined, "label": np.array(CLASSES)[labels]})


def save_transformer(folder: Path, sample: pd.Series, config: transformers.PretrainedConfig) -> str:
    """A Hugging Face folder, whose tokenizer is learned from the sample."""
    tokenizer = tokenizers.BertWordPieceTokenizer()
    tokenizer.train_from_iterator(sample, config.vocab_size, show_progress=False)
    wrapped = transformers.TokenizersBackend(
        tokenizer_object=tokenizer._tokenizer, pad_token="[PAD]"
    )
    wrapped.save_pretrained(folder)
    torch.manual_seed(0)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    return str(folder)
