"""Withholding a species' rows for a study's test of extrapolation."""

import numpy as np

from sdm_engine.base.errors import known
from sdm_engine.base.progress import Progress
from sdm_engine.data.sample import Sample
from sdm_engine.data.tables import Table
from sdm_engine.prepare.folds.groups import check_listed, held_out_rows
from sdm_engine.prepare.records.ranges import open_occurrences
from sdm_engine.study.spec import Study


def withhold(
    study: Study, sample: Sample, grouped: Sample, rng: np.random.Generator, progress: Progress
) -> tuple[Sample, Sample | None]:
    """The rows to fit to, and those to test on. A species that cannot be tested is still fitted."""
    field, listed = study.options.holdout_field, str(study.settings["holdout"])
    test = held_out_rows(known(grouped.groups), grouped.group_names, listed, rng)
    if not test.any():
        check_listed(listed, _values_in_study(study, field), field)
    fitted, withheld = sample.take(~test), sample.take(test)
    if not _has_every_class(fitted):
        progress.warn(
            f"It has no extrapolation test, and is fitted to all its rows: without those whose "
            f"{field} is {listed}, it would lack presences or absences."
        )
        return sample, None
    if not _has_every_class(withheld):
        progress.warn(
            f"It has no extrapolation test: its rows whose {field} is {listed} lack presences or "
            "absences."
        )
        return fitted, None
    return fitted, withheld


def _has_every_class(sample: Sample) -> bool:
    return len(sample) > 0 if sample.is_quantity else sample.has_range


def _values_in_study(study: Study, field: str) -> list[str]:
    """The field's values for all species, to tell a mistyped value from one that few have."""
    values: set[str] = set()
    for path in {source.path for source in study.sources.values()}:
        if isinstance(table := open_occurrences(path), Table):
            values.update(table.distinct(table.position(field))[1])
    return sorted(values - {""})
