"""Pairing the visits of a survey with those of its resurvey."""

from dataclasses import dataclass

import numpy as np

from sdm_engine.base.arrays import Floats, Integers
from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Options, option
from sdm_engine.base.progress import Progress
from sdm_engine.data import geodesy
from sdm_engine.data.geodesy import Points
from sdm_engine.data.sample import Dropped
from sdm_engine.data.tables import Table
from sdm_engine.evaluation.resurvey import Resurvey

_LEAST_SITES = 20


@dataclass(frozen=True)
class SitePairing(Options):
    effort_field: str = option(
        "",
        "Effort field",
        "How hard each visit looked, in both tables: hours, area, or the number of species "
        "recorded. Without it, a change in the number of sites found may be one of effort.",
    )
    site_field: str = option(
        "", "Site field", "Names each site in both tables. Without it, sites are paired by place."
    )
    same_site_km: float = option(
        0.01,
        "Visits are to one site within (km)",
        "For visits whose places differ a little, as those of trawls do.",
        low=0.0001,
        high=1000,
        advanced=True,
    )


@dataclass(frozen=True, eq=False)
class Visits:
    """A table's rows with their places, whether they `found` the species, and their `scores`."""

    table: Table
    points: Points
    found: Floats
    scores: Floats

    def usable(self, options: SitePairing, progress: Progress) -> tuple[Integers, Floats]:
        """The rows that have all that is needed, and their effort."""
        table, effort = self.table, np.ones(len(self.table))
        if options.effort_field:
            effort = table.parsed(table.position(options.effort_field))[0]
        faults = {
            "no coordinates": ~self.points.located,
            "no score": np.isnan(self.scores).any(axis=0),
            "no effort above 0": ~(effort > 0),
        }
        keep = np.ones(len(table), bool)
        for reason, rows in faults.items():
            if (rows & keep).any():
                progress.log(
                    str(Dropped.rows(f"rows of {table.name}", reason, table.rows[rows & keep]))
                )
            keep &= ~rows
        return np.flatnonzero(keep), effort[keep]


@dataclass(frozen=True, eq=False)
class PairedVisits:
    """For the survey and the resurvey, the rows at sites that both have, and each row's site."""

    visits: tuple[Visits, Visits]
    rows: list[Integers]
    sites: list[Integers]
    efforts: list[Floats] | None

    @classmethod
    def of(
        cls, first: Visits, second: Visits, options: SitePairing, progress: Progress
    ) -> "PairedVisits":
        both = first, second
        rows, efforts = zip(*(visits.usable(options, progress) for visits in both), strict=True)
        if options.site_field:
            labels = [
                v.table.texts(v.table.position(options.site_field)).to_numpy(str) for v in both
            ]
            keys = [np.char.lower(texts[used]) for texts, used in zip(labels, rows, strict=True)]
            shared = np.setdiff1d(np.intersect1d(keys[0], keys[1]), [""])
        else:
            keys = _sites_by_place(first.points.take(rows[0]), second.points.take(rows[1]), options)
            shared = np.intersect1d(keys[0], keys[1])
        if len(shared) < _LEAST_SITES:
            raise InputError(
                f"{first.table.name} and {second.table.name} share {len(shared)} usable sites, and "
                f"{_LEAST_SITES} are needed; name the site field, or let visits lie farther apart."
            )
        paired = [np.isin(key, shared) for key in keys]
        lone = [f"{(~p).sum():,} rows of {v.table.name}" for p, v in zip(paired, both, strict=True)]
        progress.log(f"{len(shared):,} sites are in both surveys; {' and '.join(lone)} are not.")
        return cls(
            both,
            [used[pair] for used, pair in zip(rows, paired, strict=True)],
            [np.searchsorted(shared, key[pair]) for key, pair in zip(keys, paired, strict=True)],
            [e[p] for e, p in zip(efforts, paired, strict=True)] if options.effort_field else None,
        )

    def first_means(self, values: np.ndarray) -> Floats:
        """Each site's mean of some values of the survey's rows."""
        return np.bincount(self.sites[0], values[self.rows[0]]) / np.bincount(self.sites[0])

    @property
    def points(self) -> Points:
        """Each site's first place."""
        first = np.unique(self.sites[0], return_index=True)[1]
        return self.visits[0].points.take(self.rows[0][first])

    def resurvey(self, now: Floats, forecast: Floats) -> Resurvey:
        """Join what was found to each site's first probability, and each later visit's."""
        (first, second), sites, effort = self.visits, self.sites, None
        if self.efforts is not None:
            before = np.bincount(sites[0], self.efforts[0]) / np.bincount(sites[0])
            effort = np.log([self.efforts[1], before[sites[1]]])
        directions = self.points.in_space() * (self.points.crs is not None)
        found = second.found[self.rows[1]] > 0
        return Resurvey(
            self.first_means(first.found > 0), now, directions, sites[1], forecast, found, effort
        )


def _sites_by_place(first: Points, second: Points, options: SitePairing) -> list[np.ndarray]:
    """Each row's site, or -1. A row that is near no earlier site of the survey starts one."""
    from scipy.spatial import KDTree

    places = geodesy.positions_km(first), geodesy.positions_km(second.to(first.crs))
    distinct = np.unique(places[0], axis=0)
    tree, covered, centres = KDTree(distinct), np.zeros(len(distinct), bool), []
    for index, place in enumerate(distinct):
        if not covered[index]:
            covered[tree.query_ball_point(place, options.same_site_km)] = True
            centres.append(index)
    tree, most = KDTree(distinct[centres]), options.same_site_km * (1 + 1e-9)
    nearest = (tree.query(np.nan_to_num(part), distance_upper_bound=most) for part in places)
    return [np.where(np.isfinite(gaps), sites, -1) for gaps, sites in nearest]
