"""Points with their values, as the background and survey tools write them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sdm_engine.base.errors import OutputError
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.base.reprs import short_repr
from sdm_engine.data import geodesy
from sdm_engine.data.delimited import write_table
from sdm_engine.data.geodesy import Points
from sdm_engine.data.rows import frame_of_table

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class PointTable:
    """Points in the layers' CRS, and columns that begin with their coordinates."""

    points: Points
    columns: dict[str, np.ndarray]

    __repr__ = short_repr

    def __len__(self) -> int:
        return len(self.points)

    @classmethod
    def of(
        cls,
        points: Points,
        attributes: Mapping[str, np.ndarray],
        variables: Sequence[str],
        values: np.ndarray,
    ) -> "PointTable":
        """Join coordinates (in degrees, so that a CSV needs no CRS), attributes and values."""
        lonlat = points.to(geodesy.LONLAT)
        axes = ("longitude", "latitude") if points.crs else ("x", "y")
        columns = {axes[0]: lonlat.x, axes[1]: lonlat.y, **attributes}
        for name, column in zip(variables, values.T, strict=True):
            columns[f"{name}_value" if name.lower() in columns else name] = column
        return cls(points, columns)

    def to_frame(self) -> "pd.DataFrame":
        return frame_of_table(self.columns)

    def write(self, path: Path) -> None:
        write_table(path, {name: column.tolist() for name, column in self.columns.items()})


def staged_csv(outputs: Outputs, output: PathLike | None) -> Path | None:
    if output and Path(output).suffix.lower() != ".csv":
        raise OutputError(f"Points are written as CSV; end '{Path(output).name}' in .csv.")
    return outputs.stage(output) if output else None
