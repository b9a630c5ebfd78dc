"""The manual's links lead somewhere, and its lists are whole."""

import re
from typing import get_args

import pytest

from nullsight.cli import main
from nullsight_core.schemas import OperatorSpec, Report
from tests.manual.pages import ROOT, path_of, sections_of, text_of

PAGES = ["README", *sorted(path.stem for path in (ROOT / "docs").glob("*.md"))]


def anchors(page):
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in sections_of(page)}


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = path_of(page).parent / name if name else path_of(page)
        assert target.exists(), name
        assert not anchor or anchor in anchors(target.stem), f"{name}#{anchor}"


def test_the_readme_lists_every_page():
    assert [page for page in PAGES[1:] if f"(docs/{page}.md)" not in text_of("README")] == []


def test_the_architecture_names_real_files():
    paths = re.findall(r"`(\w+/[\w/.]+)`", text_of("architecture"))
    assert "core/nullsight_core" in paths
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_every_field_and_finding_is_described():
    specs = get_args(get_args(OperatorSpec)[0])
    sources = (ROOT / "solvers" / "nullsight_solvers" / "diagnostics").glob("*.py")
    codes = {code for path in sources for code in re.findall(r'code="(\w+)"', path.read_text(encoding="utf-8"))}
    assert "deadline" in codes
    for page, words in {
        "operators": {field for spec in specs for field in spec.model_fields},
        "report": {*Report.model_fields, *codes},
        "command-line": set(main.commands),
    }.items():
        assert {word for word in words if f"`{word}`" not in text_of(page)} == set()


@pytest.mark.parametrize("command", ["reconstruct", "train", "analyze", "simulate", "watch"])
def test_every_option_is_described(command):
    text = text_of("command-line") + text_of("console")
    options = [option.opts for option in main.commands[command].params if option.param_type_name == "option"]
    assert [names for names in options if not any(re.search(rf"[` ]{name}\b", text) for name in names)] == []
