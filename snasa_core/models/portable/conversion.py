"""Giving a model's encoders their graphs, so that it scores on a CPU without PyTorch."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from snasa_core.base.errors import require_extra
from snasa_core.models.blend import Blend
from snasa_core.models.model import Model, strings
from snasa_core.models.portable.encoder import Encoder
from snasa_core.models.state import State
from snasa_core.models.storage import PROBES
from snasa_core.text.words import Words

# A graph is kept only if each checked text's embedding is this close to PyTorch's, as a cosine.
LEAST_AGREEMENT = 0.98
_CHECKED = [*PROBES, "ok", " ".join(PROBES * 4)]
log = logging.getLogger(__name__)


def made_portable(model: Model) -> Model:
    """A model with no encoder, or whose encoders have their graphs, is left as it is."""

    def converted(kind: str, scorer: Any) -> Any:
        if isinstance(scorer, Blend):
            members = {name: converted(name, one) for name, one in scorer.members.items()}
            return replace(scorer, members=members)
        if kind == "encoder" and not isinstance(scorer, Encoder):
            return _with_graph(scorer, model.cleaner(strings(_CHECKED)))
        return scorer

    prior = model.prior
    if prior:
        members = [replace(one, scorer=converted(one.kind, one.scorer)) for one in prior.members]
        prior = replace(prior, members=members)
    return replace(model, classifier=converted(model.kind, model.classifier), prior=prior)


def _with_graph(defined: Any, texts: Words) -> Any:
    """The quickest form that agrees with the PyTorch classifier, or else that classifier itself."""
    state = defined.save()
    parts = {name: state.part(name) for name in state.values}
    expected = defined.embed(texts)
    problem = "The one that was exported gives other answers."
    try:
        for module in ("onnxruntime", "onnxscript"):
            require_extra(module, "encoder")
        from snasa_core.models.portable.tracing import encoder_graph

        for in_integers in (True, False):
            graph = encoder_graph(defined.network, in_integers)
            portable = Encoder(State.of(**parts, graph=graph))
            if _cosines(portable.embed(texts), expected).min() >= LEAST_AGREEMENT:
                return portable
    except Exception as error:  # A transformer can have any code, and a training must not be lost.
        problem = str(error).strip().partition("\n")[0]
    log.warning("This encoder will need PyTorch to score, since it has no ONNX graph. %s", problem)
    return defined


def _cosines(found: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """It goes by their distance, so that two vectors of zeros agree."""
    return 1 - np.square(found - expected).sum(axis=1) / 2
