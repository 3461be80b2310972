"""Reporting everything that is wrong with a set of climates in one error."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from sdm_engine.base.errors import InputError, listing, refuse
from sdm_engine.base.progress import Progress
from sdm_engine.scenarios.comparison import Findings
from sdm_engine.scenarios.conversions import (
    ANY,
    BASELINE,
    SCENARIOS,
    Conversion,
    conversions_text,
)
from sdm_engine.scenarios.labels import Labels


@dataclass
class Review:
    """One climate's `faults`, and the conversion that each of its variables `needs` in all.

    `scopes` are the names under which conversions apply to it, widest first.
    """

    title: str = ""
    scopes: tuple[str, ...] = (ANY,)
    faults: list[str] = field(default_factory=list)
    needs: dict[str, Conversion] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)
    convertible: bool = False

    @classmethod
    def of_scenario(cls, labels: Labels) -> "Review":
        own = filter(None, (labels.gcm, labels.period, labels.emissions, labels.name))
        return cls(f"the scenario {labels.name}", (ANY, SCENARIOS, *own))

    @classmethod
    def of_baseline(cls, as_trained: bool) -> "Review":
        """The layers of the fit are in the model's units, so general conversions pass them by."""
        return cls("the baseline", (BASELINE,) if as_trained else (ANY, BASELINE))

    @contextmanager
    def noting_faults(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.faults.append(str(error))

    def add(self, findings: Findings) -> None:
        self.faults += findings.faults
        self.doubts += findings.doubts
        self.convertible |= bool(findings.conversions)
        for name, conversion in findings.conversions.items():
            self.needs[name] = self.needs.get(name, Conversion()).then(conversion)


def conclude(reviews: Sequence[Review], progress: Progress) -> None:
    """Refuse the climates if any has a fault. A fault that several share is given once."""
    places: dict[str, list[str]] = {}
    for review in reviews:
        for fault in review.faults:
            places.setdefault(fault, []).append(review.title)
    lines = [
        f"In {listing(dict.fromkeys(titles), 50)}: {fault}" if any(titles) else fault
        for fault, titles in places.items()
    ]
    if any(review.convertible for review in reviews):
        text = conversions_text([(review.scopes, review.needs) for review in reviews])
        remedy = f"set the unit conversions to '{text}'" if text else "clear the unit conversions"
        lines.append(
            f"If the units do differ, {remedy}; if the layers hold anomalies, add them to the "
            "baseline first; if they are right as they are, turn the check of units off."
        )
    refuse(lines)
    for doubt in (doubt for review in reviews for doubt in review.doubts):
        progress.warn(doubt)
