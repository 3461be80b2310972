"""The manual's commands and Python blocks, run on made-up files with the names that they use.

Other tests run the README's example, the study file's TOML, and the real `qgis_process`.
"""

import re
import runpy
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from climate_server import climate_server
from qgis.core import QgsApplication, QgsVectorFileWriter, QgsVectorLayer
from qgis.PyQt.QtCore import QObject, QUrl, pyqtSlot
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import QAction
from support import ROOT, true_probability, write_raster

import sdm_engine as sdm
from scripts import translation_source
from scripts.qgis_session import tools
from sdm_engine.__main__ import main
from sdm_engine.study.presets import study_text
from sdm_qgis import manual

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TEXTS = {page: page.read_text(encoding="utf-8") for page in PAGES}
BLOCKS = [
    pytest.param(language, code, id=f"{page.stem}-{number}")
    for page, text in TEXTS.items()
    for number, (language, code) in enumerate(re.findall(r"```(sh|python)\n(.*?)```", text, re.S))
    if (page.name, language) != ("README.md", "python")
    # These need a cluster or the internet.
    if not re.search(r"\bdask\b|\bpip\b|installdependencies|download_?occurrences", code)
]


@pytest.fixture(scope="module")
def files(run, tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("manual"), np.random.default_rng(0)
    heat, rain = rng.uniform(5, 25, (30, 30)), rng.uniform(500, 1500, (30, 30))
    soil, names = rng.integers(1, 4, (30, 30)), ["bio1", "bio12", "soil"]
    (folder / "future").mkdir()
    for name, warming in ("climate", 0), ("future/A_2050", 1), ("future/B_2050", 2):
        write_raster(folder / f"{name}.tif", [heat + warming, rain, soil], names)
    write_raster(folder / "layers.tif", [rain, soil > 1], ["catchment", "palms"])

    rows, columns = np.divmod(rng.choice(900, 300, replace=False), 30)
    temp, precip = heat[rows, columns], rain[rows, columns]
    present = (rng.random(300) < true_probability(np.c_[temp, precip])).astype(int)
    places = pd.DataFrame({"lon": columns + 0.5, "lat": 9.5 - rows})
    places.assign(present=present).to_csv(folder / "survey.csv", index=False)
    others = {name: rng.random(300) for name in ("forest", "farmland", "elevation", "richness")}
    sites = places.assign(pa=present, temp=temp, precip=precip, **others)
    sites.to_csv(folder / "sites.csv", index=False)
    address = f"{(folder / 'sites.csv').as_uri()}?xField=lon&yField=lat&crs=EPSG:4326"
    points, writer = QgsVectorLayer(address, "sites", "delimitedtext"), QgsVectorFileWriter
    target = str(folder / "sites.gpkg"), points.transformContext(), writer.SaveVectorOptions()
    writer.writeAsVectorFormatV3(points, *target)
    visits = pd.concat([places.assign(site=places.index, seen=present)] * 4)
    visits = visits.assign(wind=rng.random(1200), seen=visits["seen"] * (rng.random(1200) < 0.6))
    visits.to_csv(folder / "visits.csv", index=False)
    inputs = folder / "survey.csv", folder / "climate.tif"
    sdm.fit(*inputs, "glm", categorical="soil", output=folder / "model.sdmz")

    trees = places.assign(species="Abies alba", presence=present)
    trees.to_csv(folder / "trees.csv", index=False)
    small = {"algorithms": ["glm"], "folds": 2}
    (folder / "trees.toml").write_text(
        study_text("general", "trees.csv", "climate.tif", "future", **small), encoding="utf-8"
    )
    runs = pd.MultiIndex.from_product([list("abcdef"), ["glm", "rf"], ["A", "B"]])
    runs = runs.to_frame(index=False, name=["species", "algorithm", "gcm"])
    runs.assign(rci=rng.normal(0, 0.2, 24)).to_csv(folder / "changes.csv", index=False)
    scores = runs.query("gcm == 'A'").drop(columns="gcm").assign(auc=rng.uniform(0.7, 1, 12))
    scores.to_csv(folder / "scores.csv", index=False)
    return folder


def obey(words, run, folder):
    match words:
        case ["qgis_process", "run", name, "--", *pairs]:
            values = dict(pair.split("=", 1) for pair in pairs)
            tool = QgsApplication.processingRegistry().algorithmById(name)
            # qgis_process ignores a misspelt name without a word.
            assert set(values) <= {item.name() for item in tool.parameterDefinitions()}
            outputs = {item.name() for item in tool.destinationParameterDefinitions()} & set(values)
            run(tool.name(), **values | {key: folder / values[key] for key in outputs})
            assert outputs and all((folder / values[key]).exists() for key in outputs)
        case ["qgis_process", "plugins", "enable", name]:
            assert f"name: {name}\n" in (ROOT / "pb_tool.cfg").read_text()
        case ["python", "-m", "sdm_engine", *arguments]:
            assert main(arguments) == 0
        case ["scripts/in-env", "python", "-m", "scripts.translation_source", path]:
            (folder / "sdm_qgis").mkdir()
            translation_source.write(folder / path)
        case ["scripts/in-env", "linguist", path]:  # an editor, which would wait for its user
            assert shutil.which("linguist") and (folder / path).is_file()
        case ["scripts/in-env", "lrelease", path]:
            subprocess.run(["lrelease", path], check=True, capture_output=True)
            assert (folder / path).with_suffix(".qm").is_file()
        case ["make", target, *_]:
            assert target in re.search(r"\.PHONY:(.*)", (ROOT / "Makefile").read_text())[1].split()
        case _:
            assert not words, "This test does not know how to run that command."


@pytest.fixture
def chelsa(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("chelsa")
    with climate_server(folder, bounds=(0, -20, 30, 10), cell=0.5, overviews=0) as server:
        monkeypatch.setenv("SDM_CHELSA_SERVER", server.address)
        yield


@pytest.mark.usefixtures("chelsa")
@pytest.mark.parametrize(("language", "code"), BLOCKS)
def test_a_block_of_the_manual_runs(language, code, run, files, tmp_path, monkeypatch):
    shutil.copytree(files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    if language == "python":
        (tmp_path / "block.py").write_text(code, encoding="utf-8")
        before = set(tmp_path.iterdir())
        runpy.run_path("block.py")
        assert set(tmp_path.iterdir()) > before
    else:
        for line in code.replace("\\\n", " ").splitlines():
            obey(shlex.split(line, comments=True), run, tmp_path)


def local(url):
    return Path(QUrl(url).toLocalFile()).resolve()


def test_each_tools_help_is_its_page_of_the_manual(run):
    """test_packaging.py follows these addresses in the built site."""
    for tool in tools():
        page = local(tool.create().helpUrl())
        assert page.is_file() and page == local(manual.tool_url(tool.name()))


def test_help_is_the_markdown_until_the_manual_is_built(tmp_path, monkeypatch):
    plugin = tmp_path / "my plugins #1, été"
    monkeypatch.setattr(manual, "PLUGIN", plugin)
    assert local(manual.tool_url("project")) == plugin / "docs" / "reference" / "tools.md"
    (plugin / "help" / "tools").mkdir(parents=True)
    (plugin / "help" / "tools" / "project.html").touch()
    assert local(manual.tool_url("project")) == plugin / "help" / "tools" / "project.html"


def test_the_menu_opens_the_manual(interface):
    opened = []

    class Browser(QObject):
        @pyqtSlot(QUrl)
        def show(self, url):
            opened.append(local(url))

    browser = Browser()
    QDesktopServices.setUrlHandler("file", browser, "show")
    try:
        interface.load()
        interface.panel().window().findChild(QAction, "SdmOpenManual").trigger()
    finally:
        QDesktopServices.unsetUrlHandler("file")
    assert opened == [local(manual.front_page_url())] and opened[0].is_file()


def test_the_manuals_pictures_exist():
    found = [
        (page.parent / path).resolve()
        for page, text in TEXTS.items()
        for path in re.findall(r"!\[[^]]*]\(([^)]+)\)", text)
    ]
    assert set(found) == set((ROOT / "docs" / "images").iterdir())
