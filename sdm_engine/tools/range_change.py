"""Two maps in; a map and totals of the range that is lost, kept and gained out."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np

from sdm_engine.arrays import Singles
from sdm_engine.errors import InputError
from sdm_engine.maps.range_change import (
    CHANGE_CLASSES,
    GAINED,
    KEPT,
    LOST,
    RangeChange,
    change_classes,
)
from sdm_engine.maps.range_details import Extent, shifts
from sdm_engine.maps.tally import Tally
from sdm_engine.outputs import Outputs, PathLike
from sdm_engine.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.raster import tags
from sdm_engine.raster.band import LayerLike
from sdm_engine.raster.grid import Grid, Tile
from sdm_engine.raster.writer import Content
from sdm_engine.raster.zones import Zones
from sdm_engine.tables import Table
from sdm_engine.tools.inputs import paths_of
from sdm_engine.tools.map_files import single_band, write_maps
from sdm_engine.tools.presence import Cuts, measured_stack
from sdm_engine.tools.subject import subject_tags

CHANGE = "change"

_AREAS = "current_km2", "future_km2", "lost_km2", "kept_km2", "gained_km2"


@dataclass(frozen=True, eq=False)
class Change(RangeChange):
    """A range's change with its details. Tiles' changes add up.

    `by_zone` is keyed by 4 × zone + class. `novel` holds the future range, and in the keys above 10
    all land, by code of extrapolation.
    """

    current: Extent = Extent.nothing()  # noqa: RUF009 (it is frozen)
    future: Extent = Extent.nothing()  # noqa: RUF009
    by_zone: Tally = Tally()  # noqa: RUF009
    novel: Tally = Tally()  # noqa: RUF009
    zone_names: tuple[str, ...] = ()

    def __add__(self, other: RangeChange) -> "Change":
        assert isinstance(other, Change)
        details = {
            k: getattr(self, k) + getattr(other, k)
            for k in ("current", "future", "by_zone", "novel")
        }
        return replace(self, **vars(super().__add__(other)), **details)

    def row(self) -> dict[str, float]:
        """The future range assumes unlimited dispersal; with none, it is the kept area."""
        row = {name: getattr(self, name) for name in (*_AREAS, "rci")}
        row["rci_no_dispersal"] = (
            self.kept_km2 / self.current_km2 - 1 if self.current_km2 else np.nan
        )
        if self.novel.keys.size:
            keys, areas = self.novel.keys, self.novel.sums
            beyond = float(areas[(keys == 1) | (keys == 2)].sum())
            row["extrapolated_share"] = beyond / self.future_km2 if self.future_km2 else np.nan
            row["novel_class_km2"] = float(areas[keys == 12].sum())
        row |= {name: getattr(self, name) for name in ("left_out_km2", "shift_km", "shift_bearing")}
        return row | shifts(self.current, self.future)

    def zone_rows(self) -> list[dict[str, str | float]]:
        zones, classes = np.divmod(self.by_zone.keys, 4)
        distinct, places = np.unique(zones, return_inverse=True)
        areas = np.zeros((len(distinct), 4))
        areas[places, classes] = self.by_zone.sums
        rows: list[dict[str, str | float]] = []
        for zone, own in zip(distinct.tolist(), areas, strict=True):
            change, name = (
                RangeChange(own, np.zeros((4, 3))),
                self.zone_names[zone] if self.zone_names else str(zone),
            )
            rows.append(
                {"zone": name, "zone_km2": float(own.sum())}
                | {k: getattr(change, k) for k in (*_AREAS, "rci")}
            )
        return rows


def range_change(
    current: LayerLike,
    future: LayerLike,
    output: PathLike | None = None,
    *,
    threshold: float | None = None,
    elevation: LayerLike | None = None,
    extrapolation: LayerLike | None = None,
    zones: LayerLike | Table | None = None,
    zone_field: str = "",
    progress: Progress = DEFAULT_PROGRESS,
    threads: int = 0,
) -> Change:
    """Compare two maps over the cells where both have data, on the current map's grid.

    Without `threshold`, each map is cut at the one that it carries, or must be binary. `zones` are
    a raster of whole numbers, or polygons named by `zone_field`.
    """
    bands = [single_band(layer) for layer in (current, future)]
    extras = {
        name: replace(single_band(layer), categorical=name != "elevation")
        for name, layer in (("elevation", elevation), ("novel", extrapolation), ("zones", zones))
        if layer is not None and not isinstance(layer, Table)
    }
    stack, cuts = measured_stack(bands, list(extras.values()), progress), Cuts(bands, threshold)
    polygons = _polygon_zones(zones, zone_field, stack.grid) if isinstance(zones, Table) else None

    def work(tile: Tile, values: Singles) -> tuple[dict[str, Singles], Change]:
        before, after = cuts.binaries(values)
        classes, more = change_classes(before, after), dict(zip(extras, values[2:], strict=True))
        change = Change(**vars(RangeChange.of(before, after, stack.grid, tile)))
        if np.isnan(classes).all():
            return {CHANGE: classes}, change
        areas, heights = stack.grid.areas_km2(tile), more.get("elevation")
        ranges = [areas * ((classes == KEPT) | (classes == code)) for code in (LOST, GAINED)]
        now, later = (
            Extent.of(*pair, heights, stack.grid, tile)
            for pair in zip(ranges, values, strict=False)
        )
        by_zone = (
            Tally.of(4 * np.rint(more["zones"]).astype(float) + classes, areas)
            if "zones" in more
            else Tally()
        )
        if polygons is not None:
            parts = (
                Tally.of(4.0 * zone + classes[at][inside].astype(float), areas[at][inside])
                for zone, at, inside in polygons.within(tile)
            )
            by_zone = sum(parts, by_zone)
        novel = Tally()
        if "novel" in more:
            flagged = more["novel"] > 0
            codes, sizes = more["novel"][flagged], (ranges[1][flagged], areas[flagged])
            novel = Tally.of(np.r_[0, codes, 10 + codes], np.r_[0, *sizes])
        return {CHANGE: classes}, replace(
            change, current=now, future=later, by_zone=by_zone, novel=novel
        )

    with Outputs(paths_of(stack.bands, zones)) as outputs:
        kept = tags.SPECIES, tags.GCM, tags.EMISSIONS, tags.PERIOD
        about = {key: bands[1].tags[key] for key in kept if key in bands[1].tags}
        content = Content(["range change"], CHANGE_CLASSES, subject_tags(bands[1:2]) | about)
        files = {CHANGE: (outputs.stage(output), content)} if output else {}
        change = reduce(add, write_maps(stack, files, work, progress, threads))
        if not change.areas_km2.any():
            raise InputError(
                f"{bands[0].file_name} and {bands[1].file_name} have no cell with data in common; "
                "check that they cover the same area and have the right CRS."
            )
    for band, cut in zip(bands, cuts.own, strict=True):
        if cut is not None:
            progress.log(f"{band.file_name} is cut at {cut:.6g}.")
    _log_change(change, progress)
    return replace(change, zone_names=polygons.names if polygons else ())


def _polygon_zones(table: Table, field: str, grid: Grid) -> Zones:
    """With no field, all the polygons are one zone."""
    import shapely

    if table.shapes is None:
        raise InputError(f"{table.name} holds no polygons; give polygons or a raster as the zones.")
    labels = list(table.texts(table.position(field))) if field else [table.name] * len(table)
    return Zones.of(labels, shapely.from_wkb(table.shapes.wkb), table.shapes.crs, grid)


def _log_change(change: RangeChange, progress: Progress) -> None:
    progress.log(
        f"The range goes from {change.current_km2:,.0f} to {change.future_km2:,.0f} km²: "
        f"{change.lost_km2:,.0f} lost, {change.kept_km2:,.0f} kept, "
        f"{change.gained_km2:,.0f} gained."
    )
    if change.left_out_km2:
        progress.log(
            f"{change.left_out_km2:,.0f} km² have data in one period only and are left out; "
            f"{change.range_left_out_km2:,.0f} km² of them are suitable."
        )
    if not change.current_km2:
        progress.warn("The current range is empty, so the index and the shift are undefined.")
    elif not change.future_km2:
        progress.warn("The whole range is lost, so the shift is undefined.")
