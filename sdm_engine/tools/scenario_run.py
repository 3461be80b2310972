"""The steps of a forecast: map every climate, compare each with its baseline, and tabulate."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sdm_engine.base.errors import InputError, listing
from sdm_engine.base.options import Value
from sdm_engine.base.output_record import OutputFolder
from sdm_engine.base.outputs import safe_names
from sdm_engine.base.progress import Progress
from sdm_engine.base.reprs import short_repr
from sdm_engine.data.delimited import write_table
from sdm_engine.data.rows import Row, columns_of, frame_of_table
from sdm_engine.maps.dispersal import DispersalOptions
from sdm_engine.maps.habitat import HabitatFilter
from sdm_engine.maps.headline import headline_of, intervals, median_change
from sdm_engine.maps.horizon import Horizon
from sdm_engine.maps.range_change import check_cover
from sdm_engine.maps.range_details import Change
from sdm_engine.maps.reach import Reach
from sdm_engine.prepare.region.occupied import OccupiedArea
from sdm_engine.projection.forecast import (
    CONSENSUS,
    Group,
    Period,
    futures_by_pathway,
    futures_by_period,
)
from sdm_engine.projection.forecast_maps import PeriodNames, map_file, map_period
from sdm_engine.projection.lagged_maps import EXPECTED, LaggedMap
from sdm_engine.projection.projector import EXTRAPOLATION, SUITABILITY
from sdm_engine.raster import tags
from sdm_engine.raster.arrays import read_map
from sdm_engine.raster.band import Band, LayerLike, single_band
from sdm_engine.report.sentences import headline, horizon_loss
from sdm_engine.scenarios.labels import Labels, baseline_among
from sdm_engine.tools.consensus import consensus
from sdm_engine.tools.dispersal import dispersal
from sdm_engine.tools.forecast_plots import plot_forecast
from sdm_engine.tools.uncertainty import Refugia, agreement

if TYPE_CHECKING:
    import pandas as pd

BASELINE = "baseline"
SCENARIO_TOTALS = "range_change.csv"
TABLES = SCENARIO_TOTALS, "consensus_change.csv", "variance.csv"
ZONE_TOTALS, HORIZON_TOTALS = "zones.csv", "horizon.csv"
_DISPERSED = "occupied_km2", "rci_limited"

# From two maps, the name of any map of change and any map of extrapolation, to the totals.
Compare = Callable[[Path, Path, str, Path | None], Change]
# From a baseline's number and a future's, to the standard error of the share lost.
LossError = Callable[[int, int], float]


@dataclass
class Forecast:
    """The rows of the output tables, and where the maps are.

    `layers` follow `scenarios`, and `periods` has a row for each pathway and period. `horizon`
    has one for each pathway, and `occupied` is what the model's records cover.
    """

    scenarios: list[Row] = field(default_factory=list)
    periods: list[Row] = field(default_factory=list)
    zones: list[Row] = field(default_factory=list)
    shares: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    citations: list[str] = field(default_factory=list)
    layers: list[Path] = field(default_factory=list)
    maps: list[Path] = field(default_factory=list)
    horizon: list[Row] = field(default_factory=list)
    occupied: OccupiedArea | None = None
    folder: Path = Path()

    __repr__ = short_repr

    @property
    def tables(self) -> dict[str, "pd.DataFrame"]:
        """The tables that have rows, as DataFrames."""
        names = "periods", "scenarios", "zones", "shares", "horizon"
        return {name: frame_of_table(rows) for name in names if (rows := getattr(self, name))}

    def read(self, kind: str, scenario: str) -> Any:
        """A map as an xarray DataArray, such as the "change" of a table's `scenario`."""
        files = {(path.parent.name, path.stem): path for path in self.folder.glob("*/*.tif")}
        if (key := (kind, safe_names([scenario])[0])) not in files:
            others = sorted((stem for folder, stem in files if folder == kind), key=str.casefold)
            known = others or sorted({folder for folder, _ in files})
            raise InputError(f"There is no map {kind} of {scenario}; use {listing(known, 30)}.")
        return read_map(files[key])

    def plot(self, kind: str = "change", ax: Any = None, scenario: str = "") -> Any:
        """Draw each pathway's "loss", or the "change" in a `scenario`: by default the worst."""
        return plot_forecast(self.periods, self.scenarios, self.maps, kind, ax, scenario)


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

    @cached_property
    def pathways(self) -> dict[str, list[int]]:
        """The futures of each pathway and period, by the name of their pooled files."""
        groups = futures_by_pathway(self.labels)
        several = len({labels.emissions for labels in groups}) > 1
        names = [f"consensus_{labels.name if several else labels.period}" for labels in groups]
        unique = safe_names([*self.files, *names])[len(self.files) :]
        return dict(zip(unique, groups.values(), strict=True))

    def _map_of(self, index: int) -> Path:
        return self.folder.stage(map_file(SUITABILITY, self.files[index]))

    def _pairs(self, futures: Sequence[int]) -> tuple[list[Path], list[Path]]:
        """The maps of these futures' baselines, and their own."""
        baselines = [baseline_among(self.labels, index) for index in futures]
        return list(map(self._map_of, baselines)), list(map(self._map_of, futures))

    def map_all(
        self,
        make_period: Callable[[Sequence[int], Sequence[Group], Progress], Period],
        score_tags: dict[str, str],
        cover: tuple[Band, HabitatFilter] | None,
        progress: Progress,
    ) -> None:
        """Map the baseline and the hindcasts, and then each period's futures and consensus."""
        count, result, periods = len(self.labels), self.result, futures_by_period(self.labels)
        baselines = [index for index in range(count) if index not in self.futures]
        done, files = len(baselines), PeriodNames([self.files[index] for index in baselines])
        period = make_period(baselines, (), progress.part(0, done / count))
        map_period(period, files, score_tags, cover, self.folder)
        options = DispersalOptions.among(self.settings)
        names = safe_names(f"consensus_{label}" for label in periods)
        for name, (label, climates) in zip(names, periods.items(), strict=True):
            step = progress.part(done / count, (done + len(climates)) / count)
            done += len(climates)
            pathways = {k: group for k, group in self.pathways.items() if group[0] in climates}
            groups = [tuple(map(climates.index, group)) for group in pathways.values()]
            period = make_period(climates, groups, step)
            files = PeriodNames([self.files[index] for index in climates], list(pathways), name)
            km = Reach.among(self.settings).km_by(
                label, options.baseline_year, options.km_per_decade
            )
            map_tags = score_tags | {tags.REACH_KM: repr(km)}
            shares = map_period(period, files, map_tags, cover, self.folder)
            result.shares += [{"period": label, "source": k, "share": v} for k, v in shares.items()]
            if period.partition.holes:
                result.notes.append(f"{label}: {period.partition.holes}")

    def compare_all(
        self, compare: Compare, loss_error: LossError, has_extrapolation: bool, progress: Progress
    ) -> None:
        """Measure each future's change, sum up each pathway's, and map agreement and refugia."""
        quiet, folder = progress.quiet(), self.folder
        rows, errors, zones = {}, {}, {}
        for done, index in enumerate(self.futures):
            progress.update(done / len(self.futures))
            name, base = self.files[index], baseline_among(self.labels, index)
            novel = folder.stage(map_file(EXTRAPOLATION, name)) if has_extrapolation else None
            change = compare(self._map_of(base), self._map_of(index), name, novel)
            check_cover(change, f"The scenario {name}")
            labels = {"scenario": name, **asdict(self.labels[index]), BASELINE: self.files[base]}
            errors[index], zones[index] = loss_error(base, index), change.zone_rows()
            rows[index] = labels | change.row() | intervals([change.row()], [errors[index]])
            self.result.zones += [
                {"scenario": name, **row} | intervals([row], [errors[index]])
                for row in zones[index]
            ]
        self.result.scenarios = list(rows.values())
        for name, climates in self.pathways.items():
            baselines, futures = self._pairs(climates)
            before = baselines[0]
            if len(set(baselines)) > 1:
                before = folder.stage(map_file(CONSENSUS, f"{name}_baseline"))
                consensus(baselines, before, progress=quiet, across_periods=True)
            compare(before, folder.stage(map_file(CONSENSUS, name)), name, None)
            agreement(baselines, futures, folder.stage(map_file("agreement", name)), progress=quiet)
            first, own = self.labels[climates[0]], {index: rows[index] for index in climates}
            row: Row = {"scenario": name, "emissions": first.emissions, "period": first.period}
            row["scenarios"] = len(climates)
            self.result.periods.append(row | headline_of(own, errors))
            by_zone: dict[str, dict[int, Row]] = {}
            for index in climates:
                for row in zones[index]:
                    by_zone.setdefault(row["zone"], {})[index] = row
            for zone, parts in by_zone.items():
                labels = {"scenario": name, "zone": zone}
                self.result.zones.append(labels | headline_of(parts, errors))
        share = Refugia.among(self.settings).refugia_share
        pairs, path = self._pairs(self.futures), folder.stage("refugia.tif")
        area = agreement(*pairs, refugia=path, progress=quiet, refugia_share=share)
        self.result.notes.append(
            f"Refugia, which stay suitable in {share:.0%} of the scenarios, cover {area:,.0f} km²."
        )

    def add_lag(self, write: Callable[[Band, list[LaggedMap]], None], compare: Compare) -> None:
        """Map where each pathway is expected to find the species, and total that apart."""
        today, maps = self._map_of(0), []
        for name, climates in self.pathways.items():
            pooled = single_band(self.folder.stage(map_file(CONSENSUS, name))).tags
            own = {
                k: pooled[k] for k in (tags.EMISSIONS, tags.PERIOD, tags.REACH_KM) if k in pooled
            }
            pairs = [(baseline_among(self.labels, index), index) for index in climates]
            maps.append(LaggedMap(self.folder.stage(map_file(EXPECTED, name)), pairs, own))
        write(single_band(today), maps)
        for row, item in zip(self.result.periods, maps, strict=True):
            change = compare(today, item.path, "", None)
            row |= {"lost_share_lagged": change.lost_share, "rci_lagged": change.rci}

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
            path = self.folder.stage(map_file("dispersal", name))
            ranges = dispersal(
                start, maps, path, barriers=barriers, progress=progress, **asdict(options)
            )
            for (_, row), totals in zip(steps, ranges.to_dict("records"), strict=True):
                row.update({key: totals[key] for key in _DISPERSED})
        rows = dict(zip(self.futures, self.result.scenarios, strict=True))
        for row, climates in zip(self.result.periods, self.pathways.values(), strict=True):
            middle = median_change([rows[index] for index in climates])
            row.update({key: middle[key] for key in _DISPERSED})

    def finish(self, progress: Progress) -> Forecast:
        """Write the tables, and log the ranges."""
        result = self.result
        baseline_year = DispersalOptions.among(self.settings).baseline_year
        result.horizon = Horizon.among(self.settings).losses(result.periods, baseline_year)
        tables = result.scenarios, result.periods, result.shares, result.zones, result.horizon
        for name, rows in zip((*TABLES, ZONE_TOTALS, HORIZON_TOTALS), tables, strict=True):
            if rows:
                write_table(self.folder.stage(name), columns_of(rows))
        for row in result.scenarios:
            beyond = row.get("extrapolated_share", np.nan)
            novel = "" if np.isnan(beyond) else f", {beyond:.0%} extrapolated"
            sizes = f"{row['current_km2']:,.0f} to {row['future_km2']:,.0f} km²"
            progress.log(f"{row['scenario']}: {sizes}{novel}.")
        for row in result.periods:
            progress.log(headline(row, result.scenarios))
        for row in result.horizon:
            (progress.warn if np.isnan(row["lost_share"]) else progress.log)(horizon_loss(row))
        if not all(row["current_km2"] for row in result.scenarios):
            result.notes.append(
                "The baseline range is empty, so the index and the shifts are undefined."
            )
        for note in result.notes:
            progress.log(note)
        folder = self.folder.path
        result.layers = [folder / map_file(SUITABILITY, self.files[i]) for i in self.futures]
        result.maps = [folder / name for name in self.folder.staged if name.endswith(".tif")]
        return result
