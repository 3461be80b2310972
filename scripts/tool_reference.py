"""Write docs/reference/tools.md from the tools themselves: python -m scripts.tool_reference"""

import html
import re
from collections import Counter

from scripts.qgis_session import ROOT, tools

PAGE = ROOT / "docs" / "reference" / "tools.md"
INTRODUCTION = """# Tools

<!-- `make reference` writes this page from the code. -->

Every tool and setting, in the order of [the toolbox](../how-to/toolbox.md). A setting's meaning
starts with its label in the dialog. The names in capitals are for
[commands](../how-to/terminal.md) and graphical models.
"""


def row(parameter) -> str:
    from qgis.core import Qgis

    default = parameter.defaultValue()
    optional = parameter.flags() & Qgis.ProcessingParameterFlag.Optional
    shown = ", ".join(default) if isinstance(default, list) else default
    if default is None or default == "":
        shown = "optional" if optional else "required"
    meaning = f"{parameter.description()}. {parameter.help()}".strip()
    if parameter.type() == "enum" and not all(o in meaning for o in parameter.options()):
        meaning += f" Choices: {', '.join(parameter.options())}."
    kind = "output" if parameter.isDestination() else parameter.type()
    return f"| `{parameter.name()}` | {kind} | {shown} | {meaning.replace('|', '/')} |"


def table(rows: list[str]) -> str:
    head = "| Parameter | Type | Default | Meaning |\n|---|---|---|---|\n"
    return head + "\n".join(rows) + "\n" if rows else ""


def _guides(tool_id: str) -> list[str]:
    """Links to the other pages that speak of a tool. The fit tools share those on algorithms."""
    docs, links = PAGE.parents[1], []
    for path in sorted(docs.glob("*/*.md")):
        text = "" if path == PAGE else path.read_text(encoding="utf-8")
        is_on_fits = path.stem in ("algorithms", "tune") and tool_id.startswith("sdm:fit")
        if is_on_fits or (re.search(rf"{tool_id}\b", text) and not path.stem.startswith("from-")):
            title = text.partition("\n")[0].removeprefix("# ")
            links.append(f"[{title}](../{path.relative_to(docs).as_posix()})")
    return links


def page() -> str:
    # A graphical model gains its outputs only when it is created for a run.
    created = [tool.create() for tool in tools()]
    rows = {tool.id(): [row(item) for item in tool.parameterDefinitions()] for tool in created}
    fits = [name for name in rows if name.startswith("sdm:fit")]
    counts = Counter(line for name in fits for line in rows[name])
    shared = [line for line in rows["sdm:fitensemble"] if counts[line] == len(fits)]
    parts, said = [INTRODUCTION], {"Rest the pointer on a setting to see its help."}
    for tool in tools():
        help = (
            tool.helpContent()["ALG_DESC"]
            if hasattr(tool, "helpContent")
            else tool.shortHelpString()
        )
        # What the fit tools share stands once, under the first of them.
        paragraphs = [text for text in html.unescape(help).split("\n") if text not in said]
        said.update(paragraphs)
        own = rows[tool.id()]
        outputs = [
            o.name() for o in tool.outputDefinitions() if not tool.parameterDefinition(o.name())
        ]
        if tool.id() in fits and tool.id() != "sdm:fitensemble":
            own, outputs = [line for line in own if line not in shared], []
            paragraphs.append("It takes the data and gives the outputs of `sdm:fitensemble`.")
        if (heading := f"## {tool.group()}\n") not in parts:
            parts.append(heading)
        if guides := _guides(tool.id()):
            paragraphs.append(f"See also: {'; '.join(guides)}.")
        parts += [
            f"### {tool.displayName()}: `{tool.id()}`\n",
            *(f"{text}\n" for text in paragraphs),
        ]
        parts.append(table(own))
        if outputs and not hasattr(tool, "helpContent"):
            parts.append(f"It also returns {', '.join(f'`{name}`' for name in outputs)}.\n")
    return "\n".join(filter(None, parts))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
