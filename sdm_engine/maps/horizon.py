"""The share of the range that is lost by a year of the user's choice, between the periods."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Options, option
from sdm_engine.data.rows import Row
from sdm_engine.scenarios.labels import middle_year

_SHARES = "lost_share", "lost_share_low", "lost_share_high"


@dataclass(frozen=True)
class Horizon(Options):
    horizon_year: int = option(
        0,
        "Give the loss by the year",
        "Such as three generations from now. It is interpolated between the periods' middle "
        "years, and never goes beyond the last. 0 gives none.",
        low=0,
        high=3000,
        advanced=True,
    )
    horizon_start: int = option(
        0,
        "Count that loss from the year",
        "Such as this year. 0 is the baseline's year.",
        low=0,
        high=3000,
        advanced=True,
    )

    def check(self, periods: Sequence[str], baseline_year: float) -> None:
        """Refuse years that do not lie between the baseline and the last of the periods."""
        end, start = self.horizon_year, self.horizon_start or baseline_year
        if not (end or self.horizon_start):
            return
        if not baseline_year <= start < end:
            raise InputError(
                f"The horizon runs from {start:.0f} to {end}; give a year that is after its start, "
                f"and start no earlier than the baseline's year, {baseline_year:.0f}."
            )
        last = max((middle_year(period) or 0 for period in periods), default=0)
        if last <= baseline_year:
            raise InputError(
                "No scenario states a future period, so there is no loss by a year; name the "
                "periods, or leave the horizon out."
            )
        if end > last:
            raise InputError(
                f"The horizon {end} is beyond the middle of the last period, and losses are not "
                f"extrapolated; give {int(last)} or earlier, or add a later period."
            )

    def losses(self, periods: Sequence[Row], baseline_year: float) -> list[Row]:
        """A row for each pathway, from its periods' rows. It is NaN beyond the pathway's last."""
        if not self.horizon_year:
            return []
        start, rows = int(self.horizon_start or baseline_year), []
        for emissions in dict.fromkeys(row["emissions"] for row in periods):
            known = {baseline_year: [0.0, 0.0, 0.0]}
            for row in periods:
                year = middle_year(row["period"]) or 0
                if row["emissions"] == emissions and year > baseline_year:
                    known[year] = [row[name] for name in _SHARES]
            years = sorted(known)
            before, after = np.transpose(
                [
                    np.interp([start, self.horizon_year], years, shares, right=np.nan)
                    for shares in np.transpose([known[year] for year in years])
                ]
            )
            # Of what remains at the start. Where nothing does, all is lost.
            shares = 1 - np.divide(1 - after, 1 - before, out=0 * after, where=before != 1)
            ends = (shares.min(), shares.max())
            when: Row = {"emissions": emissions, "from_year": start, "to_year": self.horizon_year}
            rows.append(when | dict(zip(_SHARES, map(float, (shares[0], *ends)), strict=True)))
        return rows
