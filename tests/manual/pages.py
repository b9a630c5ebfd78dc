"""The manual's pages, as sections and their fenced blocks."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
_HEADING_OR_BLOCK = re.compile(r"^#+ ([^\n]+)|^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    language: str
    code: str


def path_of(page):
    return ROOT / "README.md" if page == "README" else ROOT / "docs" / f"{page}.md"


def text_of(page):
    return path_of(page).read_text(encoding="utf-8")


def sections_of(page):
    """The blocks under each heading."""
    sections = {}
    for heading, language, code in _HEADING_OR_BLOCK.findall(text_of(page)):
        if heading:
            blocks = sections.setdefault(heading, [])
        else:
            blocks.append(Block(language, code))
    return sections
