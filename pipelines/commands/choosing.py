"""The options `--model` and `--language`, and the models that they stand for."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pipelines.commands.options import say
from snasa_core.base.errors import SnasaError, choices

if TYPE_CHECKING:
    from snasa_core.models.model import Model
    from snasa_core.models.routing import Router
    from snasa_core.project.registry import Registry

READY = "ready"


def model_option(if_repeated: str) -> Any:
    """Click would keep only the last of several, so every command is given them all."""
    return click.option(
        "--model",
        "names",
        metavar="NAME_OR_DIR",
        multiple=True,
        help=f"A model, its folder, or `ready`, which needs no labels. {if_repeated} "
        "[default: the project's only model, or `ready` if none is trained].",
    )


language_option = click.option(
    "--language",
    metavar="CODE",
    help="For the ready model: the posts' language, like te or hi-en [default: found for each].",
)


def registry_of(name: str) -> "Registry":
    from snasa_core.project import Project
    from snasa_core.project.registry import Registry

    return Registry(Project.open(), name)


def own_model(name: str | None) -> "Registry | Path | None":
    """A model of this project by that name, or else a folder. None stands for the ready model."""
    declared: Collection[str] = ()
    in_project = Path("snasa.toml").exists() and (not name or Path(name).name == name)
    if in_project:
        from snasa_core.project import Project

        declared = Project.open().config.models
    if not name:
        return _only_model(declared)
    if name in declared:
        return registry_of(name)
    if name == READY and not _is_model_folder(Path(name)):
        return None
    return registry_of(name) if in_project and not Path(name).is_dir() else Path(name)


def _only_model(declared: Collection[str]) -> "Registry | None":
    registries = [registry_of(name) for name in declared]
    if not any(registry.read().promoted for registry in registries):
        return None
    if len(registries) > 1:
        raise SnasaError(f"Name a model with --model. {choices('', [*declared, READY])}.")
    return registries[0]


def _is_model_folder(folder: Path) -> bool:
    """A folder of posts may well be called `ready`."""
    from snasa_core.models.storage import SUMMARY

    return (folder / SUMMARY).is_file()


def is_stream(found: "Registry | Path | None") -> bool:
    if found is None or isinstance(found, Path):
        return False
    return found.project.config.is_stream(found.name)


def served_by(registry: "Registry", device: Any) -> "Model | Router":
    """A model's promoted version, or all the models that score a mixed stream."""
    if not is_stream(registry):
        return registry.load().to(device)
    from snasa_core.stages.monitor.lineup import Lineup

    return Lineup.now(registry.project, registry.name).load(device)


def open_model(
    name: str | None, device: Any = "cpu", language: str | None = None
) -> "Model | Router":
    from snasa_core import load, ready

    found = own_model(name)
    if found is None:
        model = ready(language)
        if not name:
            say("There is no trained model here, so the ready model is used. It reads word lists.")
        return model
    if language:
        raise SnasaError(
            f"--language {language} is for the ready model: a trained one knows its language. "
            "Leave it out, or use --model ready."
        )
    return load(found, device) if isinstance(found, Path) else served_by(found, device)


def distinct_names(names: Sequence[str]) -> list[str]:
    """The first name given for each model. `exported` and `./exported/` are one folder."""
    first_names: dict[str | Path, str] = {}
    for name in names:
        if not name and len(names) > 1:
            raise SnasaError("One --model is empty. Give it a name, or leave it out.")
        found = own_model(name)
        identity = found.resolve() if isinstance(found, Path) else name
        first_names.setdefault(identity, name)
    return list(first_names.values())


def open_models(
    names: Sequence[str], device: Any = "cpu", language: str | None = None
) -> "Model | Router":
    """The one model that is meant, or a router over several."""
    names = distinct_names(names)
    if len(names) < 2:
        return open_model(names[0] if names else None, device, language)
    from snasa_core.models.routing import Router

    models = {}
    for name in names:
        is_ready = own_model(name) is None
        model = open_model(name, device, language if is_ready else None)
        if isinstance(model, Router):
            raise SnasaError(
                f"{name} is a mixed stream, which has its own choice of models. Name it alone, or "
                "name the models themselves."
            )
        models[name] = model
    return Router.of(models, language)
