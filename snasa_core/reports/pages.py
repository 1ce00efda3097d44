"""Rendering the files of `templates/`: the report's pages, its charts and the model card.

Every value in HTML or SVG is escaped, and a page needs no other file.
"""

import re
import unicodedata
from collections import Counter
from datetime import date
from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup, escape

from snasa_core.models.ready.lists import bundled_languages
from snasa_core.text.spelling import language_codes

_MARKDOWN_SYNTAX = re.compile(
    r"""
    [\\`*_\[\]<>|~&#!$@]  # markup and HTML
    | :(?=//)             # the colon that makes a URL a link
    | (?<=www)\.          # the dot that does
    """,
    re.VERBOSE,
)
_COMMAND = re.compile(r"`(snasa [^`]+)`")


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


def language_name(tag: str) -> str:
    """The English name, such as "Hindi and English, mixed". An unknown tag is left as it is."""
    # Commands that only print scores need not wait for this import.
    from babel import Locale

    if tag == "auto":
        return "Several languages"
    english = Locale("en")
    codes = language_codes(tag)
    if codes[0] not in english.languages:
        return tag
    first = english.languages[codes[0]]
    # A later part may be a region, as in pt-BR. It counts as a language only if snasa reads it.
    others = [english.languages[code] for code in codes[1:] if code in bundled_languages()]
    name = f"{first} and {' and '.join(others)}, mixed" if others else first
    scripts = [english.scripts[code.title()] for code in codes if code.title() in english.scripts]
    return f"{name} ({scripts[0]} script)" if scripts else name


def _day(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


def _direction(text: str) -> str:
    """That of most of its letters. A browser goes by the first, which is often of a mention."""
    counts = Counter(map(unicodedata.bidirectional, text))
    return "rtl" if counts["R"] + counts["AL"] > counts["L"] else "ltr"


def _commands(message: str) -> Markup:
    """Escape a message, and set as code the commands that it has between backticks."""
    return Markup(_COMMAND.sub(r"<code>\1</code>", str(escape(message))))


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
    environment.filters["language_name"] = language_name
    environment.filters["day"] = _day
    environment.filters["commands"] = _commands
    environment.filters["direction"] = _direction
    environment.filters["md"] = _markdown
    environment.filters["scored_rows"] = scored_rows
    environment.tests["cross_validated"] = cross_validated
    return environment
