"""Which variables and futures to download, and at what resolution."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sdm_engine.base.errors import InputError, listing
from sdm_engine.base.names import bioclim_key, plain, split_list
from sdm_engine.base.options import Options, option
from sdm_engine.climate.bioclim import UNITS
from sdm_engine.scenarios.labels import Labels
from sdm_engine.sources.climate.providers import PROVIDERS, Provider


@dataclass(frozen=True)
class ClimateChoice(Options):
    source: str = option(
        "chelsa",
        "Source",
        "chelsa: CHELSA 2.1, free for any use; worldclim: WorldClim 2.1, for non-commercial use, "
        "and a larger download.",
        choices=PROVIDERS,
    )
    variables: str = option(
        "bio1, bio4, bio12, bio15",
        "Variables",
        "Any of bio1 to bio19, or 'all'. The default is the year's temperature and precipitation, "
        "and the seasonality of each.",
    )
    pathways: str = option(
        "ssp126, ssp370",
        "Emissions pathways",
        "ssp126 (low), ssp245 (WorldClim only), ssp370 (high) or ssp585 (very high). 'none' gives "
        "only the present.",
    )
    periods: str = option(
        "",
        "Periods",
        "Such as 2041-2070, or a year in each. By default, the middle and the end of the century.",
    )
    gcms: str = option(
        "",
        "Climate models",
        f"By default {listing(Provider.gcms)}. WorldClim has others too.",
        advanced=True,
    )
    resolution_km: float = option(
        0.0,
        "Cell size (km)",
        "From north to south; the source's nearest is used. 0 chooses one to suit the region.",
        low=0,
        high=100,
    )
    mask_sea: bool = option(
        True, "Leave the sea empty", "WorldClim has no values at sea in any case.", advanced=True
    )
    limit_mb: float = option(
        2000.0,
        "Largest download (MB)",
        "A larger one is refused before it starts.",
        low=0,
        high=1_000_000,
        advanced=True,
    )
    dry_run: bool = option(
        False, "Only show the size", "Reads the files' indexes, and writes nothing."
    )

    @property
    def provider(self) -> Provider:
        return PROVIDERS[self.source]

    @property
    def numbers(self) -> list[int]:
        """The numbers of the bioclimatic variables, in order."""
        if plain(self.variables) == "all":
            return list(range(1, len(UNITS) + 1))
        numbers = set()
        for name in split_list(self.variables) or [""]:
            key = bioclim_key(f"bio{name}" if name.isdigit() else name)
            if not key or key not in UNITS:
                raise InputError(f"There is no variable '{name}'; use bio1 to bio19, or 'all'.")
            numbers.add(int(key.removeprefix("bio")))
        return sorted(numbers)

    @property
    def names(self) -> list[str]:
        return [f"bio{number}" for number in self.numbers]

    @property
    def masks_sea(self) -> bool:
        return self.mask_sea and self.provider.has_values_at_sea

    @property
    def futures(self) -> list[Labels]:
        if plain(self.pathways) in ("none", ""):
            return []
        provider = self.provider
        pathways = sorted({self._pathway(text) for text in split_list(self.pathways)})
        periods = sorted({self._period(text) for text in split_list(self.periods)})
        gcms = dict.fromkeys(self._gcm(text) for text in split_list(self.gcms))
        return [
            Labels(gcm, pathway, period)
            for period in periods or provider.usual_periods
            for pathway in pathways
            for gcm in gcms or provider.usual_gcms(pathways)
        ]

    def _pathway(self, text: str) -> str:
        pathway = "ssp" + re.sub(r"^ssp|[-_. ]", "", text.lower())
        if pathway not in self.provider.pathways:
            raise self._lacks("pathway", text, self.provider.pathways)
        return pathway

    def _period(self, text: str) -> str:
        years = [int(year) for year in re.findall(r"\d{1,9}", text)]
        for period in self.provider.periods:
            first, last = map(int, period.split("-"))
            if years == [first, last] or (len(years) == 1 and first <= years[0] <= last):
                return period
        raise self._lacks("period", text, self.provider.periods)

    def _gcm(self, text: str) -> str:
        """A model's name as the source spells it. Only the source knows all that it has."""
        known = {plain(gcm): gcm for gcm in self.provider.gcms}
        if plain(text) not in known and not re.fullmatch(r"[A-Za-z][A-Za-z\d-]{1,40}", text):
            raise self._lacks("climate model", text, self.provider.gcms)
        return known.get(plain(text), text)

    def _lacks(self, kind: str, text: str, offered: Sequence[str]) -> InputError:
        return InputError(f"{self.provider.title} has no {kind} '{text}'; use {listing(offered)}.")
