"""The engine as its users install it. Both routes take the last commit."""

import csv
import re
import subprocess

import pytest
from support import ROOT

STUDY = """
import sdm_engine as sdm
data = sdm.create_example("small", columns=60, rows=50, species=2, gcms=1)
sdm.create_study("study.toml", data.occurrences, [data.climate], ["small/future"])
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
