"""Classing places by whether their confidence limits span a threshold (Elith et al. 2002)."""

from dataclasses import dataclass

from sdm_engine.base.arrays import Singles
from sdm_engine.base.options import Options, option
from sdm_engine.maps.range_change import binary
from sdm_engine.raster.writer import MapClass

UNSUITABLE, UNCERTAIN, SUITABLE = range(3)
DECISION_CLASSES = (
    MapClass(UNSUITABLE, "Surely unsuitable", "#ebebeb"),
    MapClass(UNCERTAIN, "Uncertain", "#e69f00"),
    MapClass(SUITABLE, "Surely suitable", "#1b7837"),
)
HABITAT_CLASSES = (MapClass(0, "Not habitat", "#ebebeb"), MapClass(1, "Habitat", "#1b7837"))


@dataclass(frozen=True)
class BurdenOfProof(Options):
    burden: str = option(
        "absence",
        "What must be proved",
        "absence: a place counts as habitat unless it is surely unsuitable, as when a developer "
        "must show that a rare species is not there; presence: only if it is surely suitable.",
        choices=("absence", "presence"),
    )

    @property
    def least_class(self) -> int:
        """The lowest class of decision that counts as habitat."""
        return UNCERTAIN if self.burden == "absence" else SUITABLE


def decisions(limits: Singles, threshold: float) -> Singles:
    """Each row's class from its lower and upper limit (2, rows); NaN where it has none."""
    return binary(limits[0], threshold) + binary(limits[1], threshold)
