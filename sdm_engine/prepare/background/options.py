"""The settings of a background draw, which the fit tools and the background tool share."""

from dataclasses import dataclass

from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Options, option
from sdm_engine.prepare.background.strata import strata_option
from sdm_engine.raster.band import Band

MOST_POINTS = 1_000_000
RANDOM, ENVELOPE, STRATIFIED = STRATEGIES = "random", "outside_envelope", "stratified"


def categorical_option() -> str:
    return option(
        "", "Categorical variables", "Names of variables that hold classes, separated by commas."
    )


@dataclass(frozen=True)
class BackgroundOptions(Options):
    categorical: str = categorical_option()
    region: str = option(
        "records",
        "Region",
        "Where background comes from. records: the ground around the records, by a distance that "
        "suits their spread, and stray records far from all others are left out; layers: every "
        "cell with data. A study area, a distance band, another strategy or your own background "
        "replaces it.",
        choices=("records", "layers"),
        advanced=True,
    )
    background_points: int = option(
        10_000,
        "Background cells",
        "Drawn by area, where there are no absences and you give no background.",
        low=10,
        high=MOST_POINTS,
        advanced=True,
    )
    background_strategy: str = option(
        RANDOM,
        "Background strategy",
        "random: by area; outside_envelope: only where a variable is beyond the presences' "
        "range, which inflates accuracy; stratified: equally from each kind of environment.",
        choices=STRATEGIES,
        advanced=True,
    )
    least_distance_km: float = option(
        0.0,
        "Least distance from a presence (km)",
        "No background lies nearer than this. It inflates accuracy.",
        low=0,
        high=20_000,
        advanced=True,
    )
    most_distance_km: float = option(
        0.0,
        "Greatest distance from a presence (km)",
        "No background lies farther than this from the nearest presence. 0 sets no limit.",
        low=0,
        high=20_000,
        advanced=True,
    )
    envelope_quantile: float = option(
        0.0,
        "Share cut from each end of the envelope",
        "For outside_envelope. Above 0, background falls in conditions where the species lives.",
        low=0,
        high=0.49,
        advanced=True,
    )
    strata: int = strata_option()
    background_share: float = option(
        0.0,
        "Share of the eligible cells to draw",
        "Such as 0.7. The number of background cells is then a cap. 0 draws that number.",
        low=0,
        high=1,
        advanced=True,
    )
    draws: int = option(
        1,
        "Background draws",
        "Independent repeats of the draw. A fit pools them.",
        low=1,
        high=100,
        advanced=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.most_distance_km and self.most_distance_km <= self.least_distance_km:
            raise InputError(
                f"The distance band runs from {self.least_distance_km:g} to "
                f"{self.most_distance_km:g} km; make the greatest distance the larger."
            )
        if self.draws * self.background_points > MOST_POINTS:
            raise InputError(
                f"{self.draws} draws of {self.background_points:,} cells pass the limit of "
                f"{MOST_POINTS:,} in all; lower one of them."
            )

    def raster_only_settings(self, bias: Band | None) -> list[str]:
        """Name the chosen settings that only a draw from rasters can follow."""
        band = ["a distance band"] if self.least_distance_km or self.most_distance_km else []
        envelope = ["an envelope"] if self.background_strategy == ENVELOPE else []
        return [*band, *envelope, *self.drawing_only(bias)]

    def drawing_only(self, bias: Band | None) -> list[str]:
        """Name the chosen settings that need a draw, and cannot filter given points."""
        choices = {
            "a bias layer": bias is not None,
            "strata": self.background_strategy == STRATIFIED,
            "a share of the cells": self.background_share > 0,
            "repeated draws": self.draws > 1,
        }
        return [name for name, chosen in choices.items() if chosen]
