"""The packages that the engine needs, and which of them this Python lacks."""

import os
import re
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple


class Requirement(NamedTuple):
    name: str
    module: str
    oldest: str

    def __str__(self) -> str:
        return f"{self.name}>={self.oldest}"

    def is_met(self) -> bool:
        spec = find_spec(self.module)
        if not (spec and spec.origin):
            return False
        version = self._version_beside(Path(spec.origin))
        # Some builds of QGIS strip the records.
        return not version or version >= release(self.oldest)

    def _version_beside(self, source: Path) -> tuple[int, ...]:
        """Read the version from the name of the package's metadata folder.

        Reading the metadata itself would slow QGIS's start.
        """
        folder = source.parents[source.stem == "__init__"]
        prefix = f"{self.name.replace('-', '_')}-"
        names = os.listdir(folder) if folder.is_dir() else ()
        versions = (name[len(prefix) :] for name in names if name.lower().startswith(prefix))
        return max(map(release, versions), default=())


# pyproject.toml is not in the plugin's ZIP, so a test holds this equal to its list.
REQUIRED = (
    Requirement("beautifulsoup4", "bs4", "4.11"),
    Requirement("defusedxml", "defusedxml", "0.7"),
    Requirement("filelock", "filelock", "3.12"),
    Requirement("jinja2", "jinja2", "3"),
    Requirement("matplotlib", "matplotlib", "3.6"),
    Requirement("numba", "numba", "0.59"),
    Requirement("numpy", "numpy", "1.26"),
    Requirement("openpyxl", "openpyxl", "3.0.9"),
    Requirement("pandas", "pandas", "2"),
    Requirement("platformdirs", "platformdirs", "3"),
    Requirement("pygam", "pygam", "0.12"),
    Requirement("pyproj", "pyproj", "3.4"),
    Requirement("rasterio", "rasterio", "1.4"),
    Requirement("requests", "requests", "2.28"),
    Requirement("scikit-learn", "sklearn", "1.4"),
    Requirement("scipy", "scipy", "1.11"),
    Requirement("shapely", "shapely", "2"),
    Requirement("statsmodels", "statsmodels", "0.14"),
    Requirement("threadpoolctl", "threadpoolctl", "3"),
)


def release(version: str | None) -> tuple[int, ...]:
    """The leading numbers of a version: (1, 26, 4) for '1.26.4rc1'."""
    return tuple(map(int, re.findall(r"\d+", re.split(r"[^\d.]", version or "")[0])))


def missing() -> list[str]:
    """The pip names of the packages that are absent or too old. It imports none of them."""
    return [item.name for item in REQUIRED if not item.is_met()]
