"""The rows of a study's table of models: what was done for each species, ensemble and draw."""

from collections.abc import Iterator, Sequence

import numpy as np

from sdm_engine.algorithms.common.algorithm import TERMS_TITLE, Algorithm
from sdm_engine.algorithms.table import default_ensemble
from sdm_engine.base.errors import listing
from sdm_engine.data.rows import Row
from sdm_engine.data.sample import Sample
from sdm_engine.fitting.assembly import FitInputs
from sdm_engine.fitting.ensemble import Fits
from sdm_engine.study.ensemble import Ensemble

# Where the rows that are no presences came from.
RECORDS, RANGE_MAP, DRAWN = "records", "range map", "drawn"
GIVEN, TARGET_GROUP = "background file", "target group"
SEPARATOR = "; "


def origin_of_others(inputs: FitInputs) -> str:
    if table := inputs.sources.points_table:
        return TARGET_GROUP if table.distinct else GIVEN
    if inputs.records.response is None:
        return DRAWN
    return RECORDS if inputs.records.are_points else RANGE_MAP


def model_rows(
    ensemble: Ensemble, draws: Sequence[Fits], origin: str, withheld: Sample | None
) -> Iterator[Row]:
    """A row for each draw, also if none of its members was kept."""
    study = ensemble.study
    for draw, fits in enumerate(draws, 1):
        training, sample = fits.training, fits.training.sample
        kept = ensemble.models[draw].members if draw in ensemble.models else ()
        fitted = {member.algorithm for member in fits.members}
        tried = dict.fromkeys(study.decisions.algorithms or default_ensemble(sample))
        others = "absences" if origin in (RECORDS, RANGE_MAP) else "pseudo-absences"
        quick = study.options.members == "final"
        yield {
            "draw": draw,
            "response": sample.response_type,
            "presences": sample.n_presences,
            "others": len(sample) - sample.n_presences,
            "others_are": "background points" if sample.background else others,
            "others_from": origin,
            "region_km": training.region_km or np.nan,
            "records_left_out": sum(d.count for d in training.dropped if d.what == "records"),
            "withheld": len(withheld) if withheld is not None else 0,
            "dated": int(training.dated),
            "test_design": fits.validation.description,
            "algorithms": SEPARATOR.join(_in_words(a, quick) for a in tried if a.name in fitted),
            "failed": SEPARATOR.join(a.title for a in tried if a.name not in fitted),
            "members_fitted": ensemble.n_fitted[draw],
            "members_kept": len(kept),
            "calibrated": sum(member.calibration is not None for member in kept),
            "clamped": sum(bool(np.isfinite(member.low).any()) for member in kept),
            "spatial": sum(any(f.title == TERMS_TITLE for f in m.findings) for m in kept),
        }


def _in_words(algorithm: Algorithm, has_quick_tests: bool) -> str:
    """Its title, its paper, and the settings that are not the defaults."""
    title, _, meaning = algorithm.title.removesuffix(")").partition(" (")
    details = [meaning, algorithm.paper, _changes(type(algorithm)(), algorithm)]
    if has_quick_tests and (changes := _changes(algorithm, algorithm.for_testing())):
        details.append(f"but in tests {changes}")
    return f"{title} ({listing(filter(None, details))})" if any(details) else title


def _changes(usual: Algorithm, algorithm: Algorithm) -> str:
    words = {True: "yes", False: "no"}
    return ", ".join(
        f"{setting.label.lower()} = {words[value] if isinstance(value, bool) else value}"
        for name, setting in algorithm.settings().items()
        if (value := getattr(algorithm, name)) != getattr(usual, name)
    )
