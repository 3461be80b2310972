"""Addresses in the manual, which ships in the plugin's folder and needs no network."""

from pathlib import Path

PLUGIN = Path(__file__).parents[1]


def front_page_url() -> str:
    return _url("index.html", "index.md")


def tool_url(name: str) -> str:
    """A page that leads to the tool's entry, since a system may drop a file address's anchor."""
    return _url(f"tools/{name}.html", "reference/tools.md")


def _url(page: str, source: str) -> str:
    """In a clone where `make manual` has not been run, give the page's Markdown."""
    built = PLUGIN / "help" / page
    return (built if built.is_file() else PLUGIN / "docs" / source).absolute().as_uri()
