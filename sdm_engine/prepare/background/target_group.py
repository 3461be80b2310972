"""The other species that a target group records, and the random points that join its sites."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sdm_engine.base import names, seeds
from sdm_engine.base.arrays import Flags, Integers
from sdm_engine.data import geodesy
from sdm_engine.data.tables import Table
from sdm_engine.prepare.background.options import MOST_POINTS
from sdm_engine.prepare.background.sources import (
    BackgroundPoints,
    BackgroundSources,
    PreparationLog,
    site_keys,
)
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.response import presence_in
from sdm_engine.prepare.records.species import Records, species_column, wide_columns
from sdm_engine.prepare.records.taxa import Taxa
from sdm_engine.prepare.values.extraction import Sites, all_points

MOST_SPECIES = 60
_LEAST_SITES = 3
# A species at this share of the presences may be the modelled one under another name, and would
# tell a fold of the presences that it holds out.
_SAME_SPECIES = 0.9
_SITES_FOR_A_RANDOM_POINT = 4
_NEIGHBOURS, _AREA_SHARE = 5, 0.4


def community_of(
    records: Records,
    presences: Sites,
    group: BackgroundPoints | None,
    sources: BackgroundSources,
    fields: Fields,
    log: PreparationLog,
) -> Flags | None:
    """The other species at the presences and then at the group's sites, if any are named."""
    if group is None or group.point_of_row is None or sources.points_table is None:
        return None
    table, n_sites = sources.points_table.table, len(group.weights)
    detections = _Detections.of(table, group.point_of_row, fields, records.species)
    community = None
    if detections is not None:
        community = detections.community(_shared_sites(presences, group.sites), n_sites)
    named = "no other species at three sites or more" if community is None else "other species"
    log.notes.append(f"The target group has {n_sites:,} sites, and names {named}.")
    return community


def with_random_points(
    group: BackgroundPoints | None,
    sources: BackgroundSources,
    random_points: Callable[[int], BackgroundPoints] | None,
    wanted: bool,
    seed: int,
    log: PreparationLog,
) -> BackgroundPoints | None:
    """A target group's sites and then random points. `random_points` may give more than asked."""
    if group is None or group.point_of_row is None:
        return group
    if not wanted:
        if sources.random_table is not None:
            log.cautions.append(
                f"Only the target group is used, and not {sources.random_table.table.name}; "
                "to use both, add random background to the target group."
            )
        return group
    if random_points is None:
        return _weight_partly_by_area(group, log)
    count = len(group.weights) // _SITES_FOR_A_RANDOM_POINT
    pool = random_points(min(max(count, 10), MOST_POINTS))
    order = seeds.generator(seed, "beside").permutation(len(pool.weights))
    extra = pool.take(np.sort(order[:count]))
    if not (count := len(extra.weights)):
        return group
    log.notes.append(f"{count:,} random points join the target group as background.")
    sites = Sites(
        np.r_[group.sites.ids, np.zeros(count, np.int64)],
        np.vstack([group.sites.values, extra.sites.values]),
        all_points([group.sites.points, extra.sites.points]),
    )
    weights = np.r_[group.weights, extra.weights / extra.weights.mean()]
    return BackgroundPoints(sites, weights, np.ones(len(weights), np.int64))


def _weight_partly_by_area(group: BackgroundPoints, log: PreparationLog) -> BackgroundPoints:
    """In place of random points, weight isolated sites up for the unvisited land around them."""
    from scipy.spatial import KDTree

    points = group.sites.points
    if points is None or not points.located.all() or len(points) <= _NEIGHBOURS:
        return group
    places = geodesy.positions_km(points)
    areas = KDTree(places).query(places, [_NEIGHBOURS + 1])[0][:, 0] ** 2
    # A few remote sites would otherwise take most of the weight.
    areas = np.minimum(areas, np.quantile(areas, 0.97))
    if not areas.any():
        return group
    log.notes.append("With no random points, the group's sites are partly weighted by area.")
    return replace(group, weights=1 - _AREA_SHARE + _AREA_SHARE * areas / areas.mean())


def _shared_sites(presences: Sites, group: Sites) -> Integers:
    """The group's site of each presence, or -1."""
    presence_keys, group_keys = site_keys(presences), site_keys(group)
    if presence_keys.shape[1:] != group_keys.shape[1:]:
        presence_keys, group_keys = presences.values, group.values
    keys, count = np.concatenate([group_keys, presence_keys]), len(group_keys)
    places = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
    sites = np.full(len(places), -1)
    sites[places[:count]] = np.arange(count)
    return sites[places[count:]]


@dataclass(frozen=True, eq=False)
class _Detections:
    """Distinct pairs of a site and a species. The modelled species is not among them."""

    sites: Integers
    species: Integers

    @classmethod
    def of(cls, table: Table, sites: Integers, fields: Fields, modelled: str) -> Self | None:
        """Read a table, or None if it names no species. `sites` has each row's site, or -1."""
        shared = names.positions_named((names.plain(fields.species_field),), table.columns)
        reading = Fields(species_field=fields.species_field if shared else "")
        if (column := species_column(table, reading)) is not None:
            taxa = Taxa.of(table, column)
            named = np.array([bool(name) for name in taxa.species])[taxa.of_rows]
            detected = named & ~taxa.rows_of(modelled)[0] & (presence_in(table, reading)[1] != 0)
            rows, species = np.flatnonzero(detected), taxa.of_rows[detected]
        elif wide := wide_columns(table, reading):
            others = [names.plain(table.columns[i]) != names.plain(modelled) for i in wide]
            counts = np.column_stack([table.parsed(i)[0] for i in wide])
            rows, species = np.nonzero((counts > 0) & others)
        else:
            return None
        pairs = np.unique(np.column_stack([sites[rows], species])[sites[rows] >= 0], axis=0)
        return cls(pairs[:, 0], pairs[:, 1]) if len(pairs) else None

    def community(self, shared_sites: Integers, n_sites: int) -> Flags | None:
        """Which species each row has: (presences and then sites, species).

        A site with a presence hands its species to that presence, so that it counts once. The
        species beyond the commonest share the last column. -1 is a presence at no site.
        """
        shared = np.isin(self.sites, shared_sites)
        counts = np.bincount(self.species)
        alike = np.bincount(self.species[shared], minlength=len(counts))
        n_shared = len(np.unique(shared_sites[shared_sites >= 0]))
        keep = (alike < _SAME_SPECIES * n_shared) | (alike == 0)
        # Ties are broken by the first site, so that the spelling of names cannot matter.
        firsts = np.full(len(counts), n_sites)
        np.minimum.at(firsts, self.species, self.sites)
        order = np.lexsort((firsts, -counts))
        chosen = order[(keep & (counts >= _LEAST_SITES))[order]][:MOST_SPECIES]
        if not chosen.size:
            return None
        columns = np.full(len(counts), len(chosen))
        columns[chosen] = np.arange(len(chosen))
        # The spare row is that of presences at no site of the group.
        recorded = np.zeros((n_sites + 1, len(chosen) + 1), bool)
        used = keep[self.species]
        recorded[self.sites[used], columns[self.species[used]]] = True
        at_presences = recorded[shared_sites]
        recorded[shared_sites] = False
        rows = np.vstack([at_presences, recorded[:-1]])
        return rows[:, rows.any(axis=0)]
