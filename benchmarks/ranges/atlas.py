"""The mapped area of real species, against an atlas that surveyed every cell."""

from pathlib import Path

import numpy as np
import pandas as pd

import sdm_engine as sdm

_QUIET = sdm.Progress().quiet()
_FIRST_VARIABLE, _FIRST_SPECIES = 4, 10


def atlas_species(data: Path) -> list[str]:
    return list(_atlas(data).columns[_FIRST_SPECIES:])


def _atlas(data: Path) -> pd.DataFrame:
    return pd.read_csv(data / "dragonflies" / "before_1990.csv")


def score_atlas(data: Path, name: str) -> list[dict]:
    """Fit to all the cells, to a third of them, and to the presences; count the cells mapped."""
    atlas, rows = _atlas(data), []
    variables = list(atlas.columns[_FIRST_VARIABLE:_FIRST_SPECIES])
    cells, seen = atlas[["longitude", "latitude", *variables]], atlas[name].to_numpy() > 0
    surveyed = cells.assign(seen=1 * seen)
    fits = {
        "every cell, with absences": (surveyed, {"response_field": "seen"}),
        "a third of the cells, with absences": (surveyed[::3], {"response_field": "seen"}),
        "presences only": (cells[seen], {"background": cells}),
    }
    for design, (table, settings) in fits.items():
        model = sdm.fit(table, predictor_fields=variables, progress=_QUIET, threads=1, **settings)
        scores = model.scores(cells[model.sample.names].to_numpy(np.float32).T)
        mapped = scores >= model.threshold
        overlap = 2 * (mapped & seen).sum() / (mapped.sum() + seen.sum())
        rows.append({"design": design, "ratio": mapped.sum() / seen.sum(), "sorensen": overlap})
    return rows
