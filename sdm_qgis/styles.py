"""Colours for our maps, chosen from each file's tags."""

import json
from collections.abc import Sequence

from qgis.core import (
    QgsColorRampLegendNodeSettings,
    QgsColorRampShader,
    QgsGradientColorRamp,
    QgsGradientStop,
    QgsPalettedRasterRenderer,
    QgsRasterLayer,
    QgsRasterRenderer,
    QgsRasterShader,
    QgsSingleBandPseudoColorRenderer,
)
from qgis.PyQt.QtGui import QColor

from sdm_engine.base import names
from sdm_engine.raster import tags
from sdm_engine.raster.band import Band
from sdm_engine.report.drawing import SCORE_COLOURS, distinct_colours

from .translation import tr

# Lightness changes steadily along each ramp, so the colour-blind can read them.
_SPREAD = ("#f7f4f9", "#d4b9da", "#df65b0", "#ce1256", "#67001f")
_HEAT = ("#ffffcc", "#fed976", "#fd8d3c", "#e31a1c", "#800026")
_WATER = ("#f7fbff", "#c6dbef", "#6baed6", "#2171b5", "#08306b")
_OTHER = ("#440154", "#3b528b", "#21918c", "#5ec962", "#fde725")
DIVERGING = ("#b2182b", "#f4a582", "#f7f7f7", "#92c5de", "#2166ac")


def renderer(layer: QgsRasterLayer, bands: Sequence[Band]) -> QgsRasterRenderer:
    """Make a renderer for a map's first band, or for the last year of a spreading range."""
    provider = layer.dataProvider()
    band = bands[0]
    band_tags = band.tags
    kind = band.tags.get(tags.KIND, "")
    if tags.CLASSES in band_tags:
        classes = [
            QgsPalettedRasterRenderer.Class(code, QColor(colour), tr(label))
            for code, label, colour in json.loads(band_tags[tags.CLASSES])
        ]
        shown = len(bands) if kind == tags.DISPERSAL else 1
        return QgsPalettedRasterRenderer(provider, shown, classes)
    if kind == tags.NOVELTY:
        # The colour jumps at 0, where extrapolation begins.
        colours = *DIVERGING[:2], "#d1e5f0", DIVERGING[-1]
        end_labels = tr("most novel"), tr("typical")
        return _ramp(layer, -100, 100, colours, end_labels, offsets=(0, 0.499999, 0.5, 1))
    low, high = (tags.number(band_tags, f"STATISTICS_{end}") or 0 for end in ("MINIMUM", "MAXIMUM"))
    if kind == tags.VARIABLES or not (kind or 0 <= low <= high <= 1):
        if band.name in band_tags.get(tags.CATEGORICAL, "").split(","):
            categories = QgsPalettedRasterRenderer.classDataFromRaster(provider, 1)
            for item, colour in zip(categories, distinct_colours(len(categories)), strict=True):
                item.color = QColor(colour)
            return QgsPalettedRasterRenderer(provider, 1, categories)
        top = high if high > low else low + 1
        return _ramp(layer, low, top, _colours_of(band), (band.units, band.units))
    top = high if high > 0 else 1
    from_zero = {
        tags.UNCERTAINTY: (top, _SPREAD, (tr("no spread"), tr("widest spread"))),
        tags.CHANCE: (1, _SPREAD, (tr("never changes"), tr("always changes"))),
        tags.SHARES: (1, _SPREAD, (tr("none of the variance"), tr("all of the variance"))),
        "agreement": (1, _WATER, (tr("no scenario"), tr("every scenario"))),
        tags.RISE: (top, _HEAT, (tr("not limited"), tr("most limited"))),
        tags.GAPS: (top, _HEAT, (tr("sampled"), tr("least like any site"))),
        tags.BIAS: (1, _HEAT, (tr("no effort"), tr("most effort"))),
    }
    if kind in from_zero:
        return _ramp(layer, 0, *from_zero[kind])
    # Scores share one scale, so that the present and the future can be compared by eye.
    scale = band_tags.get(tags.SCALE, "")
    if low >= 0 and (high <= 1 or low >= high) and "raw" not in scale:
        low, high = 0, 1
    return _ramp(layer, low, high, SCORE_COLOURS, ("", tr(scale)))


def _colours_of(band: Band) -> tuple[str, ...]:
    """Choose a variable's colours: for water, for heat, or for anything else."""
    number = int((names.bioclim_key(band.name) or "bio0")[3:])
    word = names.climate_word(band.name)
    if number >= 12 or word == "prcp" or band.units == "mm":
        return _WATER
    return _HEAT if number or word or band.units.startswith("°C") else _OTHER


def _ramp(
    layer: QgsRasterLayer,
    low: float,
    high: float,
    colours: tuple[str, ...],
    end_labels: tuple[str, str],
    offsets: Sequence[float] = (),
) -> QgsRasterRenderer:
    """Make a continuous renderer. `end_labels` follow the extreme values in the legend."""
    offsets = offsets or [index / (len(colours) - 1) for index in range(len(colours))]
    stops = [QgsGradientStop(at, QColor(c)) for at, c in zip(offsets, colours, strict=True)]
    ramp = QgsGradientColorRamp(stops[0].color, stops[-1].color, False, stops[1:-1])
    function = QgsColorRampShader(low, high, ramp)
    values = [low + stop.offset * (high - low) for stop in stops]
    function.setColorRampItemList(
        [
            QgsColorRampShader.ColorRampItem(value, stop.color, _rounded(value))
            for value, stop in zip(values, stops, strict=True)
        ]
    )
    legend = QgsColorRampLegendNodeSettings()
    legend.setMinimumLabel(_rounded(low, end_labels[0]))
    legend.setMaximumLabel(_rounded(high, end_labels[1]))
    function.setLegendSettings(legend)
    shader = QgsRasterShader(low, high)
    shader.setRasterShaderFunction(function)
    ramp_renderer = QgsSingleBandPseudoColorRenderer(layer.dataProvider(), 1, shader)
    ramp_renderer.setClassificationMin(low)
    ramp_renderer.setClassificationMax(high)
    return ramp_renderer


def _rounded(value: float, note: str = "") -> str:
    text = f"{value:.0f}" if 100 <= abs(value) < 1e7 else f"{value:.3g}"
    return f"{text} ({note})" if note else text
