"""Apply the model options of `snasa add` to a model's table in `snasa.toml`."""

from typing import Any

from pydantic import ValidationError

from snasa_core.project import section
from snasa_core.settings.model import ModelSettings


def change_model(model: Any, options: dict[str, Any]) -> None:
    """Apply the command's options to a model's table. Helpers are added to those that it has."""
    changes = dict(options)
    encoder = changes.pop("encoder", None)
    vectors = changes.pop("vectors", None)
    helpers = dict.fromkeys([*model.get("helpers", []), *changes.get("helpers", [])])
    if helpers:
        changes["helpers"] = list(helpers)
    if "kind" in changes and changes["kind"] != model.get("kind"):
        # These belong to the old kind.
        model.pop("representation", None)
        model.pop("grid", None)
    model.update(changes)
    _drop_unusable(model)
    if encoder:
        section(model, "encoder")["model"] = encoder
    if vectors:
        section(model, "vectors")["file"] = vectors


def _drop_unusable(model: Any) -> None:
    """Remove an encoder or a file of vectors that the model no longer reads."""
    chosen = {key: model[key] for key in ("kind", "representation") if key in model}
    try:
        settings = ModelSettings(**chosen)
    except ValidationError:
        return  # The mistake is reported when all the settings are validated.
    if not settings.takes_encoder:
        model.pop("encoder", None)
    if not settings.vector_method:
        model.pop("vectors", None)
