"""A small job that uses every library and compiles every kernel, so that no later run waits."""

import importlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from sdm_engine.algorithms.common.algorithm import Algorithm
from sdm_engine.algorithms.table import ALGORITHMS, algorithm
from sdm_engine.base.arrays import Singles
from sdm_engine.base.errors import FitError
from sdm_engine.base.options import Value
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.data.sample import PRESENCE
from sdm_engine.models.model import Model
from sdm_engine.raster.stack import open_bands, stack_of
from sdm_engine.tools.autocorrelation import autocorrelation
from sdm_engine.tools.confidence import confidence
from sdm_engine.tools.create_example import create_example
from sdm_engine.tools.dispersal import dispersal
from sdm_engine.tools.fit import fit
from sdm_engine.tools.occurrences import thin_occurrences
from sdm_engine.tools.project import project

# The least correlation between the fitted map and the virtual species' true one.
_LEAST_AGREEMENT = 0.7
# Settings that only make a fit shorter.
_QUICK_SETTINGS: dict[str, Value] = {"trees": 20, "runs": 10, "generations": 2, "iterations": 20}


def self_test(progress: Progress = DEFAULT_PROGRESS, every_kernel: bool = True) -> float:
    """Map a virtual species, and give the correlation with its true map, or raise a `FitError`.

    With `every_kernel`, go on to every algorithm and to the tools that have kernels of their own.
    """
    with TemporaryDirectory(prefix="sdm-test-", ignore_cleanup_errors=True) as folder:
        progress.log("Testing a fit, a report and a map.")
        job = _Trial(Path(folder), progress.quiet())
        agreement = job.fit_and_map()
        steps = job.other_steps() if every_kernel else {}
        for done, (name, step) in enumerate(steps.items(), 1):
            progress.update(done / (len(steps) + 1))
            progress.log(f"Testing {name}.")
            step()
    progress.update(1)
    return agreement


class _Trial:
    def __init__(self, folder: Path, progress: Progress) -> None:
        self.progress = progress
        self.model, self.map, self.other = (folder / name for name in ("a.sdmz", "a.tif", "b.tif"))
        self.data = create_example(
            folder, columns=48, rows=40, species=1, sites=120, gcms=0, progress=progress
        )

    def fit_and_map(self) -> float:
        data, progress = self.data, self.progress
        self._fit("glm", output=self.model, report=data.folder / "report.html")
        project(self.model, data.climate, self.map, novelty=self.other, progress=progress)
        mapped, truth = _cell_values(self.map, progress), _cell_values(data.truth, progress)
        land = np.isfinite(truth)
        agreement = float(np.corrcoef(mapped[land], truth[land])[0, 1])
        if not agreement >= _LEAST_AGREEMENT:
            raise FitError(
                f"The test map has a correlation of {agreement:.2f} with the true one, not "
                f"{_LEAST_AGREEMENT} or more; install the packages again."
            )
        return agreement

    def other_steps(self) -> dict[str, Callable[[], object]]:
        data, progress = self.data, self.progress
        steps: dict[str, Callable[[], object]] = {
            "the readers of workbooks and web pages": _import_readers,
            "thinning": lambda: thin_occurrences(data.occurrences, progress=progress),
            "autocorrelation": lambda: autocorrelation(self.model, progress=progress),
            "dispersal": lambda: dispersal(
                self.map, [self.map], self.other, years=[2050], km_per_decade=10, progress=progress
            ),
            "confidence limits": self._map_limits,
            "typed terms": lambda: self._map_limits(algorithm("glm", terms="bio1 + log(bio12)")),
            "a single variable": lambda: self._fit("mars", layers=data.elevation),
            "spatial terms": lambda: self._map_limits(spatial_terms="eigenvectors"),
            "principal components": lambda: self._map_limits(collinearity="pca"),
        }
        for kind in ALGORITHMS.values():
            steps[f"the algorithm '{kind.name}'"] = partial(self._map_with, kind)
        return steps

    def _fit(self, method: Algorithm | str, **settings: Any) -> Model:
        records = settings.pop("records", self.data.occurrences)
        layers = settings.pop("layers", self.data.climate)
        quick: dict[str, Any] = {"background_points": 500, "design": "random", "folds": 2}
        return fit(records, layers, method, progress=self.progress, **quick, **settings)

    def _map_limits(self, method: Algorithm | str = "glm", **settings: Value) -> None:
        model = self._fit(method, records=self.data.surveys, response_field="presence", **settings)
        confidence(model, self.data.climate, self.other, resamples=20, progress=self.progress)

    def _map_with(self, kind: type[Algorithm]) -> None:
        method = algorithm(
            kind.name, **{k: v for k, v in _QUICK_SETTINGS.items() if k in kind.settings()}
        )
        if PRESENCE in kind.response_types:
            model = self._fit(method)
        else:
            counts = {"response_field": "count", "response_type": "continuous"}
            model = self._fit(method, records=self.data.surveys, **counts)
        project(model, self.data.climate, self.other, progress=self.progress)


def _cell_values(path: Path, progress: Progress) -> Singles:
    stack = stack_of(open_bands(path), progress)
    return stack.at_cells(np.arange(stack.grid.width * stack.grid.height), progress)[:, 0]


def _import_readers() -> None:
    for name in ("bs4", "defusedxml.ElementTree", "filelock", "openpyxl", "requests", "shapely"):
        importlib.import_module(name)
