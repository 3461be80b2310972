"""One species' model: its members, how they are combined, and how well they did."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.base.errors import InputError, listing
from sdm_engine.base.options import Value
from sdm_engine.base.progress import DEFAULT_PROGRESS
from sdm_engine.base.provenance import provenance
from sdm_engine.climate.labels import variable_labels
from sdm_engine.data.delimited import as_table
from sdm_engine.data.sample import CONTINUOUS, COUNT, ORDINAL, Sample, Variable, as_columns
from sdm_engine.evaluation.held_out import HeldOut
from sdm_engine.evaluation.metrics import Metrics, has_both_classes
from sdm_engine.evaluation.quantities import Errors
from sdm_engine.evaluation.thresholds import ScoredRows
from sdm_engine.maps.consensus import VOTE_SCALE, Consensus, combine
from sdm_engine.maps.linkage import RecordSites
from sdm_engine.models.member import Member, on_own_scale
from sdm_engine.predictors.predictor import all_finite, all_within, require
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.training import Training
from sdm_engine.scenarios.matching import Matching, scenario_sites
from sdm_engine.scenarios.values import training_bands

if TYPE_CHECKING:
    import pandas as pd

ENSEMBLE = "ensemble"
PROBABILITY = "probability of presence"

_QUANTITIES = {COUNT: "expected count", ORDINAL: "expected class", CONTINUOUS: "expected value"}


@dataclass(frozen=True)
class Failure:
    """An algorithm that is not among the members, and why."""

    label: str
    reason: str


@dataclass(frozen=True, eq=False)
class Model:
    """One or more members and their consensus. Present means score >= `threshold`.

    A model that was given rather than fitted has a sample with no rows. The threshold is NaN where
    there is none.
    """

    training: Training
    members: tuple[Member, ...]
    failures: tuple[Failure, ...]
    consensus: Consensus
    weights: Floats
    held_out: HeldOut
    threshold: float
    provenance: dict[str, Value]
    # The fit's settings, flat, so that it can be described and repeated.
    settings: dict[str, Value] = field(default_factory=dict)

    def __repr__(self) -> str:
        sample, scores = self.sample, self.errors if self.sample.is_quantity else self.metrics
        shown = "auc", "tss", "boyce", "rmse"
        held_out = [f"{k} {x:.3g}" for k in shown if (x := getattr(scores, k, np.nan)) == x]
        lines = {
            "fitted to": sample.description if len(sample) else "no records",
            "variables": listing(sample.names, 20),
            "members": listing(member.label for member in self.members),
            "held out": ", ".join(held_out) or "not tested",
            "scores": self.scale,
            "threshold": "none" if np.isnan(self.threshold) else f"{self.threshold:.4g}",
        }
        title = f"Model of {self.species}" if self.species else "Model"
        return "\n".join([title, *(f"  {name}: {text}" for name, text in lines.items())])

    @property
    def species(self) -> str:
        return self.training.species

    @property
    def sample(self) -> Sample:
        return self.training.sample

    @cached_property
    def labels(self) -> dict[str, str]:
        """Each variable in words, with its unit where that is known, by its name."""
        try:
            bands = training_bands(self.training)
        except InputError:  # a damaged layer states nothing, and the model does not need it
            bands = []
        return variable_labels(self.sample, bands)

    @cached_property
    def sites(self) -> RecordSites | None:
        return RecordSites.of(self.sample)

    @property
    def scale(self) -> str:
        """What the scores mean."""
        if len(self.members) > 1 and self.consensus.method == "frequency":
            return VOTE_SCALE
        if on_own_scale(self.members):
            return self.members[0].raw_scale
        if self.sample.is_quantity:
            return _QUANTITIES[self.sample.response_type]
        return "relative suitability" if self.sample.background else PROBABILITY

    def member_scores(self, columns: Singles, clamp: bool = True, raw: bool = False) -> Singles:
        """Scores (members, rows) for finite values (variables, rows), in the sample's order."""
        if columns.ndim != 2 or len(columns) != len(self.sample.variables):
            raise InputError(f"The model takes one row of values for each of {self.sample.names}.")
        return np.stack([member.predict(columns, clamp, raw) for member in self.members])

    def combined(self, member_scores: Singles) -> Singles:
        return consensus_of(member_scores, self.consensus, self.weights)

    def scores(self, columns: Singles, clamp: bool = True) -> Singles:
        """The consensus of `member_scores`, for the engine's own arrays."""
        return self.combined(self.member_scores(columns, clamp))

    def predict(self, table: "pd.DataFrame | Mapping[str, Any]", clamp: bool = True) -> Singles:
        """Each row's score, from columns named as the variables are; NaN if it lacks a value."""
        import pandas as pd

        if not isinstance(table, pd.DataFrame | Mapping):
            raise InputError(
                f"predict takes named columns, not {type(table).__name__}; give a DataFrame with "
                f"{listing(self.sample.names, 40)}."
            )
        if isinstance(table, Mapping):
            table = pd.DataFrame({name: np.ravel(values) for name, values in table.items()})
        rows, usual = as_table(table, "the table"), (Fields(), (), (), Matching())
        sites = scenario_sites(self.training, rows, *usual, DEFAULT_PROGRESS)
        scores = np.full(len(rows), np.nan, np.float32)
        scores[sites.complete] = self.scores(as_columns(sites.values[sites.complete]), clamp)
        return scores

    def labelled(self, member_scores: Singles, consensus: Singles) -> dict[str, Singles]:
        """Scores by name: the model's own first, then the members' if there are several."""
        members = {m.label: row for m, row in zip(self.members, member_scores, strict=True)}
        return {ENSEMBLE: consensus, **members} if len(members) > 1 else members

    @cached_property
    def all_metrics(self) -> dict[str, Metrics]:
        """Held-out metrics, in the order of `labelled`."""
        held = self.held_out
        (first, _), *members = self.labelled(held.members, held.consensus).items()
        return {first: self.metrics} | {label: self._metrics_of(row) for label, row in members}

    @cached_property
    def metrics(self) -> Metrics:
        """Held-out metrics, with the rates at the threshold that the model's maps carry."""
        held = self.held_out
        scores = held.consensus if len(self.members) > 1 else held.members[0]
        return self._metrics_of(scores, self.threshold)

    def _metrics_of(self, scores: Singles, threshold: float = np.nan) -> Metrics:
        sample = self.sample
        if not sample.has_range:
            return Metrics()
        relative = sample.background or sample.is_quantity
        metrics = self.held_out.metrics(sample.present, scores, relative, threshold)
        return metrics.against_background() if relative else metrics

    @cached_property
    def all_errors(self) -> dict[str, Errors]:
        """For a quantity, the errors of all held-out rows together."""
        held, sample = self.held_out, self.sample
        return {
            label: held.errors(sample.response, scores, sample.response_type)
            for label, scores in self.labelled(held.members, held.consensus).items()
        }

    @property
    def errors(self) -> Errors:
        return next(iter(self.all_errors.values()))

    def evidence(self, member: int | None = None) -> ScoredRows:
        """The rows that choose thresholds: held-out ones, or failing those the training rows."""
        sample, held = self.sample, self.held_out
        if not sample.has_range:
            raise InputError(
                "The model was not fitted to presences and absences, so no rule can choose a "
                "threshold; use the rule 'fixed'."
            )
        predict = self.scores if member is None else self.members[member].predict
        scores = held.consensus if member is None else held.members[member]
        rows = ScoredRows.of(sample, held.rows[held.unseen], scores[held.unseen])
        if not has_both_classes(rows.present):
            rows = ScoredRows.of(sample, np.arange(len(sample)), predict(sample.columns))
        own_scale = on_own_scale(self.members if member is None else [self.members[member]])
        return rows.with_final(sample, lambda taken: predict(sample.columns[:, taken]), own_scale)

    def tested_rows(self) -> ScoredRows:
        """The rows behind the sensitivity and specificity at any threshold."""
        held = self.held_out
        rows = ScoredRows.of(self.sample, held.rows[held.tested], held.consensus[held.tested])
        return rows if has_both_classes(rows.present) else self.evidence()

    def check(self) -> None:
        """Raise an `InputError` unless the parts fit together."""
        held, count = self.held_out, len(self.members)
        require(count > 0 and self.weights.shape == (count,), "members")
        require(len({member.label for member in self.members}) == count, "labels")
        require(self.sample.has_range or self.sample.is_quantity or not len(self.sample), "sample")
        require(all_finite(self.weights, self.sample.weights), "weights")
        require(held.rows.ndim == 1 and all_within(held.rows, len(self.sample)), "held-out rows")
        require(held.folds.shape == held.consensus.shape == held.rows.shape, "held-out scores")
        require(held.members.shape == (count, len(held.rows)), "held-out scores")
        if held.draws is not None:
            require(held.draws.shape == held.rows.shape and held.rows.size > 0, "resamples")
            require(all_within(np.r_[held.draws, held.folds], len(held.rows) + 1), "resamples")
        for member in self.members:
            member.check(len(self.sample.variables))


def given_model(
    species: str, variables: Sequence[Variable], member: Member, threshold: float = np.nan
) -> Model:
    """A model from published or physiological knowledge, with no records behind it."""
    if abs(threshold) > float(np.finfo(np.float32).max):
        raise InputError(f"The threshold is {threshold}; give a score, or leave it out.")
    sample = Sample.of(variables, np.empty((0, len(variables))), np.empty(0))
    design = "none, because it was not fitted to records"
    model = untested_model(Training(species, sample), member, design)
    model = replace(model, threshold=float(np.float32(threshold)), provenance=provenance(0))
    model.check()
    return model


def untested_model(training: Training, member: Member, design: str) -> Model:
    """A model of one member, with no held-out scores or threshold. `design` says why."""
    held_out = HeldOut.empty(design)
    return Model(training, (member,), (), Consensus(), np.ones(1), held_out, np.nan, provenance={})


def consensus_of(member_scores: Singles, consensus: Consensus, weights: Floats) -> Singles:
    """Combine the members' scores. A single member's stay as they are, whatever the rule."""
    if len(member_scores) == 1:
        return member_scores[0]
    return combine(member_scores, consensus, weights)
