import os
from importlib import import_module
from importlib.util import find_spec
from uuid import uuid4

import pytest
from hypothesis import settings
from support import SHARED

import sdm_engine as sdm

# Loading pyogrio makes GDAL's warnings Python's, also those of QGIS in the same process.
if find_spec("osgeo") and find_spec("pyogrio"):
    import_module("pyogrio")
    import_module("osgeo.gdal").PopErrorHandler()

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")

# No test may reach a real service, even by default, nor share the user's cache.
os.environ.update({f"SDM_{name}_SERVER": "none" for name in ("GBIF", "CHELSA", "WORLDCLIM")})


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("SDM_CACHE", str(tmp_path_factory.getbasetemp() / f"cache{uuid4().hex}"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"No test may skip in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the folder of real data and reference values is absent")
    return SHARED


@pytest.fixture(scope="session")
def data(shared):
    return shared / "data"


@pytest.fixture(scope="session")
def example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    return sdm.create_example(folder, columns=144, rows=120, gcms=2)


@pytest.fixture(scope="session")
def model_path(example, tmp_path_factory):
    """A small ensemble of the example's first species, with one member of each basic form."""
    path = tmp_path_factory.mktemp("model") / "montana.sdmz"
    members = ["glm", "maxent", "bioclim", "domain", sdm.algorithm("rf", trees=60)]
    settings = {"species": example.species[0], "background_points": 2000}
    sdm.fit(example.occurrences, example.climate, members, output=path, **settings)
    return path


@pytest.fixture(scope="session")
def model(model_path):
    return sdm.load_model(model_path)
