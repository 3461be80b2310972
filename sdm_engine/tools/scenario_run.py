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

# From two maps, the name of their map of change and any map of extrapolation, to the totals.
Compare = Callable[[Path, Path, str, Path | None], Change]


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
    """A forecast in progress. Its climates, from the baseline at 0, have `labels` and `files`."""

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
        """The futures of each period, by the name of the period's files."""
        groups = futures_by_period(self.labels)
        unique = safe_names([*self.files, *(f"consensus_{period}" for period in groups)])
        return dict(zip(unique[len(self.files) :], groups.values(), strict=True))

    def _map_of(self, index: int) -> Path:
        return self.folder.stage(SUITABILITY, self.files[index])

    def _pairs(self, futures: Sequence[int]) -> tuple[list[Path], list[Path]]:
        """The maps of these futures' baselines, and their own."""
        baselines = [baseline_among(self.labels, index) for index in futures]
        return list(map(self._map_of, baselines)), list(map(self._map_of, futures))

    def map_all(
        self,
        make_period: Callable[[Sequence[int], bool, Progress], Period],
        cut: float,
        cover: tuple[Band, HabitatFilter] | None,
        progress: Progress,
    ) -> None:
        """Map the baseline and the hindcasts, and then each period's futures and consensus."""
        count, result = len(self.labels), self.result
        baselines = [index for index in range(count) if index not in self.futures]
        done = 0
        for name, climates in {"": baselines, **self.periods}.items():
            step = progress.part(done / count, (done + len(climates)) / count)
            done += len(climates)
            period = make_period(climates, bool(name), step)
            files = [self.files[index] for index in climates]
            shares = map_period(period, files, name, cut, cover, self.folder)
            label = period.labels[0].period
            result.shares += [{"period": label, "source": k, "share": v} for k, v in shares.items()]
            if name and period.partition.holes:
                result.notes.append(f"{label}: {period.partition.holes}")

    def compare_all(self, compare: Compare, has_extrapolation: bool, progress: Progress) -> None:
        """Measure each future's and each period's range change, and map agreement and refugia."""
        quiet, folder = progress.quiet(), self.folder

        def change(before: Path, after: Path, name: str, novel: Path | None = None) -> Row:
            totals = compare(before, after, name, novel)
            self.result.zones += [{"scenario": name, **row} for row in totals.zone_rows()]
            return totals.row()

        rows = {}
        for done, index in enumerate(self.futures):
            progress.update(done / len(self.futures))
            name, base = self.files[index], baseline_among(self.labels, index)
            novel = folder.stage(EXTRAPOLATION, name) if has_extrapolation else None
            labels = {"scenario": name, **asdict(self.labels[index]), BASELINE: self.files[base]}
            rows[index] = labels | change(self._map_of(base), self._map_of(index), name, novel)
        self.result.scenarios = list(rows.values())
        for name, climates in self.periods.items():
            baselines, futures = self._pairs(climates)
            before = baselines[0]
            if len(set(baselines)) > 1:
                before = folder.stage(CONSENSUS, f"{name}_baseline")
                consensus(baselines, before, progress=quiet, across_periods=True)
            period = self.labels[climates[0]].period
            row: Row = {"scenario": name, "period": period, "scenarios": len(climates)}
            row |= change(before, folder.stage(CONSENSUS, name), name)
            if has_extrapolation and any(rows[index]["future_km2"] for index in climates):
                shares = [rows[index]["extrapolated_share"] for index in climates]
                row["extrapolated_share"] = float(np.nanmean(shares))
            self.result.periods.append(row)
            agreement(baselines, futures, folder.stage("agreement", name), progress=quiet)
        share = Refugia.among(self.settings).refugia_share
        pairs, path = self._pairs(self.futures), folder.stage("", "refugia.tif")
        area = agreement(*pairs, refugia=path, progress=quiet, refugia_share=share)
        self.result.notes.append(
            f"Refugia, which stay suitable in {share:.0%} of the scenarios, cover {area:,.0f} km²."
        )

    def disperse(self, barriers: LayerLike | None, progress: Progress) -> None:
        """Limit the ranges by dispersal, stepping each GCM and pathway through its own periods."""
        options = DispersalOptions.among(self.settings)
        if not options.km_per_decade:
            return
        chains: dict[Labels, list[tuple[int, Row]]] = {}
        for index, row in zip(self.futures, self.result.scenarios, strict=True):
            chains.setdefault(replace(self.labels[index], period=""), []).append((index, row))
        files = safe_names(chain.name for chain in chains)
        for name, steps in zip(files, chains.values(), strict=True):
            (start, *_), maps = self._pairs([index for index, _ in steps])
            path = self.folder.stage("dispersal", name)
            ranges = dispersal(
                start, maps, path, barriers=barriers, progress=progress, **asdict(options)
            )
            for (_, row), totals in zip(steps, ranges, strict=True):
                row.update({key: totals[key] for key in ("occupied_km2", "rci_limited")})

    def finish(self, progress: Progress) -> Forecast:
        """Write the tables, and log the ranges."""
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
            sizes = f"{row['current_km2']:,.0f} to {row['future_km2']:,.0f} km²"
            progress.log(f"{row['scenario']}: {sizes}{novel}.")
        if not all(row["current_km2"] for row in result.scenarios):
            result.notes.append(
                "The baseline range is empty, so the index and the shifts are undefined."
            )
        for note in result.notes:
            progress.log(note)
        result.layers = [self.folder.target(SUITABILITY, self.files[i]) for i in self.futures]
        result.maps = [path for path in self.folder.staged if path.suffix == ".tif"]
        return result
