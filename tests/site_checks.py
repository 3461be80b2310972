"""Checks of the built manual. They share the ZIP's test, so that the manual is built only once."""

import re
import runpy
from html import unescape
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

import sdm_engine as sdm
from scripts.qgis_session import tools


def check_links_and_no_network(site):
    pages = {path: path.read_text(encoding="utf-8") for path in site.rglob("*.html")}
    ids = {path: set(re.findall(r' id="([^"]+)"', text)) for path, text in pages.items()}
    for page, text in pages.items():
        for tag, address in set(re.findall(r'<(\w+)[^>]* (?:href|src)="([^"]*)"', text)):
            url = urlsplit(unescape(address))
            if url.scheme or url.netloc:
                assert tag == "a", f"{page.name} loads {address}"
                continue
            target = (page.parent / unquote(url.path)).resolve() if url.path else page
            assert target.is_file(), f"{page.name}: {address}"
            assert not url.fragment or url.fragment in ids[target], f"{page.name}: {address}"
    for sheet in site.rglob("*.css"):
        assert not re.search(r"@import|url\(['\"]?(https?:)?//", sheet.read_text(encoding="utf-8"))
    assert '"refugium":' in (site / "searchindex.js").read_text(encoding="utf-8")
    python = ids[site / "reference" / "python.html"]
    assert {f"sdm_engine.{x}" for x in sdm.__all__ if callable(getattr(sdm, x))} <= python


def check_help_addresses(plugin):
    """Ask the unpacked plugin for each tool's address, and follow it to the tool's heading."""
    manual = runpy.run_path(str(plugin / "sdm_qgis" / "manual.py"))
    assert manual["front_page_url"]() == (plugin / "help" / "index.html").as_uri()
    reference = (plugin / "help" / "reference" / "tools.html").read_text(encoding="utf-8")
    headings = dict(re.findall(r'<section id="([^"]+)">\s*<h3>(.*?)</h3>', reference))
    for tool in tools():
        page = Path(url2pathname(urlsplit(manual["tool_url"](tool.name())).path))
        forward = r'"0; url=\.\./reference/tools\.html#([^"]+)"'
        anchor = re.search(forward, page.read_text(encoding="utf-8"))[1]
        assert f">{tool.id()}<" in headings[anchor]
