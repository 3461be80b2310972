"""Testing a model's recipe again on other rows, for learning curves and null models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sdm_engine.base.errors import InputError
from sdm_engine.base.progress import Progress
from sdm_engine.data.sample import Sample
from sdm_engine.evaluation.metrics import mean_auc
from sdm_engine.evaluation.quantities import errors_of
from sdm_engine.fitting.refitting import Refitter
from sdm_engine.models.model import Model
from sdm_engine.prepare.folds.designs import FoldOptions, Split, Validation, make_splits

_MOST_SPLITS = 12


@dataclass(frozen=True, eq=False)
class Retester:
    """Cross-validates a model's recipes, with equal weights since its own have seen every row."""

    refitter: Refitter
    folding: FoldOptions

    @classmethod
    def of(cls, model: Model, progress: Progress) -> "Retester":
        """Use the model's own design, unless that tests its training rows or takes many fits."""
        equal = np.full(len(model.members), 1 / len(model.members))
        refitter = Refitter.of(replace(model, weights=equal), progress)
        splits = refitter.splits()
        if not splits:
            raise InputError("The model has too few records to hold any out; add records.")
        if model.held_out.draws is None and len(splits) <= _MOST_SPLITS:
            return cls(refitter, FoldOptions.among(model.settings))
        progress.log(f"The default folds stand in for {model.held_out.design}.")
        return cls(refitter, FoldOptions())

    @property
    def measure(self) -> str:
        return "share explained" if self.refitter.model.sample.is_quantity else "AUC"

    def design(self, sample: Sample, rng: np.random.Generator) -> Validation:
        description, splits = make_splits(sample, self.folding, rng)
        return Validation(description, [split for split in splits if split.fold >= 0])

    def score(self, sample: Sample, splits: Sequence[Split], *purpose: str | int) -> float:
        """Mean AUC over the splits, or the share explained of all their rows. NaN if none."""
        tested = []
        for number, split in enumerate(splits):
            refit = self.refitter.fit(sample.take(split.train), *purpose, number)
            if refit.members:
                test = sample.take(split.test)
                tested.append((test.response, refit.predict(test.columns)))
        if sample.is_quantity and tested:
            observed, scores = (np.concatenate(part) for part in zip(*tested, strict=True))
            return errors_of(observed, scores, sample.response_type).explained
        return mean_auc([(observed > 0, scores) for observed, scores in tested])
