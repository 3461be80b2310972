"""The ZIP, the rules of the plugin repository and of QGIS 4, and unloading."""

import ast
import configparser
import importlib
import re
import runpy
import subprocess
import sys
import zipfile
from pathlib import PurePosixPath

import pytest
from site_checks import check_help_addresses, check_links_and_no_network
from support import ROOT

PUBLISHERS_FIELDS = ("author", "email", "homepage", "repository", "tracker")
TEXT_FILES = {"", ".html", ".md", ".model3", ".py", ".svg", ".ts", ".txt", ".typed"}
MANUAL_FILES = {".css", ".html", ".js", ".png", ".txt"}
GONE_IN_QT6 = r"\bPyQt[56]\b|\.exec_\(|\bQRegExp\b|\bqApp\b|\bQDesktopWidget\b|\bQVariant\b[.(]"

UNLOAD = """
import os, sys
from qgis.core import QgsApplication
from scripts.qgis_session import start_qgis

application, plugin = start_qgis()
plugin.unload()
package = sys.modules["species_distribution"]
plugin = package.classFactory(None)
from species_distribution.sdm_qgis.dependencies.store import Store
folder = Store(QgsApplication.qgisSettingsDirPath()).folder / "1"
folder.mkdir(parents=True)
plugin.initProcessing()
assert sys.path[-1] == str(folder) and QgsApplication.processingRegistry().providerById("sdm")
plugin.unload()
assert str(folder) not in sys.path and not QgsApplication.processingRegistry().providerById("sdm")
assert not [item for item in sys.meta_path if "sdm" in repr(item)]
print([name for name in sys.modules if "sdm_" in name], flush=True)
os._exit(0)
"""


def test_the_zip_meets_the_plugin_repositorys_rules_and_holds_the_manual(tmp_path):
    subprocess.run([ROOT / "scripts" / "build-zip", tmp_path], check=True, capture_output=True)
    path = tmp_path / "species_distribution.zip"
    assert path.stat().st_size < 20e6
    with zipfile.ZipFile(path) as archive:
        files = [PurePosixPath(item.filename) for item in archive.infolist() if not item.is_dir()]
        metadata = configparser.ConfigParser()
        metadata.read_string(archive.read("species_distribution/metadata.txt").decode())
        archive.extractall(tmp_path)
    assert {file.parts[0] for file in files} == {"species_distribution"}
    assert {file.suffix for file in files if file.parts[1] != "help"} <= TEXT_FILES
    assert {file.suffix for file in files if file.parts[1] == "help"} <= MANUAL_FILES
    assert not [file for file in files for part in file.parts if re.match(r"\.|__pyc", part)]
    names, general = {"/".join(file.parts[1:]) for file in files}, metadata["general"]
    assert {"__init__.py", "LICENSE", general["icon"]} <= names
    assert all(general[key] for key in ("name", "description", "about", "version"))
    assert all(key in general for key in PUBLISHERS_FIELDS)
    assert (general["qgisMinimumVersion"], general["qgisMaximumVersion"]) == ("3.40", "4.99")
    check_links_and_no_network(tmp_path / "species_distribution" / "help")
    check_help_addresses(tmp_path / "species_distribution")


def unscoped_enums(source):
    """Qt 6 knows `Qt.AlignmentFlag.AlignLeft` but not `Qt.AlignLeft`."""
    nodes = list(ast.walk(ast.parse(source)))
    classes = {
        item.asname or item.name: getattr(importlib.import_module(node.module), item.name, None)
        for node in nodes
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("qgis.")
        for item in node.names
    }
    for node in nodes:
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            kind = type(getattr(classes.get(node.value.id), node.attr, None))
            if type(kind).__name__.lower() in ("enumtype", "enummeta"):
                yield ast.unparse(node)


def test_the_plugin_is_written_for_qt6():
    old = (
        "from qgis.core import QgsWkbTypes; from qgis.PyQt.QtCore import Qt;"
        "Qt.AlignLeft; QgsWkbTypes.Point; Qt.AlignmentFlag.AlignTop"
    )
    assert list(unscoped_enums(old)) == ["Qt.AlignLeft", "QgsWkbTypes.Point"]
    for path in (ROOT / "sdm_qgis").rglob("*.py"):
        source = path.read_text(encoding="utf-8")
        assert not [*unscoped_enums(source), *re.findall(GONE_IN_QT6, source)], path


def test_an_old_python_is_told_so(monkeypatch):
    start = runpy.run_path(str(ROOT / "__init__.py"))["classFactory"]
    with monkeypatch.context() as patch, pytest.raises(ImportError, match=r"needs 3\.11 or later"):
        patch.setattr(sys, "version_info", (3, 9, 5))
        start(None)


def test_unloading_leaves_no_module_provider_or_path():
    done = subprocess.run([sys.executable, "-c", UNLOAD], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.strip() == "[]", done.stderr
