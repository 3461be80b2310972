"""Fetched rows as a cleaned table, and the data sets that they came from."""

from dataclasses import dataclass, replace

import numpy as np

from sdm_engine.base.arrays import Flags
from sdm_engine.base.progress import Progress
from sdm_engine.data import geodesy
from sdm_engine.data.geodesy import Points
from sdm_engine.data.tables import Table
from sdm_engine.prepare.records.cleaning import Cleaning, faults_of_rows, first_reasons
from sdm_engine.prepare.records.fields import CITATION_COLUMN, Fields
from sdm_engine.prepare.records.screening import counted
from sdm_engine.sources.gbif.search import COLUMNS, Row


@dataclass(frozen=True, eq=False)
class Fetched:
    """Records, and why each is rejected ("" for one that is kept)."""

    table: Table
    points: Points
    reasons: np.ndarray

    @classmethod
    def cleaned(cls, name: str, rows: list[Row], max_uncertainty_m: float) -> "Fetched":
        """Apply the rules that every fit applies. Repeats stay, since they show effort."""
        import pandas as pd

        table = Table(name, pd.DataFrame(rows, np.arange(1, len(rows) + 1), COLUMNS), decimals=".")
        x, y = (table.parsed(table.position(f"decimal{a}"))[0] for a in ("Longitude", "Latitude"))
        points, options = Points(x, y, geodesy.LONLAT), Cleaning(max_uncertainty_m)
        faults = faults_of_rows(table, points, np.zeros(len(rows), np.int64), Fields(), options)
        return cls(table, points, first_reasons(len(rows), faults))

    @property
    def keep(self) -> Flags:
        return self.reasons == ""

    @property
    def ids(self) -> list[str]:
        return list(self.table.frame["gbifID"][self.keep])

    def rejecting(self, rows: Flags, reason: str) -> "Fetched":
        return replace(self, reasons=np.where(rows & self.keep, reason, self.reasons))

    def among(self, ids: set[str]) -> "Fetched":
        return self.rejecting(~self.table.frame["gbifID"].isin(ids).to_numpy(), "withdrawn")

    def cited(self, citation: str) -> Table:
        """Every row, with the citation and its place."""
        frame = self.table.frame.assign(**{CITATION_COLUMN: citation})
        return replace(self.table, frame=frame, geometry=self.points)

    def report(self, progress: Progress) -> None:
        for item in counted("records", self.table, self.reasons):
            progress.log(f"{self.table.name}: {item.count:,} left out: {item.reason}.")
        say = progress.log if 2 * self.keep.sum() >= len(self.table) else progress.warn
        say(f"{self.table.name}: kept {self.keep.sum():,} of {len(self.table):,} records.")


def data_sets(tables: list[Table]) -> dict[str, np.ndarray]:
    """The count of rows for each data set and licence. A row in two tables counts once."""
    import pandas as pd

    rows = pd.concat([table.frame for table in tables]).drop_duplicates("gbifID")
    counts = rows.groupby(["datasetKey", "license"]).size().reset_index(name="records")
    counts = counts.sort_values("records", ascending=False, kind="stable")
    counts["address"] = "https://www.gbif.org/dataset/" + counts["datasetKey"]
    return {
        name: counts[name].to_numpy() for name in ("datasetKey", "records", "license", "address")
    }
