"""A map's years, for the temporal controller."""

import re
from collections.abc import Sequence
from itertools import pairwise

from qgis.core import Qgis, QgsDateTimeRange, QgsRasterLayer
from qgis.PyQt.QtCore import QDateTime, Qt

# The first year, and the one after the last.
Years = tuple[int, int]

_PERIOD = re.compile(r"(\d{4})(?:[-–_](\d{4})|(s))?")


def years_of(period: str) -> Years | None:
    """Read the years of a period such as 2041-2060, 2050s or 2050. The LGM, say, has none."""
    match = _PERIOD.fullmatch(period)
    if not match:
        return None
    return int(match[1]), int(match[2] or match[1]) + (10 if match[3] else 1)


def time_range(years: Years) -> QgsDateTimeRange:
    """Convert years to a range that ends a second early, so that periods never show together."""
    start, end = (
        QDateTime.fromString(f"{year:04}-01-01T00:00:00Z", Qt.DateFormat.ISODate) for year in years
    )
    return QgsDateTimeRange(start, end.addSecs(-1))


def show_during(layer: QgsRasterLayer, years: Years) -> None:
    timing = layer.temporalProperties()
    timing.setMode(Qgis.RasterTemporalMode.FixedTemporalRange)
    timing.setFixedTemporalRange(time_range(years))
    timing.setIsActive(True)


def show_bands_from(layer: QgsRasterLayer, years: Sequence[int]) -> None:
    """Show each band from its year to the next band's, and the last as long as the one before."""
    end = years[-1] + (years[-1] - years[-2] if len(years) > 1 else 1)
    spans = map(time_range, pairwise([*years, end]))
    timing = layer.temporalProperties()
    timing.setMode(Qgis.RasterTemporalMode.FixedRangePerBand)
    timing.setFixedRangePerBand(dict(enumerate(spans, 1)))
    timing.setIsActive(True)
