"""One command from a typed name to a forecast."""

import pandas as pd
from name_world import NAME, SYNONYM, services

import sdm_engine as sdm


def test_a_name_gives_the_forecast_of_the_same_files_by_hand(qgis_process, tmp_path, monkeypatch):
    outputs = {"climate_folder": "climate", "output_folder": "out", "forecast_report": "r.html"}
    outputs |= {"records": "records.gpkg", "model": "m.sdmz", "report": "m.html"}
    with services(tmp_path, monkeypatch) as servers:
        qgis_process("nametoforecast", SPECIES=SYNONYM, **outputs)
        asked = [len(server.requests) for server in servers]
        files = tmp_path / "records.csv", tmp_path / "group.csv"
        sdm.download_occurrences(SYNONYM, files[0], target_group=files[1])
        climate = sdm.download_climate(files[0], tmp_path / "again")
        assert [len(server.requests) for server in servers] == asked
    model = sdm.fit(files[0], climate.current, target_group=files[1])
    expected = pd.DataFrame(
        sdm.project_scenarios(model, climate.scenarios, tmp_path / "hand").periods
    )
    table = pd.read_csv(tmp_path / "out" / "consensus_change.csv")
    pd.testing.assert_frame_equal(table, expected)
    assert list(table.emissions) == ["ssp126", "ssp370"] * 2
    for page in (tmp_path / name for name in ("r.html", "m.html")):
        assert all(text in page.read_text() for text in (NAME, "GBIF.org", "Karger"))
