"""How far a range is taken to spread by a period."""

import math
from dataclasses import dataclass

from sdm_engine.base.options import Options, option
from sdm_engine.scenarios.labels import middle_year

ANYWHERE = "anywhere"
# The median shift of ranges towards the poles that Chen et al. (2011) found.
KM_PER_DECADE = 17.0
BASELINE_YEAR = 1995.0
_UNKNOWN_YEAR = 2100.0


@dataclass(frozen=True)
class RangeExtent(Options):
    reach: str = option(
        "limited",
        "What counts as range",
        "limited: the suitable patches that link to records, and gains within reach of them; "
        "anywhere: every suitable cell, as for the risk of an invasion.",
        choices=("limited", ANYWHERE),
    )


@dataclass(frozen=True)
class Reach(RangeExtent):
    reach_km: float = option(
        0.0,
        "Reach (km)",
        f"How far from the present range a gain counts. 0 allows {KM_PER_DECADE:g} km a decade up "
        f"to the period's middle year, or to {_UNKNOWN_YEAR:g} if that is unknown.",
        low=0,
        high=20_000,
        advanced=True,
    )

    @property
    def is_limited(self) -> bool:
        return self.reach != ANYWHERE

    def km_by(self, period: str, start: float = BASELINE_YEAR, km_per_decade: float = 0) -> float:
        """The reach by a period, which may be in the past. Only a faster rate replaces ours."""
        year = middle_year(period)
        decades = abs((_UNKNOWN_YEAR if year is None else year) - start) / 10
        return self.reach_km or float(f"{max(km_per_decade, KM_PER_DECADE) * decades:.3g}")


def assumption(reach_km: float) -> str:
    """Say what counts as the range, for a reach that is NaN if there is no limit."""
    if math.isnan(reach_km):
        return "Every suitable cell counts as range, however far it lies from the records."
    return (
        "The range is the suitable ground that links to the records. Gains count within "
        f"{reach_km:,.0f} km of it."
    )
