"""Repeat visits to sites, from a row for each visit or a column for each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.arrays import Flags, Floats, Integers
from sdm_engine.base.errors import InputError, listing
from sdm_engine.data.sample import Dropped, Sample
from sdm_engine.data.tables import Table
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.response import presence_in
from sdm_engine.prepare.records.species import Records
from sdm_engine.prepare.values.extraction import sites_in, variables_in

VISIT = "visit"
OCCUPANCY_SCALE = "probability of occupancy"


@dataclass(frozen=True, eq=False)
class Visits:
    """The visits that were made. `rows` has their detections and covariates.

    `sites` holds the id of each visit's site: the number of the table's row that describes it.
    """

    sites: Integers
    rows: Sample

    def to(self, sample: Sample) -> "Visits":
        """Only the visits to the sites of a sample."""
        kept = np.isin(self.sites, sample.ids)
        return Visits(self.sites[kept], self.rows.take(kept))

    def places_in(self, sample: Sample) -> Integers:
        order = np.argsort(sample.ids)
        return order[np.searchsorted(sample.ids, self.sites, sorter=order)]


def long_visits(
    table: Table,
    fields: Fields,
    site_field: str,
    site_columns: Sequence[str],
    covariates: Sequence[str],
    categorical: Sequence[str],
) -> tuple[Records, Visits]:
    """Read a table with a row for each visit. Just one of a site's rows needs `site_columns`."""
    import pandas as pd

    column, detected = presence_in(table, fields)
    if column is None:
        raise InputError(
            f"{table.name} does not say what each visit found; choose the response field."
        )
    labels = table.texts(table.position(site_field)).str.removesuffix(".0").str.casefold()
    if (empty := (labels == "").to_numpy(bool)).any():
        raise InputError(
            f"Row {table.rows[empty][0]} of {table.name} has no '{site_field}'; give every row one."
        )
    codes = pd.factorize(labels)[0]
    variables = variables_in([table], site_columns, _among(categorical, site_columns))
    values = sites_in(table, variables).values
    fullest = np.lexsort((np.isnan(values).sum(axis=1), codes))
    chosen = fullest[np.unique(codes[fullest], return_index=True)[1]]
    for index, differs in enumerate((np.abs(values - values[chosen[codes]]) > 0).T):
        if differs.any():
            raise InputError(
                f"{table.cell(table.position(site_columns[index]), differs)}, unlike another visit "
                "to that site; give a site one value, or use it as a detection covariate."
            )
    return _records_and_visits(table, chosen[codes], detected, table, covariates, categorical)


def wide_visits(
    table: Table, visit_fields: Sequence[str], covariates: Sequence[str], categorical: Sequence[str]
) -> tuple[Records, Visits]:
    """Read a table with a column for each visit. A covariate has one, or wind1, wind2 and so on."""
    import pandas as pd

    visits = [table.columns[table.position(name)] for name in visit_fields]
    if len(set(visits)) < max(len(visits), 2):
        raise InputError(f"The visit fields are {listing(visits)}; choose two or more, each once.")
    detected = np.concatenate([presence_in(table, Fields(name))[1] for name in visits])
    stacked, categorical = {}, list(categorical)
    for name in covariates:
        if name == VISIT and name not in table.columns:
            stacked[name] = np.repeat(np.array(visits, object), len(table))
            categorical.append(name)
        else:
            columns = _covariate_columns(table, name, visits)
            stacked[name] = np.concatenate([table.texts(k).to_numpy(object) for k in columns])
    rows = np.tile(np.arange(len(table)), len(visits))
    long = replace(table.only([]), frame=pd.DataFrame(stacked, table.rows[rows]), geometry=None)
    return _records_and_visits(table, rows, detected, long, covariates, categorical)


def _covariate_columns(table: Table, name: str, visits: Sequence[str]) -> list[int]:
    """A covariate's column for each visit, paired by the number ending both names, or in order."""
    if names.positions_named((names.plain(name),), table.columns):
        return [table.position(name)] * len(visits)
    pattern = re.compile(rf"{re.escape(names.plain(name))}(\d+)")
    numbered = {
        int(match[1]): index
        for index, column in enumerate(table.columns)
        if (match := pattern.fullmatch(names.plain(column)))
    }
    ends = [int(match[0]) for text in visits if (match := re.search(r"\d+$", text))]
    if len(set(ends)) == len(visits) and set(ends) <= set(numbered):
        return [numbered[number] for number in ends]
    if len(numbered) != len(visits):
        raise InputError(
            f"{table.name} has no column '{name}', and {len(numbered)} numbered ones for "
            f"{len(visits)} visits; name them {name}1, {name}2 and so on."
        )
    return [numbered[number] for number in sorted(numbered)]


def _among(wanted: Sequence[str], columns: Sequence[str]) -> list[str]:
    return [name for name in wanted if names.find(name, columns, "the fields") is not None]


def _records_and_visits(
    table: Table,
    site_rows: Integers,
    detected: Floats,
    visits: Table,
    covariates: Sequence[str],
    categorical: Sequence[str],
) -> tuple[Records, Visits]:
    """The usable sites and visits. `site_rows` has the row in `table` of each visit's site."""
    if len(np.unique(table.rows)) < len(table):
        raise InputError(f"{table.name} has features with several points; give each one point.")
    variables = variables_in([visits], covariates, _among(categorical, covariates))
    measured = sites_in(visits, variables)
    made: Flags = ~np.isnan(detected)
    dropped = measured.take(made).losses("visits", [variable.name for variable in variables])
    made &= measured.complete
    if not made.any():
        raise InputError(
            f"No visit in {table.name} has a result and every covariate; fill them in."
        )
    visited = np.unique(site_rows[made])
    if (unvisited := np.setdiff1d(site_rows, visited)).size:
        dropped.append(Dropped.rows("sites", "no usable visit", table.rows[unvisited]))
    ever = np.bincount(site_rows[made], detected[made])[visited] > 0
    if ever.all():
        raise InputError(
            f"The species was found at every site of {table.name}, so nothing tells where it is "
            "absent; include the sites where it was never found."
        )
    records = Records(table.take(visited), "", ever.astype(np.float64), tuple(dropped))
    rows = Sample.of(variables, measured.values[made], detected[made])
    return records, Visits(table.rows[site_rows[made]], rows)
