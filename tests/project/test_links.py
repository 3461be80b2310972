"""Every link between the manual's pages leads somewhere, and every page is in the contents."""

import re

import pytest
from support import ROOT

README = ROOT / "README.md"
DOCS = sorted((ROOT / "docs").rglob("*.md"))


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S)


def links(page):
    """Each local link's file and anchor."""
    for address in re.findall(r"]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        if not re.match(r"\w+:", address):
            path, _, anchor = address.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}


@pytest.mark.parametrize("page", [README, ROOT / "CHANGELOG.md", *DOCS], ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for target, anchor in links(page):
        assert target.exists(), target
        assert not anchor or anchor in anchors(target), f"{target.name}#{anchor}"


def test_the_contents_list_every_page():
    index = ROOT / "docs" / "index.md"
    lists = re.findall(r":hidden:\n(.*?)```", index.read_text(encoding="utf-8"), re.S)
    assert set(DOCS) <= {index, *(index.parent / f"{name}.md" for name in "".join(lists).split())}
    assert index in {target for target, _ in links(README)}
