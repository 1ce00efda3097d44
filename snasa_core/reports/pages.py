"""Rendering the files of `templates/`: the report's pages, its charts and the model card.

Every value in HTML or SVG is escaped, and a page needs no other file.
"""

import re
from functools import cache
from typing import Any

import jinja2

_MARKDOWN_SYNTAX = re.compile(
    r"""
    [\\`*_\[\]<>|~&#!$@]  # markup and HTML
    | :(?=//)             # the colon that makes a URL a link
    | (?<=www)\.          # the dot that does
    """,
    re.VERBOSE,
)


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}"


def scored_rows(result: dict[str, Any]) -> str:
    """What a result was measured on, as it is called wherever that result is shown."""
    rows = "rows in cross-validation" if cross_validated(result) else "test rows"
    return f"{result['n']:,} {rows}"


def cross_validated(result: dict[str, Any]) -> bool:
    return result["method"] == "cross-validation"


def _markdown(text: str) -> str:
    """Put the text on one line, and escape what Markdown would take for markup or a link."""
    one_line = " ".join(text.split())
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", one_line)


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
