"""The speed sweep covers every tool, and tells linear growth from faster."""

import sys

import pandas as pd
import pytest

from benchmarks.sweep import api, run_sweep
from benchmarks.sweep.cases import CASES
from benchmarks.sweep.summary import MOST_GROWTH, growth
from scripts.qgis_session import tools
from sdm_qgis.workflows import TITLES


def test_every_tool_has_a_case():
    names = {case.tool for case in CASES}
    assert names == {tool.name() for tool in tools()}
    only_in_qgis = {*TITLES, "installdependencies", "diagnostic"}
    assert {name for name in names if not api.function_of(name)} == only_in_qgis
    assert len({case.name for case in CASES}) == len(CASES)


def test_growth_is_net_of_start_up():
    counts = pd.Series({"small": 1, "usual": 10, "tenfold": 100})
    assert growth(counts, 2 + 0.2 * counts, 0.05) == pytest.approx(10)
    assert growth(counts, 2 + 0.001 * counts**2, 0.05) > MOST_GROWTH


@pytest.mark.skipif(sys.platform != "linux", reason="It pins itself to a core.")
def test_a_case_runs_through_both_interfaces(tmp_path):
    run_sweep(tmp_path, tmp_path / "sweep.csv", ["rangechange"], ["small"])
    rows = pd.read_csv(tmp_path / "sweep.csv")
    assert rows.interface.tolist() == ["api", "qgis"]
    assert (rows.peak_megabytes > 50).all() and rows.cpu_seconds[1] > 0
