"""From a name to a forecast in a study, and in the check of the services."""

import pandas as pd
import pytest
from name_world import NAME, services

import sdm_engine as sdm
from scripts.check_services import check

STUDY = f"""version = 1
[[prepare]]
tool = "download_occurrences"
species = "{NAME}"
output = "prepared/records.csv"
target_group = "prepared/group.csv"
[[prepare]]
tool = "download_climate"
occurrences = "prepared/records.csv"
gcms = "MRI-ESM2-0"
periods = "2050"
output = "prepared/climate"
[data]
occurrences = "prepared/records.csv"
target_group = "prepared/group.csv"
predictors = "prepared/climate/current.tif"
scenarios = "prepared/climate/future"
[decisions]
algorithms = ["glm"]
"""


def test_a_study_downloads_its_inputs_once(tmp_path, monkeypatch):
    (path := tmp_path / "study.toml").write_text(STUDY, encoding="utf-8")
    with services(tmp_path, monkeypatch) as servers:
        sdm.run_study(path, tmp_path / "out", dry_run=True)
        assert not any(server.requests for server in servers)
        run = sdm.run_study(path, tmp_path / "out")
    lost = (
        pd.read_csv(run.tables["results"]).query("gcm == 'all'").set_index("emissions").lost_share
    )
    assert 0.5 < lost["ssp126"] <= lost["ssp370"]
    report = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert report.count("GBIF.org") == report.count("Karger") == 1
    assert sdm.run_study(path, tmp_path / "out").reused == (NAME,)
    path.write_text(
        STUDY.replace("[[prepare]]", '[[prepare]]\naccount = "me"', 1), encoding="utf-8"
    )
    with pytest.raises(sdm.InputError, match="no download_occurrences key 'account'"):
        sdm.run_study(path, tmp_path / "out")


def test_the_check_of_the_services_names_the_one_that_fails(tmp_path, monkeypatch):
    monkeypatch.delenv("GBIF_USER", raising=False)
    with services(tmp_path, monkeypatch) as (_, climate):
        climate.missing.append("/bioclim/")
        faults = check(tmp_path, NAME)
    assert [name for name, fault in faults.items() if fault] == ["chelsa"] and len(faults) == 3
