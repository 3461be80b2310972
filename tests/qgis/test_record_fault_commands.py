"""Doubtful and faulty records, through the real command."""

import numpy as np
import pandas as pd
import pytest
from support import write_raster

ROW = np.arange(100)
SITES = pd.DataFrame({"lon": 40.5 + ROW % 10, "lat": 19.5 - ROW // 10})


@pytest.fixture
def fit(qgis_process, tmp_path):
    heat = write_raster(tmp_path / "heat.tif", ROW.reshape(10, 10), west=40, north=20)

    def run(records, **parameters):
        records.to_csv(tmp_path / "t.csv", index=False)
        inputs = {"OCCURRENCES": "t.csv", "PREDICTORS": heat, "OUTPUT": "m.sdmz"}
        return qgis_process("fitbioclim", **inputs, **parameters)

    return run


def test_biomod2s_layout_is_read_and_a_bad_cell_costs_its_row(fit):
    records = SITES.assign(LynxLynx=1 * (ROW % 4 == 0)).astype(object)
    records.loc[0, "lat"] = "_19.5"
    assert fit(records)["PRESENCES"] == 24


def test_fossils_are_left_out_and_a_column_can_be_ignored(fit):
    basis = np.where(ROW < 10, "FOSSIL_SPECIMEN", "HUMAN_OBSERVATION")
    records = SITES.assign(basisOfRecord=basis, young=ROW % 2)
    assert fit(records, IGNORED_FIELDS="young")["PRESENCES"] == 90


def test_mostly_swapped_records_are_refused_unless_the_loss_is_meant(fit):
    records = pd.concat([SITES[:20], SITES[20:].set_axis(["lat", "lon"], axis=1)])
    assert "X and Y are swapped" in fit(records, fails=True)
    assert fit(records, ALLOW_LOSS="true")["PRESENCES"] == 20
