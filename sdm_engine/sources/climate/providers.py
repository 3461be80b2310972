"""What CHELSA and WorldClim offer, and where each keeps its files."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sdm_engine.base.errors import InputError
from sdm_engine.data.geodesy import LONLAT
from sdm_engine.raster.grid import Grid
from sdm_engine.scenarios.labels import Labels
from sdm_engine.sources.climate.extent import Extent
from sdm_engine.sources.climate.land import land_on

# The five of ISIMIP3b, which span CMIP6's range of climate sensitivity.
_USUAL_GCMS = "GFDL-ESM4", "IPSL-CM6A-LR", "MPI-ESM1-2-HR", "MRI-ESM2-0", "UKESM1-0-LL"


@dataclass(frozen=True)
class Part:
    """A file, or a `member` of a ZIP, and its band for each bioclimatic variable's number."""

    path: str
    bands: Mapping[int, int]
    member: str = ""


class Provider(ABC):
    title: str
    address: str
    citation: str
    present: str
    pathways: tuple[str, ...]
    periods: tuple[str, ...]
    usual_periods: tuple[str, ...]
    gcms = _USUAL_GCMS
    # The cells in degrees of each set of files, finest first, if there are several.
    cell_sizes: tuple[float, ...] = ()
    has_values_at_sea = False

    def usual_gcms(self, pathways: Sequence[str]) -> tuple[str, ...]:
        return _USUAL_GCMS

    def lattice(self, cell: float) -> Grid | None:
        """The grid that the files are cut from, if it is known without opening one."""
        return None

    @abstractmethod
    def parts(
        self, future: Labels | None, numbers: Sequence[int], cell: float, extent: Extent
    ) -> list[Part]:
        """The files of a future, or of the present."""


class Chelsa(Provider):
    title = "CHELSA"
    address = "https://os.unil.cloud.switch.ch/chelsa02/chelsa/global"
    citation = (
        "Climate: CHELSA 2.1 (Karger et al. 2017, doi:10.1038/sdata.2017.122; Brun et al. 2022, "
        "doi:10.16904/envidat.332). Licence: CC0 1.0."
    )
    present = "1981-2010"
    pathways = "ssp126", "ssp370", "ssp585"
    periods = "2011-2040", "2041-2070", "2071-2100"
    usual_periods = periods[1:]
    has_values_at_sea = True

    def parts(
        self, future: Labels | None, numbers: Sequence[int], cell: float, extent: Extent
    ) -> list[Part]:
        folder, prefix, period = "", "", self.present
        if future:
            folder = f"{future.gcm}/{future.emissions}/"
            prefix, period = f"{future.gcm.lower()}_{future.emissions}_", future.period
        path = f"bioclim/{{0}}/{period}/{folder}CHELSA_{prefix}{{0}}_{period}_V.2.1.tif"
        return [Part(path.format(f"bio{number:02}"), {number: 1}) for number in numbers]


class WorldClim(Provider):
    title = "WorldClim"
    address = "https://geodata.ucdavis.edu"
    citation = (
        "Climate: WorldClim 2.1 (Fick & Hijmans 2017, doi:10.1002/joc.5086). Licence: free for "
        "academic and other non-commercial use; no redistribution or commercial use without "
        "permission."
    )
    present = "1970-2000"
    pathways = "ssp126", "ssp245", "ssp370", "ssp585"
    periods = "2021-2040", "2041-2060", "2061-2080", "2081-2100"
    usual_periods = "2041-2060", "2081-2100"
    _NAMES: ClassVar = {1 / 120: "30s", 1 / 24: "2.5m", 1 / 12: "5m", 1 / 6: "10m"}
    cell_sizes = tuple(_NAMES)

    def usual_gcms(self, pathways: Sequence[str]) -> tuple[str, ...]:
        lacking = {"GFDL-ESM4"} if {"ssp245", "ssp585"} & set(pathways) else set()
        return tuple(gcm for gcm in _USUAL_GCMS if gcm not in lacking)

    def lattice(self, cell: float) -> Grid:
        return Grid(-180, 90, cell, cell, round(360 / cell), round(180 / cell), LONLAT)

    def parts(
        self, future: Labels | None, numbers: Sequence[int], cell: float, extent: Extent
    ) -> list[Part]:
        size, base = self._NAMES[cell], "climate/worldclim/2_1"
        # The bands' own names vary, so they go by position.
        bands = {number: number for number in numbers}
        tiles = self._tiles(extent) if size == "30s" else None
        if future:
            folder = f"{future.gcm}/{future.emissions}"
            stem = f"{folder}/wc2.1_{size}_bioc_{future.gcm}_{future.emissions}_{future.period}"
            if tiles is None:
                return [Part(f"cmip6/{size}/{stem}.tif", bands)]
            return [Part(f"cmip6/tiles/{stem}_tile-{tile}.tif", bands) for tile in tiles]
        if tiles is None:
            archive = f"{base}/base/wc2.1_{size}_bio.zip"
            return [Part(archive, {n: 1}, f"wc2.1_{size}_bio_{n}.tif") for n in numbers]
        return [Part(f"{base}/tiles/tile/tile_{tile}_wc2.1_30s_bio.tif", bands) for tile in tiles]

    def _tiles(self, extent: Extent) -> list[int]:
        """The numbers of the 30° tiles with land in the extent. The others may not exist."""
        grid = extent.on(self.lattice(1 / 6))
        try:
            rows, columns = land_on(grid).nonzero()
        except InputError:  # outside QGIS there may be no coastline
            rows, columns = np.indices(grid.whole[2:]).reshape(2, -1)
        land = grid.points(rows + 0.5, columns + 0.5)
        numbers = 12 * ((90 - land.y) // 30) + (land.x + 180) % 360 // 30 + 1
        return sorted(map(math.floor, set(numbers.tolist())))


PROVIDERS: dict[str, Provider] = {"chelsa": Chelsa(), "worldclim": WorldClim()}
