"""Pages from templates. Every value is escaped, and a page needs no other file."""

import re
from functools import cache
from typing import Any

import jinja2


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}"


def scored_rows(result: dict[str, Any]) -> str:
    """What a result was measured on, as it is called wherever that result is shown."""
    kind = "rows in cross-validation" if cross_validated(result) else "test rows"
    return f"{result['n']:,} {kind}"


def cross_validated(result: dict[str, Any]) -> bool:
    return result["method"] == "cross-validation"


def _markdown(text: str) -> str:
    """On one line, and with nothing that Markdown would take for markup, HTML or a link."""
    return re.sub(r"[\\`*_\[\]<>|~&#!$@]|:(?=//)|(?<=www)\.", r"\\\g<0>", " ".join(text.split()))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("snasa_core.reports"),
        autoescape=jinja2.select_autoescape(["html", "svg"]),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = percent
    environment.filters["count"] = "{:,}".format
    environment.filters["md"] = _markdown
    environment.filters["scored_rows"] = scored_rows
    environment.tests["cross_validated"] = cross_validated
    return environment
