"""The toolbox's order, icons and translations."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest
from qgis.core import Qgis, QgsApplication, QgsProcessingException, QgsSettings
from qgis.gui import QgsProcessingToolboxProxyModel
from qgis.PyQt.QtCore import QModelIndex

from scripts import translation_source
from scripts.qgis_session import tools


def test_groups_follow_the_work_and_each_has_one_icon():
    groups = {(tool.group(), tool.groupId()) for tool in tools()}
    assert len(groups) == len(dict(groups)) == len({key for _, key in groups})
    assert sorted({title[0] for title, _ in groups}) == list("1234567")
    icons = {}
    for tool in tools():
        image = tool.icon().pixmap(24).toImage()
        assert not image.isNull() and icons.setdefault(tool.groupId(), image) == image
    own = [image for key, image in icons.items() if key == "fit" or not key.startswith("fit")]
    assert all(own.count(image) == 1 for image in own)


def test_every_tool_has_help_and_few_inputs_outside_advanced():
    for tool in tools():
        assert len(tool.shortDescription()) > 30, tool.id()
        common = [
            item
            for item in tool.parameterDefinitions()
            if not (item.isDestination() or item.flags() & Qgis.ProcessingParameterFlag.Advanced)
        ]
        # These two are nothing but a species' tolerances.
        assert len(common) <= 9 or tool.name() in ("climex", "stash"), tool.id()


def found_by(words):
    """The tools that the toolbox lists for a search."""
    toolbox = QgsProcessingToolboxProxyModel(None, QgsApplication.processingRegistry())
    toolbox.setFilterString(words)

    def tools_under(parent):
        for row in range(toolbox.rowCount(parent)):
            index = toolbox.index(row, 0, parent)
            if tool := toolbox.toolboxModel().algorithmForIndex(toolbox.mapToSource(index)):
                yield tool.id()
            yield from tools_under(index)

    return set(tools_under(QModelIndex()))


def test_the_fields_words_find_their_tools(run):
    for words, name in {
        "importance": "explain",
        "jackknife": "explain",
        "response curve": "explain",
        "MESS": "novelty",
        "VIF": "collinearity",
        "GBIF": "importoccurrences",
        "crop": "alignlayers",
        "WorldClim": "nametoforecast",
    }.items():
        found = found_by(words)
        assert f"sdm:{name}" in found and "sdm:equation" not in found, words
    listed = sys.modules["species_distribution.sdm_qgis.search_words"]._WORDS
    assert set(listed) <= {tool.name() for tool in tools()}


def test_the_target_group_is_in_plain_view(run):
    for name in ("fitensemble", "fitmaxent"):
        tool = QgsApplication.processingRegistry().algorithmById(f"sdm:{name}")
        flags = tool.parameterDefinition("TARGET_GROUP").flags()
        assert not flags & Qgis.ProcessingParameterFlag.Advanced


def test_a_dialogs_rounding_changes_no_default_or_limit(run):
    numbers = [x for tool in tools() for x in tool.parameterDefinitions() if x.type() == "number"]
    rounded = [item for item in numbers if item.metadata()]
    assert len(rounded) > 100
    for item in rounded:
        decimals = item.metadata()["widget_wrapper"]["decimals"]
        for value in (item.defaultValue() or 0, item.minimum(), item.maximum()):
            assert round(value, decimals) == pytest.approx(value, rel=1e-12), item.name()
    forecast = QgsApplication.processingRegistry().algorithmById("sdm:projectscenarios")
    assert "[model: " in forecast.parameterDefinition("METHOD").description()


def test_a_tool_without_its_packages_says_how_to_get_them(run, example, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "rasterio", None)
    with pytest.raises(QgsProcessingException, match=r"lacks rasterio; .*sdm:installdependencies"):
        run("alignlayers", INPUT=[str(example.climate)], OUTPUT=tmp_path / "a.tif")


def test_a_translation_reaches_every_title_label_and_help(run, tmp_path, monkeypatch):
    source = tmp_path / "sdm_de.ts"
    translation_source.write(source)
    tree = ElementTree.parse(source)
    for message in tree.iter("message"):
        translation = message.find("translation")
        translation.text, translation.attrib = f"ß {message.findtext('source')}", {}
    tree.write(source, encoding="utf-8")
    translation_source.write(source)  # which keeps them
    subprocess.run(["lrelease", source], check=True, capture_output=True)

    module = sys.modules["species_distribution.sdm_qgis.translation"]
    monkeypatch.setattr(module, "FOLDER", tmp_path)
    provider, settings = type(tools()[0].provider())(), QgsSettings()
    settings.setValue("locale/overrideFlag", True)
    settings.setValue("locale/userLocale", "de_AT")
    try:
        provider.load()
        provider.refreshAlgorithms()
        shown = [provider.name(), module.tr("Lost"), module.tr("Fold {}")]
        for tool in provider.algorithms():
            shown += [tool.displayName(), tool.group(), *tool.shortHelpString().split("\n")]
            for item in tool.parameterDefinitions():
                shown += filter(None, (item.description(), item.help()))
        area = provider.algorithm("rangechange").outputDefinition("LOST_KM2").description()
    finally:
        settings.remove("locale")
        provider.unload()
    assert len(shown) > 3000 and not [text for text in shown if not text.startswith("ß ")]
    assert area == "ß Lost (km²)" and module.tr("Lost") == "Lost"


def test_every_parameter_has_help():
    bare = {
        (tool.name(), item.name())
        for tool in [found.create() for found in tools()]
        for item in tool.parameterDefinitions()
        if len(item.help().split()) < 2 or item.help() == item.description()
    }
    assert not bare


@pytest.mark.parametrize("name", ["forecast", "forecastscenarios", "recordstomap", "surveytest"])
def test_a_workflow_lists_its_outputs(run, name):
    tool = QgsApplication.processingRegistry().algorithmById(f"sdm:{name}")
    listed, real = (
        {item.name() for item in model.destinationParameterDefinitions()}
        for model in (tool, tool.create())
    )
    assert "model" in listed and listed == real
