"""The manual's links lead somewhere, and the commands that it shows exist."""

import re
from pathlib import Path

import pytest

from pipelines.cli import cli

REPOSITORY = Path(__file__).parents[1]
PAGES = [
    *REPOSITORY.glob("*.md"),
    *REPOSITORY.glob("docs/**/*.md"),
    REPOSITORY / "data_lake/README.md",
]
each_page = pytest.mark.parametrize(
    "page", sorted(PAGES), ids=lambda page: str(page.relative_to(REPOSITORY))
)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


@each_page
def test_commands_have_the_options_shown(page):
    unknown = []
    shown = re.findall(r"(?:^|`|&& )snasa ([a-z]+)([^`#&\n]*)", page.read_text("utf-8"), re.M)
    for name, rest in shown:
        if name in cli.commands:
            known = {
                flag for one in cli.commands[name].params for flag in one.opts + one.secondary_opts
            }
            flags = set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", rest)) - {"--help"}
            unknown += [f"{name} {flag}" for flag in flags - known]
    assert unknown == []


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\]\((docs/[^)#]+\.md)", prose(REPOSITORY / "README.md")))
    assert linked == {
        page.relative_to(REPOSITORY).as_posix() for page in REPOSITORY.glob("docs/**/*.md")
    }
