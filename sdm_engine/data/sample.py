"""The rows that a model is fitted to."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from sdm_engine.base.arrays import Flags, Floats, Integers, Singles
from sdm_engine.base.errors import InputError, listing
from sdm_engine.base.reprs import short_repr
from sdm_engine.data.geodesy import Points
from sdm_engine.data.tables import as_seen

PRESENCE, COUNT, ORDINAL, CONTINUOUS = RESPONSE_TYPES = "presence", "count", "ordinal", "continuous"


@dataclass(frozen=True)
class Variable:
    """A predictor variable. Classes that came as text are coded by their place in `labels`.

    A model that prescribes its units gives the `low` and `high` that are possible in them.
    """

    name: str
    categorical: bool = False
    labels: tuple[str, ...] = ()
    low: float = -math.inf
    high: float = math.inf
    units: str = ""

    def __post_init__(self) -> None:
        # A stored model's labels must match the texts that tables give.
        object.__setattr__(self, "labels", tuple(map(as_seen, self.labels)))

    def class_name(self, code: float) -> str:
        known = self.labels and 0 <= code < len(self.labels)
        return self.labels[int(code)] if known else f"{code:.10g}"


@dataclass(frozen=True)
class Dropped:
    """Records or variables that were left out for one reason; `examples` names the first few.

    `numbers` are all the rows, which a model file does not keep.
    """

    what: str
    count: int
    reason: str
    examples: str = ""
    numbers: Integers | None = field(
        default=None, compare=False, repr=False, metadata={"stored": False}
    )

    def __str__(self) -> str:
        examples = f" ({self.examples})" if self.examples else ""
        return f"Left out {self.count:,} of the {self.what}: {self.reason}{examples}."

    @property
    def summary(self) -> str:
        """The same without row numbers, which mean nothing to the reader of a report."""
        return str(self if self.what == "variables" else replace(self, examples=""))

    @classmethod
    def rows(cls, what: str, reason: str, numbers: Integers) -> "Dropped":
        word = "row" if len(numbers) == 1 else "rows"
        return cls(what, len(numbers), reason, f"{word} {listing(numbers, 20)}", numbers)


@dataclass(frozen=True, eq=False)
class Sample:
    """Values (rows, variables) with a response: 1 or 0, or a quantity, as `response_type` says.

    `background` says that the zeros are background rather than absences. `weights` say how much of
    the study area each row stands for. `ids` are rows of the user's table, and 0 for drawn cells.
    `groups` code each row's value of the fold field by its place in `group_names`, or are -1.
    `community` (rows, species) says which other species of a target group each row has a record of.
    """

    variables: tuple[Variable, ...]
    values: Floats
    response: Floats
    background: bool
    weights: Floats
    ids: Integers
    points: Points | None
    response_type: str = PRESENCE
    groups: Integers | None = None
    group_names: tuple[str, ...] = ()
    community: Flags | None = None

    __repr__ = short_repr

    def __post_init__(self) -> None:
        if self.response_type not in RESPONSE_TYPES:
            raise InputError(f"The type of a response must be one of {listing(RESPONSE_TYPES)}.")
        rows = self.response.shape
        shapes = [item.shape for item in (self.weights, self.ids, self.groups) if item is not None]
        if self.points is not None:
            shapes += [self.points.x.shape, self.points.y.shape]
        if self.community is not None:
            shapes.append(self.community.shape[:-1])
        if self.values.shape != (*rows, len(self.variables)) or set(shapes) != {rows}:
            raise InputError("A sample's arrays must have one row for each response.")
        if not (np.isfinite(self.values).all() and np.isfinite(self.response).all()):
            raise InputError("A sample cannot hold missing values; drop those rows.")

    @classmethod
    def of(
        cls,
        variables: Sequence[Variable | str],
        values: np.ndarray,
        response: np.ndarray,
        background: bool = False,
        points: Points | None = None,
        response_type: str = PRESENCE,
    ) -> "Sample":
        """A sample of equally weighted rows, from plain arrays."""
        return cls(
            tuple(Variable(item) if isinstance(item, str) else item for item in variables),
            values=np.asarray(values, np.float64),
            response=np.asarray(response, np.float64),
            background=background,
            weights=np.ones(len(response)),
            ids=np.arange(1, len(response) + 1, dtype=np.int64),
            points=points,
            response_type=response_type,
        )

    def __len__(self) -> int:
        return len(self.response)

    @property
    def names(self) -> list[str]:
        return [variable.name for variable in self.variables]

    @property
    def present(self) -> Flags:
        return self.response > 0

    @property
    def is_quantity(self) -> bool:
        return self.response_type != PRESENCE

    @property
    def has_range(self) -> bool:
        """Whether the rows divide into presences and others, as thresholds and AUC need."""
        return self.response_type != CONTINUOUS and 0 < self.n_presences < len(self)

    @property
    def n_presences(self) -> int:
        return int(self.present.sum())

    @property
    def n_informative(self) -> int:
        """The effective sample size: the rarer class, or the presences if zeros are background."""
        if self.background or self.response_type == COUNT:
            return self.n_presences
        if self.is_quantity:
            return len(self)
        return min(self.n_presences, len(self) - self.n_presences)

    @property
    def description(self) -> str:
        if self.is_quantity:
            return f"{len(self):,} rows with a response of the type '{self.response_type}'"
        others = "background points" if self.background else "absences"
        return f"{self.n_presences:,} presences and {len(self) - self.n_presences:,} {others}"

    @property
    def informative_rows(self) -> str:
        """What `n_informative` counts."""
        if self.response_type in (ORDINAL, CONTINUOUS):
            return "rows"
        return "presences" if self.n_informative == self.n_presences else "absences"

    @property
    def categorical(self) -> Flags:
        return np.array([variable.categorical for variable in self.variables], bool)

    @cached_property
    def columns(self) -> Singles:
        """The values as predictors take them."""
        return as_columns(self.values)

    @property
    def fit_weights(self) -> Floats:
        """The weights of a fit: the background together weighs as much as the presences."""
        if not self.background or not len(self):
            return self.weights
        share = self.weights[self.present].sum() / self.weights[~self.present].sum()
        return np.where(self.present, self.weights, self.weights * share)

    def take(self, rows: Flags | Integers) -> "Sample":
        return replace(
            self,
            values=self.values[rows],
            response=self.response[rows],
            weights=self.weights[rows],
            ids=self.ids[rows],
            groups=None if self.groups is None else self.groups[rows],
            community=None if self.community is None else self.community[rows],
            points=None if self.points is None else self.points.take(rows),
        )

    def select(self, variables: Sequence[int] | Integers) -> "Sample":
        chosen = tuple(self.variables[index] for index in variables)
        return replace(self, variables=chosen, values=self.values[:, variables])


def as_columns(values: np.ndarray) -> Singles:
    """Turn (rows, variables) into contiguous float32 (variables, rows).

    Rasters are read as float32, so a table row and a map cell with one value get one score.
    """
    return np.ascontiguousarray(values.T, np.float32)
