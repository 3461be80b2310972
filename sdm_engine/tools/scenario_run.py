"""The steps of a forecast: map every climate, compare each with its baseline, and tabulate."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np

from sdm_engine.base.options import Value
from sdm_engine.base.outputs import safe_names
from sdm_engine.base.progress import Progress
from sdm_engine.data.delimited import write_table
from sdm_engine.data.rows import Row, columns_of
from sdm_engine.maps.dispersal import DispersalOptions
from sdm_engine.maps.habitat import HabitatFilter
from sdm_engine.maps.range_details import Change
from sdm_engine.projection.forecast import CONSENSUS, Period, futures_by_period
from sdm_engine.projection.forecast_maps import OutputFolder, map_period
from sdm_engine.projection.projector import EXTRAPOLATION, SUITABILITY
from sdm_engine.raster.band import Band, LayerLike
from sdm_engine.scenarios.labels import Labels, baseline_among
from sdm_engine.tools.consensus import consensus
from sdm_engine.tools.dispersal import dispersal
from sdm_engine.tools.uncertainty import Refugia, agreement

BASELINE = "baseline"


@dataclass
class Forecast:
    """The rows of the output tables, and where the maps are. `layers` follow `scenarios`."""

    scenarios: list[Row] = field(default_factory=list)
    periods: list[Row] = field(default_factory=list)
    zones: list[Row] = field(default_factory=list)
    shares: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    layers: list[Path] = field(default_factory=list)
    maps: list[Path] = field(default_factory=list)


@dataclass
class ForecastRun:
    """The climates are numbered, the baseline 0, and have `labels` and `files` names."""

    folder: OutputFolder
    labels: list[Labels]
    files: list[str]
    settings: dict[str, Value]
    result: Forecast = field(default_factory=Forecast)

    @property
    def futures(self) -> list[int]:
        return [i for i, labels in enumerate(self.labels) if i and not labels.is_hindcast]

    @property
    def periods(self) -> dict[str, list[int]]:
        """By file name."""
        groups = futures_by_period(self.labels)
        unique = safe_names([*self.files, *(f"consensus_{period}" for period in groups)])
        return dict(zip(unique[len(self.files) :], groups.values(), strict=True))

    def baseline_of(self, index: int) -> int:
        return baseline_among(self.labels, index)

    def scores(self, index: int) -> Path:
        return self.folder.stage(SUITABILITY, self.files[index])

    def map_all(
        self,
        period: Callable[[Sequence[int], bool, Progress], Period],
        cut: float,
        cover: tuple[Band, HabitatFilter] | None,
        progress: Progress,
    ) -> None:
        groups = {"": [i for i in range(len(self.labels)) if i not in self.futures], **self.periods}
        done = 0
        for name, members in groups.items():
            step = progress.part(
                done / len(self.labels), (done := done + len(members)) / len(self.labels)
            )
            own = period(members, bool(name), step)
            shares = map_period(
                own, [self.files[i] for i in members], name, cut, cover, self.folder
            )
            if name:
                label = self.labels[members[0]].period
                self.result.shares += [
                    {"period": label, "source": k, "share": v} for k, v in shares.items()
                ]
                self.result.notes += (
                    [f"{label}: {own.partition.holes}"] if own.partition.holes else []
                )

    def compare_all(
        self,
        change: Callable[[Path, Path, str, Path | None], Change],
        flagged: bool,
        progress: Progress,
    ) -> None:
        quiet, rows = progress.quiet(), {}
        for count, index in enumerate(self.futures):
            progress.update(count / len(self.futures))
            name, base = self.files[index], self.baseline_of(index)
            found = change(
                self.scores(base),
                self.scores(index),
                name,
                self.folder.stage(EXTRAPOLATION, name) if flagged else None,
            )
            rows[index] = {
                "scenario": name,
                **asdict(self.labels[index]),
                BASELINE: self.files[base],
                **found.row(),
            }
            self.result.zones += [{"scenario": name, **row} for row in found.zone_rows()]
        self.result.scenarios = list(rows.values())
        for name, members in self.periods.items():
            befores = [self.scores(self.baseline_of(index)) for index in members]
            before = befores[0]
            if len(set(befores)) > 1:
                before = self.folder.stage(CONSENSUS, f"{name}_baseline")
                consensus(befores, before, progress=quiet, across_periods=True)
            found, own = (
                change(before, self.folder.stage(CONSENSUS, name), name, None),
                [rows[i] for i in members],
            )
            row = {
                "scenario": name,
                "period": self.labels[members[0]].period,
                "scenarios": len(members),
                **found.row(),
            }
            if flagged and any(item["future_km2"] for item in own):
                row["extrapolated_share"] = float(
                    np.nanmean([item["extrapolated_share"] for item in own])
                )
            self.result.periods.append(row)
            self.result.zones += [{"scenario": name, **row} for row in found.zone_rows()]
            agreement(
                befores,
                list(map(self.scores, members)),
                self.folder.stage("agreement", name),
                progress=quiet,
            )
        pairs = (
            [self.scores(self.baseline_of(i)) for i in self.futures],
            list(map(self.scores, self.futures)),
        )
        least = asdict(Refugia.among(self.settings))
        area = agreement(
            *pairs, refugia=self.folder.stage("", "refugia.tif"), progress=quiet, **least
        )
        self.result.notes.append(
            f"Refugia, which stay suitable in {least['refugia_share']:.0%} of the scenarios, "
            f"cover {area:,.0f} km²."
        )

    def disperse(self, barriers: LayerLike | None, progress: Progress) -> None:
        """Each GCM and pathway is stepped through its own periods."""
        options = DispersalOptions.among(self.settings)
        if not options.km_per_decade:
            return
        chains: dict[Labels, list[tuple[int, Row]]] = {}
        for index, row in zip(self.futures, self.result.scenarios, strict=True):
            chains.setdefault(replace(self.labels[index], period=""), []).append((index, row))
        files = safe_names(chain.name for chain in chains)
        for name, steps in zip(files, chains.values(), strict=True):
            maps, start = (
                [self.scores(index) for index, _ in steps],
                self.scores(self.baseline_of(steps[0][0])),
            )
            found = dispersal(
                start,
                maps,
                self.folder.stage("dispersal", name),
                barriers=barriers,
                progress=progress,
                **asdict(options),
            )
            for (_, row), totals in zip(steps, found, strict=True):
                row.update({key: totals[key] for key in ("occupied_km2", "rci_limited")})

    def shown(self) -> list[str]:
        return [*self.periods, *(self.files[index] for index in self.futures)]

    def finish(self, progress: Progress) -> Forecast:
        result = self.result
        tables = {
            "range_change": result.scenarios,
            "consensus_change": result.periods,
            "zones": result.zones,
            "variance": result.shares,
        }
        for name, rows in tables.items():
            if rows:
                write_table(self.folder.stage("", f"{name}.csv"), columns_of(rows))
        for row in (*result.scenarios, *result.periods):
            beyond = row.get("extrapolated_share", np.nan)
            novel = "" if np.isnan(beyond) else f", {beyond:.0%} of it extrapolated"
            progress.log(
                f"{row['scenario']}: {row['current_km2']:,.0f} to {row['future_km2']:,.0f} "
                f"km²{novel}."
            )
        if not all(row["current_km2"] for row in result.scenarios):
            result.notes.append(
                "The baseline range is empty, so the index and the shifts are undefined."
            )
        for note in result.notes:
            progress.log(note)
        result.layers = [
            self.folder.target(SUITABILITY, self.files[index]) for index in self.futures
        ]
        result.maps = [path for path in self.folder.staged if path.suffix == ".tif"]
        return result
