"""What is needed to repeat a result: the seed and the versions that made it."""

import platform
from contextlib import suppress

from sdm_engine.base.options import Value
from sdm_engine.version import VERSION

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "statsmodels", "pygam", "numba", "rasterio")


def provenance(seed: int) -> dict[str, Value]:
    """The seed and software versions. There is no date, so the same inputs give the same file."""
    from importlib.metadata import PackageNotFoundError, version

    versions: dict[str, Value] = {}
    for name in _LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return {"seed": seed, "sdm-engine": VERSION, "Python": platform.python_version(), **versions}
