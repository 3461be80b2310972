"""Keeping a rasterio wheel on its own database of coordinate systems.

A wheel has its own PROJ, yet obeys PROJ_DATA, which QGIS sets to a database that may be too old
for it. rasterio reads the variable again whenever it opens a file, and QGIS's pyproj and GDAL
programs need it unchanged. So the wheel's setter is redirected as soon as rasterio is imported.
"""

import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        wheel_data = str(Path(self.path).with_name("proj_data"))
        namespace = vars(module._env)
        if set_path := namespace.get("set_proj_data_search_path"):
            namespace["set_proj_data_search_path"] = lambda path: set_path(wheel_data)
            set_path(wheel_data)


class _Finder:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name) if name == "rasterio" else None
        if not (spec and spec.origin and Path(spec.origin).with_name("proj_data").is_dir()):
            return None
        spec.loader = _Loader(name, spec.origin)
        return spec


def guard() -> None:
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)


def unguard() -> None:
    if _Finder in sys.meta_path:
        sys.meta_path.remove(_Finder)
