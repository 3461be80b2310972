"""Write the plugin's text for translators: python -m scripts.translation_source sdm_de.ts

Translations that the file already holds are kept.
"""

import ast
import html
import sys
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from scripts.qgis_session import ROOT, tools
from sdm_qgis.choice_words import words_of


def _literals(folder: str, function: str, place: int) -> Iterator[str]:
    """The text in one place among the arguments of each call to a function."""
    for path in sorted((ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") == function:
                arguments = node.args[place : place + 1]
                yield from (item.value for item in arguments if isinstance(item, ast.Constant))


def _toolbox() -> Iterator[str]:
    """Taken from the running tools, because most of it comes from docstrings and the engine."""
    for tool in (item.create() for item in tools()):
        yield from (tool.displayName(), tool.group(), tool.shortDescription())
        if not hasattr(tool, "helpContent"):
            yield from html.unescape(tool.shortHelpString()).split("\n")
            yield from (output.description() for output in tool.outputDefinitions())
        for parameter in tool.parameterDefinitions():
            yield from (parameter.description(), parameter.help())
            if parameter.type() == "enum":
                yield from words_of(parameter).values()


def texts() -> list[str]:
    found = [*_toolbox(), *_literals("sdm_qgis", "tr", 0), *_literals("sdm_engine", "MapClass", 1)]
    forecast = sys.modules["species_distribution.sdm_qgis.tools.project_scenarios"]
    found += [text for pair in forecast.MAP_KINDS.values() for text in pair]
    return list(dict.fromkeys(filter(None, found)))


def write(path: Path) -> None:
    sources = texts()
    old = ElementTree.parse(path).getroot() if path.exists() else None
    done = {} if old is None else {m.findtext("source"): m for m in old.iter("message")}
    root = ElementTree.Element("TS", {"version": "2.1"} if old is None else old.attrib)
    context = ElementTree.SubElement(root, "context")
    name = sys.modules["species_distribution.sdm_qgis.translation"].CONTEXT
    ElementTree.SubElement(context, "name").text = name
    for text in sources:
        if text in done:
            context.append(done[text])
        else:
            message = ElementTree.SubElement(context, "message")
            ElementTree.SubElement(message, "source").text = text
            ElementTree.SubElement(message, "translation", type="unfinished")
    path.parent.mkdir(exist_ok=True)
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    write(Path(sys.argv[1]))
