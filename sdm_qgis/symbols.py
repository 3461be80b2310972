"""Symbols for the points and polygons that tools write. Each function gives a layer's renderer."""

from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any

from qgis.core import (
    QgsCategorizedSymbolRenderer,
    QgsExpression,
    QgsFeatureRenderer,
    QgsFeatureRequest,
    QgsFillSymbol,
    QgsGraduatedSymbolRenderer,
    QgsMarkerSymbol,
    QgsRendererCategory,
    QgsRendererRange,
    QgsSingleSymbolRenderer,
    QgsSymbol,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QColor

from sdm_engine.maps.decision import DECISION_CLASSES
from sdm_engine.report.drawing import COLOURS, SCORE_COLOURS, distinct_colours

from .styles import DIVERGING
from .translation import tr

MakeRenderer = Callable[[QgsVectorLayer], QgsFeatureRenderer]

_GREY = "#999999"


def records(layer: QgsVectorLayer) -> QgsFeatureRenderer:
    return QgsSingleSymbolRenderer(_marker("#222222", outline="white"))


def sites(layer: QgsVectorLayer) -> QgsFeatureRenderer:
    return QgsSingleSymbolRenderer(_marker(COLOURS[1], 3, "triangle"))


def background(layer: QgsVectorLayer) -> QgsFeatureRenderer:
    return QgsSingleSymbolRenderer(_marker("#666666", 1, outline="transparent"))


def area(layer: QgsVectorLayer) -> QgsFeatureRenderer:
    """Draw only the outline, so that the map shows through."""
    properties = {"style": "no", "outline_color": COLOURS[5], "outline_width": "0.6"}
    return QgsSingleSymbolRenderer(QgsFillSymbol.createSimple(properties))


def reasons(layer: QgsVectorLayer) -> QgsFeatureRenderer:
    field = _added_field(layer, "reason")
    values = sorted(layer.uniqueValues(layer.fields().indexOf(field)))
    markers = (_marker(colour, 3, "diamond") for colour in distinct_colours(len(values)))
    renderer = _categories(field, zip(values, markers, values, strict=True))
    if "another species" in values:  # they would swamp the faulty records
        renderer.updateCategoryRenderState(values.index("another species"), False)
    return renderer


def outcomes(layer: QgsVectorLayer) -> QgsFeatureRenderer:
    """Gains are blue and losses orange, as on a map of change. Crosses were missed."""
    gain, loss = COLOURS[0], COLOURS[5]
    classes = [
        ("gain caught", _marker(gain, 2.8), tr("Gain, forecast")),
        ("gain missed", _marker(gain, 2, "cross2", gain), tr("Gain, missed")),
        ("loss caught", _marker(loss, 2.8), tr("Loss, forecast")),
        ("loss missed", _marker(loss, 2, "cross2", loss), tr("Loss, missed")),
        ("false alarm", _marker(COLOURS[3], 2.4, "triangle"), tr("Change forecast, but none seen")),
        ("no change", _marker(_GREY, 1, outline="transparent"), tr("No change")),
    ]
    return _categories("outcome", classes)


def folds(layer: QgsVectorLayer) -> QgsFeatureRenderer:
    """A colour for each fold. Presences are large, and drawn over the rest."""
    numbers = sorted(layer.uniqueValues(layer.fields().indexOf("fold")))
    classes = []
    for fold, colour in zip(numbers, distinct_colours(len(numbers)), strict=True):
        name = tr("Fold {}").format(fold) if fold else tr("Never tested")
        small = _marker(colour, 1, outline="transparent")
        classes += [
            (f"{fold} 1", _marker(colour, 2.4), tr("{}: present").format(name)),
            (f"{fold} 0", small, tr("{}: absent or background").format(name)),
        ]
    renderer = _categories("concat(fold, if(response > 0, ' 1', ' 0'))", classes)
    return _ordered(renderer, "response")


def residuals(layer: QgsVectorLayer) -> QgsFeatureRenderer:
    """Classes that mirror each other about 0, with the largest misses on top."""
    if layer.fields().indexOf("residual") < 0:
        return _graduated(layer, "value")
    largest = max(map(abs, _limits(layer, "residual"))) or 1
    words = (
        tr("far less than expected"),
        tr("less than expected"),
        tr("about as expected"),
        tr("more than expected"),
        tr("far more than expected"),
    )
    edges = [largest * step for step in (-1, -0.5, -0.15, 0.15, 0.5, 1)]
    markers = map(_marker, DIVERGING[::-1], (2.8, 2, 1.2, 2, 2.8))
    ranges = [
        QgsRendererRange(low, high, symbol, f"{_range_label(low, high)}: {word}")
        for (low, high), symbol, word in zip(pairwise(edges), markers, words, strict=True)
    ]
    return _ordered(_ranges("residual", ranges), "abs(residual)")


def scores(layer: QgsVectorLayer) -> QgsFeatureRenderer:
    return _graduated(layer, _added_field(layer, "suitability"))


def decisions(layer: QgsVectorLayer) -> QgsFeatureRenderer:
    field = _added_field(layer, "decision")
    if not field:  # a model with no threshold decides nothing
        return scores(layer)
    classes = [(item.code, _marker(item.colour), tr(item.label)) for item in DECISION_CLASSES]
    return _categories(field, [*classes, (None, _marker(_GREY, 2, "cross2"), tr("No score"))])


def _marker(colour: str, size: float = 2, shape: str = "circle", outline: str = "#333333") -> Any:
    symbol = QgsMarkerSymbol.createSimple({"name": shape, "size": str(size), "color": colour})
    symbol.symbolLayer(0).setStrokeColor(QColor(outline))
    return symbol


def _added_field(layer: QgsVectorLayer, name: str) -> str:
    """Find a field that the tool added after the input's. It may be numbered or cut short."""
    matches = [field for field in layer.fields().names() if field.lower().startswith(name[:8])]
    return matches[-1] if matches else ""


def _categories(field: str, classes: Iterable[tuple[Any, QgsSymbol, str]]) -> QgsFeatureRenderer:
    return QgsCategorizedSymbolRenderer(field, [QgsRendererCategory(*item) for item in classes])


def _limits(layer: QgsVectorLayer, field: str) -> list[float]:
    extremes = layer.minimumAndMaximumValue(layer.fields().indexOf(field))
    return [float(value) if isinstance(value, int | float) else 0.0 for value in extremes]


def _range_label(low: float, high: float) -> str:
    return tr("{} to {}").format(f"{low:.3g}", f"{high:.3g}")


def _graduated(layer: QgsVectorLayer, field: str) -> QgsFeatureRenderer:
    low, high = _limits(layer, field)
    low, high = (0, 1) if low >= 0 and high <= 1 else (low, high)
    edges = [low + (high - low) * step / 5 for step in range(5)] + [high]
    ranges = [
        QgsRendererRange(*ends, _marker(colour, 2.2), _range_label(*ends))
        for ends, colour in zip(pairwise(edges), SCORE_COLOURS, strict=False)
    ]
    return _ordered(_ranges(field, ranges), QgsExpression.quotedColumnRef(field))


def _ranges(field: str, ranges: list[QgsRendererRange]) -> QgsFeatureRenderer:
    # A style file rounds the bounds, which must not leave out the extreme points.
    margin = 1e-6 * (ranges[-1].upperValue() - ranges[0].lowerValue())
    ranges[0].setLowerValue(ranges[0].lowerValue() - margin)
    ranges[-1].setUpperValue(ranges[-1].upperValue() + margin)
    return QgsGraduatedSymbolRenderer(field, ranges)


def _ordered(renderer: QgsFeatureRenderer, expression: str) -> QgsFeatureRenderer:
    renderer.setOrderBy(QgsFeatureRequest.OrderBy([QgsFeatureRequest.OrderByClause(expression)]))
    renderer.setOrderByEnabled(True)
    return renderer
