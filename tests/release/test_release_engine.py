"""The engine as its users install it. The wheel and git routes take the last commit."""

import csv
import json
import re
import subprocess
import tomllib

import pytest
from support import ROOT

from sdm_qgis.dependencies.requirements import REQUIRED, release

STUDY = """
import sdm_engine as sdm
data = sdm.create_example("small", columns=60, rows=50, species=2, gcms=1)
sdm.create_study("study.toml", data.occurrences, [data.climate], ["small/future"])
"""

ON_A_CLUSTER = """
from distributed import LocalCluster
local = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
with LocalCluster(n_workers=1, dashboard_address=None, **local) as cluster:
    assert not sdm.run_study("study.toml", "out", scheduler=cluster.scheduler_address).failed
"""


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_the_engine_runs_the_readmes_example_and_a_study(route, clean_python, tmp_path):
    source = f"git+{ROOT.as_uri()}"
    if route == "wheel":
        subprocess.run(["git", "clone", "-q", ROOT, tmp_path / "clone"], check=True)
        clean_python("-m", "pip", "wheel", "--no-deps", "--wheel-dir=dist", "./clone")
        (source,) = (tmp_path / "dist").iterdir()
    clean_python("-m", "pip", "install", "--no-compile", source)
    clean_python("-m", "pip", "check")
    assert "/venv/" in clean_python("-c", "import sdm_engine; print(sdm_engine.__file__)")

    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    clean_python("-c", re.search(r"```python\n(.*?)```", readme, re.S)[1])
    assert (tmp_path / "report.html").exists() and (tmp_path / "change.tif").exists()

    clean_python("-c", STUDY)
    clean_python("-m", "sdm_engine", "study.toml")
    with (tmp_path / "study_output" / "results.csv").open(encoding="utf-8-sig") as file:
        assert len({row["species"] for row in csv.DictReader(file)}) == 2


def test_the_lowest_allowed_versions_work(clean_python, tmp_path):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = [item for items in project["optional-dependencies"].values() for item in items]
    needs = [*project["dependencies"], *extras]
    # The oldest releases have wheels only for the oldest Python.
    python = project["requires-python"].replace(">=", "python=")
    recipe = tmp_path / "lowest.yml"
    recipe.write_text(f"channels: [conda-forge, nodefaults]\ndependencies: [{python}]\n")
    subprocess.run([ROOT / "scripts" / "create-env", recipe, tmp_path / "lowest"], check=True)
    lowest = tmp_path / "lowest" / "bin" / "python"

    clean_python("-m", "pip", "install", "uv")
    install = ["-m", "uv", "pip", "install", f"--python={lowest}", "--only-binary=:all:"]
    clean_python(*install, "--resolution=lowest-direct", *needs)
    # Later releases of the notebook's plots need a later matplotlib.
    clean_python(*install, "pytest", "hypothesis", "nbclient", "ipykernel", "matplotlib-inline<0.2")
    listed = clean_python("-m", "uv", "pip", "list", f"--python={lowest}", "--format=json")
    versions = {item["name"]: release(item["version"]) for item in json.loads(listed)}
    for name, bound in (item.split(">=") for item in needs):
        assert versions[name][: len(release(bound))] == release(bound), name

    def run(*arguments, folder=tmp_path):
        env = {"PATH": f"{lowest.parent}:/usr/bin:/bin", "HOME": tmp_path, "PYTHONPATH": ROOT}
        env |= {"NUMBA_CACHE_DIR": tmp_path / "kernels"}
        subprocess.run([lowest, *arguments], cwd=folder, env=env, check=True)

    modules = [item.module for item in REQUIRED] + [item.partition(">=")[0] for item in extras]
    run("-c", f"import {', '.join(modules)}")
    run("-c", "from sdm_engine.self_test import self_test; self_test()")
    run("-c", STUDY + ON_A_CLUSTER)
    # The oldest libraries use what their newest dependencies have deprecated.
    tests = ["tests/engine/test_reading.py", "tests/engine/test_notebook.py"]
    run("-m", "pytest", "-q", "-W", "ignore::DeprecationWarning", *tests, folder=ROOT)
