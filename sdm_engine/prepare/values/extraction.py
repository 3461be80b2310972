"""The values of variables at the rows of a table, from rasters or from its own columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.arrays import Flags, Floats, Integers
from sdm_engine.base.errors import InputError, listing
from sdm_engine.base.progress import Progress
from sdm_engine.climate.possible import quantity_of
from sdm_engine.data.geodesy import Points
from sdm_engine.data.sample import Dropped, Variable
from sdm_engine.data.tables import Table
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.locating import locate_on
from sdm_engine.prepare.records.losses import why_missed
from sdm_engine.prepare.values.codes import without_codes
from sdm_engine.raster.stack import Stack


@dataclass(frozen=True, eq=False)
class Sites:
    """Rows with their values (rows, variables), NaN where missing. `cells` is set for rasters."""

    ids: Integers
    values: Floats
    points: Points | None
    cells: Integers | None = None

    @property
    def complete(self) -> Flags:
        return ~np.isnan(self.values).any(axis=1)

    def take(self, rows: Flags | Integers) -> "Sites":
        points = None if self.points is None else self.points.take(rows)
        cells = None if self.cells is None else self.cells[rows]
        return Sites(self.ids[rows], self.values[rows], points, cells)

    def losses(self, what: str, variables: Sequence[str]) -> list[Dropped]:
        """The incomplete rows, grouped by the first reason that applies."""
        missing = np.isnan(self.values)
        reasons: dict[str, Flags] = {}
        if self.cells is not None and self.points is not None:
            reasons["no coordinates"] = np.isnan(self.points.x) | np.isnan(self.points.y)
            reasons["outside the layers"] = self.cells < 0
            reasons["on a cell with no data, such as the sea"] = missing.all(axis=1)
        for index, name in enumerate(variables):
            reasons[f"no value of {name}"] = missing[:, index]
        dropped, explained = [], np.zeros(len(self.ids), bool)
        for reason, rows in reasons.items():
            if (rows & ~explained).any():
                dropped.append(Dropped.rows(what, reason, self.ids[rows & ~explained]))
            explained |= rows
        return dropped

    def log_losses(self, what: str, variables: Sequence[str], say: Callable[[str], None]) -> None:
        for loss in self.losses(what, variables):
            say(str(loss))


def sites_on(
    stack: Stack, table: Table, fields: Fields, progress: Progress, threads: int = 0
) -> Sites:
    """Look each row up in the layers. It is an error if none lies on a cell with data."""
    points = locate_on(table, fields, stack.grid.crs)
    cells = stack.grid.cells_at(points)
    values = stack.at_cells(cells, progress, threads).astype(np.float64)
    sites = Sites(table.rows, values, points, cells)
    if not sites.complete.any():
        raise InputError(
            f"No row of {table.name} lies on a cell where every layer has data; "
            f"{why_missed(stack, table, fields)}."
        )
    return sites


def variables_in(
    tables: Sequence[Table], columns: Sequence[str], categorical: Sequence[str]
) -> list[Variable]:
    """The variables that these columns hold. Classes may be numbers or text."""
    columns = [tables[0].columns[tables[0].position(name)] for name in columns]
    names.check_distinct(columns, [tables[0].name] * len(columns))
    classes = {names.require(name, columns, "the predictor fields") for name in categorical}
    variables = []
    for index, name in enumerate(columns):
        sources = [(table, table.position(name)) for table in tables]
        labels: dict[str, str] = {}
        if index in classes and any(table.parsed(column)[1].any() for table, column in sources):
            texts = {text for table, column in sources for text in table.texts(column).unique()}
            labels = {text.casefold(): text for text in sorted(texts) if text}
        variables.append(Variable(name, index in classes, tuple(labels[k] for k in sorted(labels))))
    return variables


def sites_in(table: Table, variables: Sequence[Variable], remedy: str = "") -> Sites:
    """Read each variable from the column of its name. The sites have no locations."""
    columns = [table.position(variable.name, remedy) for variable in variables]
    if len(set(columns)) < len(columns):
        raise InputError(
            f"The columns of {table.name} do not tell apart the variables "
            f"{listing(variable.name for variable in variables)}; name them as in the model."
        )
    values = np.empty((len(table), len(variables)))
    for index, (variable, column) in enumerate(zip(variables, columns, strict=True)):
        if variable.labels:
            codes = {label.casefold(): code for code, label in enumerate(variable.labels)}
            texts = table.texts(column).str.casefold()
            values[:, index] = [codes.get(text, -1) if text else np.nan for text in texts]
        else:
            advice = "correct that cell, or list the variable as categorical"
            values[:, index] = table.numbers(column, advice)
    # Nodata in Maxent's samples-with-data, and in programs that go beyond float32.
    values[(values == -9999) | (np.abs(values) >= 1e30)] = np.nan
    quantities = [None if item.categorical else quantity_of(item.name) for item in variables]
    return Sites(table.rows, without_codes(values, quantities), None)


def all_points(parts: Sequence[Points | None]) -> Points | None:
    """The locations of all rows, or None unless every row has one."""
    known = [part for part in parts if part is not None]
    if len(known) < len(parts):
        return None
    crs = known[0].crs
    moved = [part.to(crs) for part in known]
    points = Points(np.concatenate([p.x for p in moved]), np.concatenate([p.y for p in moved]), crs)
    return points if points.located.all() else None
