"""The order of imports, the public names, and the engine on its own."""

import ast
import configparser
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from graphlib import TopologicalSorter

import pytest
from support import ROOT

import sdm_engine as sdm
from scripts import tool_reference
from scripts.qgis_session import tools
from sdm_qgis.dependencies.requirements import REQUIRED

ENGINE = ROOT / "sdm_engine"
LOOSE = ["__init__", "__main__", "self_test", "version"]
# A package imports only from those before it.
ORDER = """version base numerics kernels data raster climate evaluation virtual predictors prepare
scenarios algorithms maps sources models fitting projection analysis report calling tools study
self_test __init__ __main__"""

# What the plugin may import from the engine besides its public names. Do not add to these lightly.
BASIC_MODULES = """base.errors base.names base.options base.outputs data.archives data.delimited
data.geodesy data.sample data.tables raster.band raster.tags report.drawing scenarios.map_tags
self_test"""
# Single names that have no public or basic home yet. This list should only shrink.
INTERNAL_NAMES = """maps.decision.DECISION_CLASSES maps.range_change.BINARY_CLASSES
tools.scenario_run.BASELINE"""

FIT_INPUTS = (
    "OCCURRENCES PREDICTORS PREDICTOR_FIELDS RESPONSE_FIELD SPECIES_FIELD SPECIES X_FIELD Y_FIELD "
    "CRS CATEGORICAL BACKGROUND TARGET_GROUP SEED"
)
FIT_OUTPUTS = "OUTPUT REPORT AUC TSS THRESHOLD PRESENCES"
PUBLIC = {
    **{f"fit{name}": (FIT_INPUTS, FIT_OUTPUTS) for name in sdm.ALGORITHMS},
    "fitensemble": (f"{FIT_INPUTS} ALGORITHMS", FIT_OUTPUTS),
    "evaluate": ("MODEL OCCURRENCES RESPONSE_FIELD PREDICTORS", "OUTPUT REPORT AUC TSS KAPPA"),
    "threshold": ("MODEL RULE INPUT", "THRESHOLD OUTPUT"),
    "project": ("MODEL PREDICTORS", "OUTPUT BINARY UNCERTAINTY NOVELTY"),
    "predict": ("MODEL INPUT PREDICTORS", "OUTPUT"),
    "importoccurrences": ("INPUT", "OUTPUT RECORDS"),
    "projectscenarios": ("MODEL BASELINE SCENARIOS STATIC", "OUTPUT LAYERS REPORT"),
    "runstudy": ("STUDY", "OUTPUT REPORT"),
    "consensus": ("INPUT METHOD", "OUTPUT"),
    "rangechange": (
        "CURRENT FUTURE THRESHOLD",
        "OUTPUT CURRENT_KM2 FUTURE_KM2 LOST_KM2 GAINED_KM2 RCI SHIFT_KM SHIFT_BEARING",
    ),
}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (item.name for item in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{item.name}" for item in node.names)


def engine_imports():
    """Pairs of a file and an engine file that it imports, at the top or inside a function."""
    for path in ENGINE.rglob("*.py"):
        for name in imports_of(path):
            if name.partition(".")[0] == "sdm_engine":
                yield path, file_of(name)


def file_of(name):
    place = ROOT.joinpath(*name.split("."))
    places = [place, place.parent]
    return next(f for p in places for f in (p.with_suffix(".py"), p / "__init__.py") if f.exists())


def package_of(path):
    return path.relative_to(ENGINE).parts[0].removesuffix(".py")


def test_a_package_imports_only_from_those_before_it():
    assert sorted(path.stem for path in ENGINE.glob("*.py")) == LOOSE
    order = ORDER.split()
    for path, imported in engine_imports():
        assert order.index(package_of(imported)) <= order.index(package_of(path)), (path, imported)


@pytest.mark.parametrize("unit", ["folder", "file"])
def test_there_is_no_cycle_of_imports(unit):
    graph = defaultdict(set)
    for pair in engine_imports():
        first, second = (p if unit == "file" or p.parent == ENGINE else p.parent for p in pair)
        graph[first] |= {second} - {first}
    order = list(TopologicalSorter(graph).static_order())
    assert order.index(ENGINE / "version.py") < order.index(ENGINE / "__main__.py")


def test_the_engine_never_imports_qgis_and_opens_rasters_in_one_package():
    barred = "qgis", "PyQt5", "PyQt6", "osgeo", "pickle", "multiprocessing"
    for path in ENGINE.rglob("*.py"):
        for name in imports_of(path):
            library = name.partition(".")[0]
            assert library not in barred and "pyplot" not in name, path
            assert library != "rasterio" or package_of(path) == "raster", path


def engine_names_in(path):
    """What a file imports from the engine, even inside a function, or reads as `sdm.name`."""
    for name in imports_of(path):
        if name.startswith("sdm_engine."):
            yield name
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) in ("sdm", "sdm_engine"):
            yield f"sdm_engine.{node.attr}"


def test_the_plugin_imports_the_engines_public_names_and_few_others():
    public = {f"sdm_engine.{name}" for name in (*sdm.__all__, "__version__")}
    used = {name for path in (ROOT / "sdm_qgis").rglob("*.py") for name in engine_names_in(path)}
    internal = {f"sdm_engine.{name}" for name in INTERNAL_NAMES.split()}
    assert internal <= used
    files = map(file_of, used - public - internal)
    modules = {".".join(path.relative_to(ENGINE).with_suffix("").parts) for path in files}
    assert modules == set(BASIC_MODULES.split())


def test_the_toolbox_loads_without_any_package_but_numpy():
    absent = [item.module for item in REQUIRED if item.name != "numpy"]
    code = (
        f"import os, sys; sys.modules.update(dict.fromkeys({absent}));"
        "from scripts.qgis_session import tools; print(len(tools()), flush=True); os._exit(0)"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.strip() == str(len(tools())), done.stderr


def test_public_names():
    found = {tool.name(): tool for tool in tools()}
    for name, (inputs, outputs) in PUBLIC.items():
        assert set(inputs.split()) <= {item.name() for item in found[name].parameterDefinitions()}
        assert set(outputs.split()) <= {item.name() for item in found[name].outputDefinitions()}


def test_no_algorithms_setting_hides_a_shared_one():
    shared = {
        item.name()
        for t in tools()
        if t.name() == "fitensemble"
        for item in t.parameterDefinitions()
    }
    for kind in sdm.ALGORITHMS.values():
        assert not shared & {name.upper() for name in kind.settings()}, kind.name


def test_the_reference_holds_every_parameter_and_default():
    """A change to either shows in docs/reference/tools.md, which `make reference` rewrites."""
    assert tool_reference.PAGE.read_text(encoding="utf-8") == tool_reference.page()


def test_the_plugin_and_the_engine_have_one_version():
    metadata = configparser.ConfigParser()
    metadata.read(ROOT / "metadata.txt")
    assert metadata["general"]["version"] == sdm.__version__


def test_the_engine_installs_alone_and_runs_the_readmes_example(tmp_path):
    source = tmp_path / "source"
    for folder in ("sdm_engine", "sdm_qgis"):
        shutil.copytree(ROOT / folder, source / folder)
    for name in ("pyproject.toml", "README.md", "LICENSE", "__init__.py"):
        shutil.copy(ROOT / name, source)
    pip = ["pip", "install", "--no-deps", "--no-build-isolation", "--no-index", "--target"]
    subprocess.run(
        [sys.executable, "-m", *pip, tmp_path / "site", source], check=True, capture_output=True
    )
    assert [path.name for path in (tmp_path / "site").iterdir() if "-info" not in path.name] == [
        "sdm_engine"
    ]
    example = re.search(
        r"```python\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.S
    )[1]
    (tmp_path / "site" / "example.py").write_text(example, encoding="utf-8")
    done = subprocess.run(
        [sys.executable, tmp_path / "site" / "example.py"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "report.html").exists() and (tmp_path / "change.tif").exists()
