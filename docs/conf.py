"""Sphinx's settings for the manual. scripts/build-manual builds it."""

import inspect
import json
import re
import sys
from pathlib import Path

from docutils import nodes

sys.path.insert(0, str(Path(__file__).parents[1]))

from sdm_engine import __version__

project = html_title = "Species distribution modelling"
release = __version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
source_suffix = {".md": "markdown", ".ipynb": "markdown"}
exclude_patterns = ["**/.ipynb_checkpoints"]
myst_heading_anchors = 3
smartquotes = False
default_role = "code"
autodoc_typehints = "none"
napoleon_custom_sections = [("Settings", "params_style")]
napoleon_use_param = False

html_theme = "furo"
html_theme_options = {"top_of_page_buttons": []}
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_copy_source = html_show_copyright = html_use_index = html_domain_indices = False

_TOOLS = "reference/tools"
_FORWARD = """<!doctype html>
<meta charset="utf-8"><meta http-equiv="refresh" content="0; url={url}">
<title>sdm:{name}</title><a href="{url}">sdm:{name}</a>
"""


def read_notebook(app, name, source):
    if Path(app.env.doc2path(name)).suffix == ".ipynb":
        forms = {"markdown": "{}", "code": "```python\n{}\n```"}
        cells = json.loads(source[0])["cells"]
        source[0] = "\n\n".join(forms[c["cell_type"]].format("".join(c["source"])) for c in cells)


def shorten_signature(app, kind, name, function, options, signature, result):
    """A function's settings are listed under it, and `progress` has an unreadable default."""
    if kind != "function":
        return ("", None) if kind in ("class", "exception") else None
    own = inspect.signature(inspect.unwrap(function))
    shown = [
        item.replace(annotation=item.empty)
        for item in own.parameters.values()
        if item.name != "progress"
    ]
    return str(inspect.Signature(shown)), None


def escape_bars(app, kind, name, function, options, lines):
    """The settings' help is plain text, in which a bar is only a bar."""
    lines[:] = [line.replace(" |.", r" \|.") for line in lines]


def write_tool_pages(app, error):
    """Write the pages that the dialogs' Help buttons open: see sdm_qgis/manual.py."""
    if error:
        return
    folder = Path(app.outdir, "tools")
    folder.mkdir(exist_ok=True)
    for section in app.env.get_doctree(_TOOLS).findall(nodes.section):
        if found := re.search(r"sdm:(\w+)$", section[0].astext()):
            page = _FORWARD.format(name=found[1], url=f"../{_TOOLS}.html#{section['ids'][0]}")
            (folder / f"{found[1]}.html").write_text(page, encoding="utf-8")


def setup(app):
    app.connect("source-read", read_notebook)
    app.connect("autodoc-process-signature", shorten_signature)
    app.connect("autodoc-process-docstring", escape_bars)
    app.connect("build-finished", write_tool_pages)
