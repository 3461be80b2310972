"""The scans with which the plugin repository blocks an upload, and the names that Qt 6 has."""

import json
import shutil
import subprocess

import pytest
from support import ROOT

# QGIS 4 also offers these under their old module.
QT6_NAMES = """
import ast, functools, importlib, pathlib
MOVED = {"QAction": "QtGui", "QActionGroup": "QtGui", "QShortcut": "QtGui"}
checked = 0
for path in pathlib.Path("species_distribution").rglob("*.py"):
    nodes, names = list(ast.walk(ast.parse(path.read_bytes()))), {}
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("qgis.PyQt."):
            for item in node.names:
                module = MOVED.get(item.name, node.module.removeprefix("qgis.PyQt."))
                found = getattr(importlib.import_module(f"PyQt6.{module}"), item.name)
                names[item.asname or item.name] = found
    for node in nodes:
        first, *rest = ast.unparse(node).split(".") if isinstance(node, ast.Attribute) else [""]
        if first in names and all(map(str.isidentifier, rest)):
            functools.reduce(getattr, rest, names[first])
            checked += 1
print(checked)
"""


@pytest.fixture(autouse=True)
def unpacked(tmp_path):
    subprocess.run([ROOT / "scripts" / "build-zip", tmp_path], check=True, capture_output=True)
    shutil.unpack_archive(tmp_path / "species_distribution.zip", tmp_path)


def test_bandit_finds_nothing_with_every_rule_on(clean_python, tmp_path):
    assert not list((tmp_path / "species_distribution").rglob(".bandit"))
    clean_python("-m", "pip", "install", "bandit")
    clean_python("-m", "bandit", "--recursive", "species_distribution")


def test_no_text_looks_like_a_secret(clean_python):
    clean_python("-m", "pip", "install", "detect-secrets")
    scan = clean_python(
        "-m", "detect_secrets", "scan", "--no-verify", "--all-files", "species_distribution"
    )
    assert json.loads(scan)["results"] == {}


def test_every_qt_name_is_in_qt6(clean_python):
    clean_python("-m", "pip", "install", "PyQt6")
    assert int(clean_python("-c", QT6_NAMES)) > 0
