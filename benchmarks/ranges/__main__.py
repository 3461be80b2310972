"""Score the default answer against known truth: python -m benchmarks.ranges --data FOLDER"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.ranges.atlas import atlas_species, score_atlas
from benchmarks.ranges.species import COUNT, is_set_aside
from benchmarks.ranges.virtual import score_species
from benchmarks.tables import show

_HEADER = "", "Cases", "Area / truth", "Sørensen", "Error in loss", "Bias"
_INTERVAL = "Covered", "Median covered", "Width", "Change covered"


def summary(label: str, rows: pd.DataFrame, interval: bool = True) -> list[str]:
    errors = rows["error"].abs().mean(), rows["error"].mean()
    values = rows["area_ratio"].median(), rows["sorensen"].mean(), *errors
    ends = rows[["covered", "median_covered", "width", "rci_covered"]].mean()
    cells = [f"{value:.3f}" for value in values], [f"{value:.2f}" * interval for value in ends]
    return [label, str(len(rows)), *chain(*cells)]


def show_virtual(rows: pd.DataFrame) -> None:
    methods = rows.groupby(["method", "layers"])
    lines = [summary(", ".join(key), part, key[0] == "default") for key, part in methods]
    default = rows[rows["method"] == "default"]
    default = default.assign(records=pd.cut(default["records"], [14, 50, 300, 2000]))
    for trait in "records", "world", "shape", "geography", "biased", "wrong", "hidden", "futures":
        groups = default.groupby(trait, observed=True)
        lines += [summary(f"{trait}: {level}", part) for level, part in groups]
    show("Virtual species", (*_HEADER, *_INTERVAL), lines)


def show_atlas(rows: pd.DataFrame) -> None:
    lines = [
        [
            design,
            f"{np.exp(np.log(part['ratio']).abs().mean()):.2f}",
            f"{part['sorensen'].mean():.3f}",
        ]
        for design, part in rows.groupby("design")
    ]
    show("Dragonflies", ("Fitted to", "Fold error in area", "Sørensen"), lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--tuning", action="store_true", help="the species that are not set aside")
    parser.add_argument("--every", type=int, default=1, help="take one species in so many")
    parser.add_argument("--no-maxent", action="store_true", help="leave out the comparison")
    parser.add_argument("--table", type=Path, help="a CSV file for each species' scores")
    options = parser.parse_args()
    numbers = [n for n in range(COUNT) if is_set_aside(n) != options.tuning][:: options.every]
    with ProcessPoolExecutor(2) as pool:
        score = partial(score_species, options.data, with_maxent=not options.no_maxent)
        rows = pd.DataFrame(chain(*pool.map(score, numbers)))
        if options.table:
            rows.to_csv(options.table, index=False)
        show_virtual(rows)
        names = atlas_species(options.data)[:: options.every]
        show_atlas(pd.DataFrame(chain(*pool.map(partial(score_atlas, options.data), names))))


if __name__ == "__main__":
    main()
