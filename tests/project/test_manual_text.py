"""What the manual quotes and cites is really there."""

import ast
import re

from support import ROOT

import sdm_engine as sdm
from scripts.qgis_session import tools

DOCS = ROOT / "docs"
REFERENCES = DOCS / "reference" / "references.md"
CITATION = r"([A-Z][\w-]+(?: et al\.| & (?:ter )?[A-Z][\w-]+)?) \(?((?:19|20)\d\d)\b(?!-)"


def texts_in(*folders):
    """Every string of the source, with those that are split over lines joined."""
    trees = (ast.parse(path.read_bytes()) for f in folders for path in (ROOT / f).rglob("*.py"))
    nodes = (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return "\n".join(node.value for node in nodes if isinstance(node.value, str))


def test_each_quoted_message_is_in_the_source():
    page = (DOCS / "how-to" / "troubleshooting.md").read_text(encoding="utf-8")
    quoted = re.findall(r"^\| (?!The message says)(.*?) \|", page, re.M)
    source = texts_in("sdm_engine", "sdm_qgis")
    assert quoted and [text for text in quoted if text.strip('"') not in source] == []


def test_each_tool_that_is_named_exists():
    text = " ".join(page.read_text(encoding="utf-8") for page in DOCS.rglob("*.md"))
    assert set(re.findall(r"\bsdm:[a-z]+", text)) == {tool.id() for tool in tools()}


def test_the_references_hold_what_the_manual_and_the_brief_cite():
    page = REFERENCES.read_text(encoding="utf-8")
    pages = set(DOCS.rglob("*.md")) - {REFERENCES, DOCS / "reference" / "tools.md"}
    text = " ".join(" ".join(path.read_text(encoding="utf-8").split()) for path in pages)
    # A lone name before a year may be any word, such as a month.
    cited = {" ".join(found) for found in re.findall(CITATION, text) if " " in found[0]}
    cited |= {kind.paper for kind in sdm.ALGORITHMS.values() if kind.paper}
    assert cited - set(re.findall(r"^- (.*? \d{4})\.", page, re.M)) == set()
    assert f"version {sdm.__version__}." in page
