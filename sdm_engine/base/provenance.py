"""What is needed to repeat a result: the seed and the versions that made it."""

import platform

from sdm_engine.base.options import Value
from sdm_engine.version import VERSION

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "statsmodels", "pygam", "numba", "rasterio")


def provenance(seed: int) -> dict[str, Value]:
    """It holds no date, so that the same inputs give the same file."""
    from importlib.metadata import PackageNotFoundError, version

    versions: dict[str, Value] = {}
    for name in _LIBRARIES:
        try:
            versions[name] = version(name)
        except PackageNotFoundError:
            continue
    return {"seed": seed, "sdm-engine": VERSION, "Python": platform.python_version(), **versions}
