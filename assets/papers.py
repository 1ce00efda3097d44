"""The papers' tables, rebuilt."""

from assets.base import View
from assets.reports import page_metadata

VIEWS = {
    "table": View(
        "A table of one of the two papers. One row per cell: the paper's figure, and ours with its "
        "95% interval.",
        "cells",
    ),
    "page": View("All the rebuilt tables, as one Markdown page.", None, page_metadata),
}
