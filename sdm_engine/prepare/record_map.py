"""Where a fit's records lie, which were left out and why, and the region around them."""

from dataclasses import dataclass

import numpy as np

from sdm_engine.base.progress import Progress
from sdm_engine.data import geodesy
from sdm_engine.data.geodesy import Points
from sdm_engine.data.tables import Table
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.locating import require_points
from sdm_engine.prepare.region.outlines import buffer_of
from sdm_engine.prepare.region.spread import one_in_each_cube
from sdm_engine.prepare.region.study_area import StudyArea
from sdm_engine.prepare.training import REPEATS, Training

# For drawing, records this many times nearer than the region's radius share a circle.
_CUBES_PER_RADIUS = 25


@dataclass(frozen=True, eq=False)
class RecordMap:
    """Distinct places, in the records' own CRS. A repeat within a cell counts as kept.

    `left_out` holds them by reason. There is no `region` if background may come from every cell.
    """

    presences: Points
    absences: Points
    left_out: dict[str, Points]
    region: StudyArea | None

    @classmethod
    def of(
        cls,
        table: Table,
        fields: Fields,
        training: Training,
        area: StudyArea | None,
        progress: Progress,
    ) -> "RecordMap":
        """Map the rows of the `table` that the training was assembled from."""
        points, sample = require_points(table, fields), training.sample

        def places(*rows: np.ndarray) -> Points:
            chosen = points.take(np.isin(table.rows, np.concatenate(rows)) & points.located)
            distinct = np.unique(chosen.x + 1j * chosen.y)
            return Points(distinct.real, distinct.imag, points.crs)

        dropped = {
            item.reason: item.numbers
            for item in training.dropped
            if item.what == "records" and item.numbers is not None
        }
        repeats = [dropped.pop(reason) for reason in list(dropped) if reason.startswith(REPEATS)]
        presences = places(sample.ids[sample.present], *repeats)
        left_out = {reason: places(rows) for reason, rows in dropped.items()}
        # The ids of background are rows of another table.
        absent = ~sample.present & (not sample.background)
        return cls(
            presences,
            places(sample.ids[absent]),
            {reason: found for reason, found in left_out.items() if len(found)},
            area or _around(presences, training.region_km, progress),
        )


def _around(presences: Points, radius_km: float, progress: Progress) -> StudyArea | None:
    if not radius_km or presences.crs is None:
        return None
    _, cubes = one_in_each_cube(geodesy.positions_km(presences), radius_km / _CUBES_PER_RADIUS)
    return buffer_of(presences.take(np.unique(cubes, return_index=True)[1]), radius_km, progress)
