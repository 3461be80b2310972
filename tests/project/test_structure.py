"""The order of imports, the public names, and the engine on its own."""

import ast
import configparser
import re
import shutil
import subprocess
import sys

from support import ROOT

import sdm_engine as sdm
from scripts import tool_reference
from scripts.qgis_session import tools
from sdm_qgis.dependencies.requirements import REQUIRED

# A module imports only from its own line and those above it.
LAYERS = [
    "arrays errors names newton options outputs progress provenance seeds threads version",
    "archives delimited geodesy raster sample tables",
    "climate evaluation kernels predictors prepare virtual",
    "algorithms maps",
    "member model",
    "assessment attribution causal_paths explanation fitting forecast importance intervals lambdas "
    "learning merging model_file null_scores occupancy_fit partitioning perturbation preview "
    "projection recipe refitting retesting scenario spatial_fit thumbnails",
    "report",
    "tools",
    "self_test study",
    "__init__",
    "__main__",
]
LAYER_OF = {name: index for index, line in enumerate(LAYERS) for name in line.split()}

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


def test_the_engine_imports_only_downwards_and_never_qgis():
    for path in (ROOT / "sdm_engine").rglob("*.py"):
        own = path.relative_to(ROOT / "sdm_engine").parts[0].removesuffix(".py")
        for name in imports_of(path):
            package, _, rest = name.partition(".")
            assert package not in (
                "qgis",
                "PyQt5",
                "PyQt6",
                "osgeo",
                "pickle",
                "multiprocessing",
            ), path
            assert "pyplot" not in name and (package != "rasterio" or own == "raster"), path
            if package == "sdm_engine":
                assert LAYER_OF[rest.partition(".")[0]] <= LAYER_OF[own], f"{path} imports {name}"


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
    """A change to either shows in docs/tools.md, which `make reference` rewrites."""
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
