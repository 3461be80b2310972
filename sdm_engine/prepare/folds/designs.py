"""The designs that divide a sample for testing. Every algorithm of a model gets the same splits."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from sdm_engine.base.arrays import Flags, Floats, Integers
from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Options, option
from sdm_engine.data.sample import Sample
from sdm_engine.prepare.folds import blocks
from sdm_engine.prepare.folds.groups import check_listed, held_out_rows

MOST_FITS = 300

_JACKKNIFE_BELOW = 12
_RECORDS_PER_BLOCK = 5
_MEANINGS = {
    "blocks": "regions with equal numbers of records, which tests transfer to new places",
    "random": "stratified k-fold, which gives higher scores",
    "repeated": "repeated stratified splits",
    "jackknife": "each record left out in turn",
    "bootstrap": "Harrell's correction for optimism, for regressions",
    "squares": "squares as wide as the variables' autocorrelation, dealt to folds",
    "buffered": "each record left out with its neighbours",
    "environmental": "blocks of similar conditions",
    "groups": "folds that keep together each site, or each value of the fold field",
    "holdout": "one test on the rows with some values of the fold field",
    "column": "the fold field gives the folds",
    "resubstitution": "the training rows themselves, which flatters the model",
}


@dataclass(frozen=True)
class FoldOptions(Options):
    design: str = option(
        "blocks",
        "Test design",
        "; ".join(f"{name}: {meaning}" for name, meaning in _MEANINGS.items()) + ".",
        choices=_MEANINGS,
        advanced=True,
    )
    folds: int = option(
        5,
        "Folds",
        "The records are divided into this many parts, and each in turn tests a model fitted "
        "to the rest.",
        low=2,
        high=50,
        advanced=True,
    )
    repeats: int = option(
        0,
        "Repeats",
        "0 takes 10 splits, or 100 bootstrap resamples.",
        low=0,
        high=MOST_FITS,
        advanced=True,
    )
    test_share: float = option(
        0.3,
        "Share tested in each split",
        "For random splits: the share of the records that is held out.",
        low=0.01,
        high=0.9,
        advanced=True,
    )
    block_km: float = option(
        0.0,
        "Width of squares or radius of buffers (km)",
        "0 takes the range of the variables' autocorrelation.",
        low=0,
        high=20_000,
        advanced=True,
    )
    fold_field: str = option(
        "", "Fold field", "A column of sites, years, regions or your own folds.", advanced=True
    )
    holdout: str = option(
        "", "Values to hold out", "Of the fold field, such as: 1988 to 1992, 2005", advanced=True
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.design in ("holdout", "column") and not self.fold_field:
            raise InputError(f"The design '{self.design}' needs a column; choose the fold field.")
        if self.fold_field and self.design not in ("groups", "holdout", "column"):
            raise InputError(
                f"The design '{self.design}' ignores the fold field; choose groups, holdout "
                "or column."
            )

    def inner(self, folds: int) -> "FoldOptions":
        """The design of a quick test within a fold's own rows."""
        return FoldOptions("random" if self.design in ("random", "repeated") else "blocks", folds)


@dataclass(frozen=True, eq=False)
class Split:
    """Rows to fit to and to test on. Splits of one `fold` are scored together (see `HeldOut`)."""

    train: Integers
    test: Integers
    fold: int = 0


class Validation(NamedTuple):
    description: str
    splits: list[Split]


@dataclass(frozen=True, eq=False)
class _Splitter:
    """Makes the splits of each design, in the method of the design's name."""

    sample: Sample
    options: FoldOptions
    rng: np.random.Generator

    @property
    def classes(self) -> list[Flags]:
        """The rows of each class, the rarer first. A quantity has just one."""
        present = self.sample.present | self.sample.is_quantity
        return sorted((rows for rows in (present, ~present) if rows.any()), key=np.sum)

    @property
    def n_rarer(self) -> int:
        return int(self.classes[0].sum())

    @property
    def balanced(self) -> Flags:
        """The rows that folds share equally. Background is never those, however few its rows."""
        return self.sample.present if self.sample.background else self.classes[0]

    @property
    def places(self) -> Floats:
        if self.sample.points is None:
            raise InputError(
                f"The design '{self.options.design}' needs coordinates for every row; add them, "
                "or choose another design."
            )
        return blocks.places_km(self.sample.points)

    def _stratified(self, count: int) -> Integers:
        folds = np.empty(len(self.sample), np.int64)
        for rows in self.classes:
            folds[rows] = self.rng.permutation(rows.sum()) % count
        return folds

    def _folds_hold_every_class(self, folds: Integers, count: int) -> bool:
        return all(len(np.unique(folds[rows])) == count for rows in self.classes)

    def _most_folds(self, divide: Callable[[int], Integers], what: str) -> Validation | None:
        """Try ever fewer folds, until each holds every class."""
        most = min(self.options.folds, max(self.n_rarer // _RECORDS_PER_BLOCK, 2))
        for count in range(most, 1, -1):
            if self._folds_hold_every_class(folds := divide(count), count):
                return Validation(f"{count} {what}", _splits(folds))
        return None

    def _require_folds(self, divide: Callable[[int], Integers], what: str) -> Validation:
        design = self._most_folds(divide, what)
        if design is None:
            raise InputError(f"No two {what} each hold both classes; choose another test design.")
        return design

    def _group_folds(self, groups: Integers, what: str) -> Validation:
        divide = partial(blocks.assign_to_folds, groups, self.balanced, rng=self.rng)
        return self._require_folds(divide, what)

    def _group_codes(self) -> Integers:
        """Codes of the fold field. Drawn background has none (-1), and is shared out at random."""
        if self.sample.groups is None:
            raise InputError(
                f"The rows have no '{self.options.fold_field}'; choose the fold field."
            )
        return self.sample.groups

    def blocks(self) -> Validation:
        if self.n_rarer < _JACKKNIFE_BELOW:
            return self.jackknife()
        if self.sample.points is None:
            return self.random(", because the rows have no coordinates")
        divide = partial(blocks.equal_blocks, self.places, self.balanced)
        design = self._most_folds(divide, "spatial blocks")
        design = design or self._most_folds(self._blocks_by_class, "spatial blocks of each class")
        return design or self.random(", because one class lies at a single place")

    def _blocks_by_class(self, count: int) -> Integers:
        """For classes that lie so far apart that no one region holds both."""
        folds, places = np.empty(len(self.sample), np.int64), self.places
        for rows in self.classes:
            folds[rows] = blocks.equal_blocks(places[rows], np.ones(rows.sum(), bool), count)
        return folds

    def random(self, why: str = "") -> Validation:
        count = min(self.options.folds, self.n_rarer)
        return Validation(f"{count} random folds{why}", _splits(self._stratified(count)))

    def jackknife(self) -> Validation:
        """Each record of the rarer class is tested with a share of the other class."""
        if self.n_rarer > MOST_FITS:
            raise InputError(
                f"A jackknife of {self.n_rarer:,} records is over the limit of {MOST_FITS} fits; "
                "choose a design with folds."
            )
        folds = self._stratified(self.n_rarer)
        return Validation(f"a jackknife of {self.n_rarer} folds", _splits(folds))

    def repeated(self) -> Validation:
        share, splits = self.options.test_share, []
        for fold in range(self.options.repeats or 10):
            test = np.zeros(len(self.sample), bool)
            for rows in map(np.flatnonzero, self.classes):
                count = min(max(round(share * len(rows)), 1), len(rows) - 1)
                test[self.rng.permutation(rows)[:count]] = True
            splits.append(Split(np.flatnonzero(~test), np.flatnonzero(test), fold))
        description = f"{len(splits)} stratified random splits, each testing {share:.0%}"
        inner = self._inner_folds(splits[0]) if len(splits) == 1 else []
        return Validation(description, splits + inner)

    def resubstitution(self) -> Validation:
        rows = np.arange(len(self.sample))
        description = "resubstitution, which is no test and flatters the model"
        return Validation(description, [Split(rows, rows)])

    def bootstrap(self) -> Validation:
        """All rows, and then resamples that keep each class's size."""
        rows, count = np.arange(len(self.sample)), self.options.repeats or 100
        splits = [Split(rows, rows)]
        for fold in range(1, count + 1):
            drawn = [self.rng.choice(rows[part], part.sum()) for part in self.classes]
            splits.append(Split(np.sort(np.concatenate(drawn)), rows, fold))
        description = f"{count} bootstrap resamples, with Harrell's correction for optimism"
        return Validation(description, splits)

    def _size_km(self) -> float:
        return self.options.block_km or blocks.autocorrelation_range_km(
            self.sample, self.places, self.rng
        )

    def squares(self) -> Validation:
        size, balanced = self._size_km(), self.balanced
        groups = blocks.squares(self.places, size)
        wanted = min(self.options.folds, self.n_rarer)
        # Climate is often autocorrelated across the whole region, which would make one square.
        may_shrink = not self.options.block_km
        while may_shrink and len(np.unique(groups[balanced])) < wanted and size > 0.01:
            groups = blocks.squares(self.places, size := size / 1.25)
        return self._group_folds(groups, f"folds of squares {size:.4g} km wide")

    def environmental(self) -> Validation:
        values = self.sample.values[:, ~self.sample.categorical]
        if not values.size:
            raise InputError(
                "Environmental blocks need a continuous variable; choose another design."
            )
        standard = (values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-30)
        divide = partial(blocks.equal_blocks, standard, self.balanced)
        return self._require_folds(divide, "environmental blocks")

    def buffered(self) -> Validation:
        """Leave out each record with its neighbours. Background is shared out, with no buffer."""
        sample, places, radius = self.sample, self.places, self._size_km()
        informative = sample.present if sample.background else np.ones(len(sample), bool)
        if not self.options.block_km:
            # Leave at least half of the records to fit to, for a typical record.
            probes = places[self.rng.permutation(np.flatnonzero(informative))[:50]]
            spans = np.linalg.norm(probes[:, None] - places[informative], axis=2)
            radius = min(radius, float(np.quantile(spans, 0.25)))
        tested = self.rng.permutation(np.flatnonzero(informative))[:MOST_FITS]
        tested = tested[np.argsort(sample.present[tested], kind="stable")]
        shares = np.array_split(self.rng.permutation(np.flatnonzero(~informative)), len(tested))
        splits = []
        for turn, (row, share) in enumerate(zip(tested, shares, strict=True)):
            train = (np.linalg.norm(places - places[row], axis=1) > radius) | ~informative
            train[share] = False
            fold = turn % self.options.folds
            splits.append(Split(np.flatnonzero(train), np.r_[row, share], fold))
        description = f"{len(tested)} records left out in turn, with a buffer of {radius:.4g} km"
        return Validation(description, splits)

    def groups(self) -> Validation:
        if self.options.fold_field:
            labels, what = self._group_codes(), f"folds grouped by {self.options.fold_field}"
            labels = np.where(labels < 0, -1 - np.arange(len(labels)), labels)
        else:
            labels = np.unique(self.places, axis=0, return_inverse=True)[1].ravel()
            what = "folds grouped by site"
        return self._group_folds(labels, what)

    def column(self) -> Validation:
        labels, field = self._group_codes().copy(), self.options.fold_field
        codes = np.unique(labels[labels >= 0])
        if not 2 <= len(codes) <= MOST_FITS:
            raise InputError(
                f"'{field}' has {len(codes):,} values, and folds need from 2 to {MOST_FITS}; "
                "choose another field, or the design 'groups'."
            )
        labels[labels < 0] = self.rng.choice(codes, (labels < 0).sum())
        return Validation(f"{len(codes)} folds given by {field}", _splits(labels))

    def holdout(self) -> Validation:
        labels, options = self._group_codes(), self.options
        check_listed(options.holdout, self.sample.group_names, options.fold_field)
        test = held_out_rows(labels, self.sample.group_names, options.holdout, self.rng)
        if not self._folds_hold_every_class(test.astype(np.int64), 2):
            raise InputError(
                f"Holding out '{options.holdout}' leaves the test or the fit without one of the "
                "classes; hold out other values."
            )
        split = Split(np.flatnonzero(~test), np.flatnonzero(test))
        description = f"the {test.sum():,} rows whose {options.fold_field} is {options.holdout}"
        return Validation(description, [split, *self._inner_folds(split)])

    def _inner_folds(self, split: Split) -> list[Split]:
        """Folds of a lone split's training rows, which choose its threshold and weights."""
        inner = make_splits(self.sample.take(split.train), self.options.inner(3), self.rng).splits
        return [Split(split.train[s.train], split.train[s.test], -1 - s.fold) for s in inner]


def make_splits(sample: Sample, options: FoldOptions, rng: np.random.Generator) -> Validation:
    splitter = _Splitter(sample, options, rng)
    if splitter.n_rarer < 2:
        return Validation("none, because one class has a single row", [])
    return getattr(splitter, options.design)()


def _splits(folds: Integers) -> list[Split]:
    return [
        Split(np.flatnonzero(folds != code), np.flatnonzero(folds == code), fold)
        for fold, code in enumerate(np.unique(folds))
    ]
