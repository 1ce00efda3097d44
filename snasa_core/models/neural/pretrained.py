"""Loading a transformer from the Hugging Face Hub or a folder, and refusing an incomplete one."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import regex
import torch

from snasa_core.base.errors import SnasaError, require_extra

# By default, transformers fetches CUDA kernels from the Hub, runs them, and leaves them in a model.
NO_HUB_CODE = {"trust_remote_code": False, "use_kernels": False}
FEWEST_TOKENS = 20  # Without its files, a tokenizer is built from its special tokens alone.
_UNUSED_WEIGHTS = ("pooler.",)
_SCRIPT_MARK = r"(?!\p{Inherited})\p{Mn}"  # It matches a vowel sign or virama, but no accent.


def load_pretrained(name: str) -> tuple[Any, Any]:
    """The model, and its tokenizer as the `tokenizers` library has it."""
    revision = revision_of(name)
    with quiet_transformers() as transformers, _explained(name):
        tokenizer = _tokenizer(transformers, name, revision)
        model, report = transformers.AutoModel.from_pretrained(
            name,
            revision=revision,
            dtype=torch.float32,
            output_loading_info=True,
            ignore_mismatched_sizes=True,  # They are reported, and refused below.
            **NO_HUB_CODE,
        )
    if model.config.is_encoder_decoder or not hasattr(tokenizer, "backend_tokenizer"):
        raise SnasaError(f"{name} is not a text encoder like BERT or XLM-R. Choose another.")
    _check_weights(name, report)
    _check_tokenizer(name, tokenizer, model)
    return model, tokenizer.backend_tokenizer


@cache
def revision_of(name: str) -> str | None:
    """The commit of a Hub model that this process loads. A folder has none."""
    with quiet_transformers() as transformers, _explained(name):
        hub = transformers.utils.hub
        config = hub.cached_file(name, "config.json")
    return None if Path(name).is_dir() else hub.extract_commit_hash(config, None)


def _tokenizer(transformers: Any, name: str, revision: str | None) -> Any:
    options = {"revision": revision, "trust_remote_code": False}
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
    # ALBERT's strips accents by default, and with them the vowel signs that IndicBERT learned.
    strips_marks = not getattr(tokenizer, "keep_accents", True)
    if strips_marks and regex.search(_SCRIPT_MARK, " ".join(tokenizer.get_vocab())):
        return transformers.AutoTokenizer.from_pretrained(name, keep_accents=True, **options)
    return tokenizer


def _check_weights(name: str, report: dict[str, Any]) -> None:
    unloaded = [*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])]
    needed = sorted(key for key in unloaded if not key.startswith(_UNUSED_WEIGHTS))
    if needed:
        raise SnasaError(
            f"The encoder {name} lacks {len(needed)} of the weights that its config.json names, "
            f"such as {needed[0]}, so it would compute with random numbers. Download or save it "
            "again, or choose another."
        )


def _check_tokenizer(name: str, tokenizer: Any, model: Any) -> None:
    added = tokenizer.get_added_vocab()
    ids = [number for token, number in tokenizer.get_vocab().items() if token not in added]
    if len(ids) < FEWEST_TOKENS:
        raise SnasaError(
            f"The encoder {name} has no tokenizer, so every word would be unknown to it. Put its "
            "tokenizer.json, vocab.txt or SentencePiece file beside its config.json."
        )
    known = model.get_input_embeddings().num_embeddings
    if max(ids) >= known:
        raise SnasaError(
            f"The tokenizer of {name} has {max(ids) + 1:,} tokens, but its model knows {known:,}. "
            "Give it the tokenizer that it was trained with."
        )


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Each reader of weights and tokenizers has errors of its own.
        cause = str(error).strip().partition("\n")[0]
        # transformers tries tiktoken's format when SentencePiece has failed, and blames that.
        if "tiktoken" in cause:
            cause = "Its SentencePiece file is damaged, or the `encoder` extra is out of date."
        raise SnasaError(
            f"The encoder {name} cannot be loaded. Give the name of a Hugging Face model, with a "
            f"connection to the hub, or a folder that holds one. ({cause})"
        ) from error


@contextmanager
def quiet_transformers() -> Iterator[Any]:
    """The library, without its reports on weights that an encoder does not need."""
    require_extra("transformers", "encoder")
    import transformers

    logging = transformers.utils.logging
    level = logging.get_verbosity()
    hook = logging.set_tqdm_hook(_no_bar)
    logging.set_verbosity_error()
    try:
        yield transformers
    finally:
        logging.set_verbosity(level)
        logging.set_tqdm_hook(hook)


def _no_bar(factory: Any, arguments: tuple, options: dict) -> Any:
    return factory(*arguments, **(options | {"disable": True}))
