"""`sdm:downloadoccurrences`, against the stand-in for GBIF."""

import os
import subprocess
import sys

import pandas as pd
import pytest
from gbif_server import ACCOUNT, DOI, serving_gbif
from qgis.core import (
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelChildParameterSource,
    QgsVectorLayer,
)

import sdm_engine as sdm

ABOVE = {"FAMILY": "Solidae", "ORDER": "Solales", "CLASS": "Solia"}
STORE_ACCOUNT = """
import os, sys
from qgis.core import QgsApplication, QgsAuthMethodConfig
application = QgsApplication([], False, os.getcwd())
application.initQgis()
config = QgsAuthMethodConfig("Basic")
config.setId("gbif123")
config.setName("GBIF")
config.setConfigMap({"username": sys.argv[1], "password": sys.argv[2]})
manager = application.authManager()
manager.setPasswordHelperEnabled(False)  # or the master password would go to the real keychain
assert manager.setMasterPassword("master", True) and manager.storeAuthenticationConfig(config)[0]
os._exit(0)
"""


@pytest.fixture(scope="module")
def server(example):
    groups = pd.read_csv(example.occurrences).groupby("species")
    species = {name: (rows.longitude.values, rows.latitude.values) for name, rows in groups}
    species["Solus solus"] = *species[example.species[0]], ABOVE
    with serving_gbif(species, {"Olim nomen": example.species[0]}) as server:
        yield server


@pytest.mark.usefixtures("run")  # which starts QGIS, for reading the layers
def test_qgis_process_with_a_stored_account(server, example, qgis_process, tmp_path, monkeypatch):
    (tmp_path / "master").write_text("master\n")
    monkeypatch.setenv("QGIS_AUTH_DB_DIR_PATH", str(tmp_path))
    monkeypatch.setenv("QGIS_AUTH_DB_URI", f"QSQLITE://{tmp_path}/auth.db")
    env = os.environ | {"QGIS_CUSTOM_CONFIG_PATH": str(tmp_path / "profile")}
    subprocess.run(
        [sys.executable, "-c", STORE_ACCOUNT, *ACCOUNT], check=True, env=env, cwd=tmp_path
    )
    monkeypatch.setenv("QGIS_AUTH_PASSWORD_FILE", str(tmp_path / "master"))
    outputs = {"OUTPUT": "own.gpkg", "TARGET_GROUP": "group.gpkg", "DATASETS": "sets.csv"}
    results = qgis_process(
        "downloadoccurrences",
        SPECIES="Olim nomen",
        SERVER=server.address,
        ACCOUNT="gbif123",
        **outputs,
    )
    count = (pd.read_csv(example.occurrences).species == example.species[0]).sum()
    assert (results["NAME"], results["RECORDS"]) == (example.species[0], count)
    assert "a synonym" in results["MATCH"] and DOI in results["CITATION"]
    own, group = (QgsVectorLayer(str(tmp_path / name)) for name in ("own.gpkg", "group.gpkg"))
    assert own.featureCount() == count and own.crs().authid() == "EPSG:4326"
    assert pd.read_csv(tmp_path / "sets.csv").records.sum() == group.featureCount() > count
    kept = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert ACCOUNT[1].encode() not in kept and ACCOUNT[1] not in str(results)


@pytest.mark.parametrize("has_group", [True, False])
def test_a_graphical_model_feeds_a_fit(run, server, example, tmp_path, has_group):
    import processing

    source, name = QgsProcessingModelChildParameterSource, example.species[0]
    name = name if has_group else "Solus solus"
    download = {"SPECIES": name, "SERVER": server.address, "TARGET_GROUP": "TEMPORARY_OUTPUT"}
    fit = {"PREDICTORS": str(example.climate), "OUTPUT": str(tmp_path / "m.sdmz")}
    model = QgsProcessingModelAlgorithm()
    for tool, values in ("downloadoccurrences", download), ("fitglm", fit):
        child = QgsProcessingModelChildAlgorithm(f"sdm:{tool}")
        child.setChildId(tool)
        for key, value in values.items():
            child.addParameterSources(key, [source.fromStaticValue(value)])
        if tool == "fitglm":
            for key, output in ("OCCURRENCES", "OUTPUT"), ("TARGET_GROUP", "TARGET_GROUP"):
                child.addParameterSources(
                    key, [source.fromChildOutput("downloadoccurrences", output)]
                )
        model.addChildAlgorithm(child)
    results = processing.run(model, {}, context=QgsProcessingContext())["CHILD_RESULTS"]
    assert bool(results["downloadoccurrences"]["TARGET_GROUP"]) == has_group
    assert sdm.load_model(results["fitglm"]["OUTPUT"]).species == name


def test_an_unknown_account_is_refused_unrepeated(run, server, tmp_path):
    given = {"SPECIES": "Olim nomen", "SERVER": server.address, "OUTPUT": tmp_path / "a.gpkg"}
    with pytest.raises(QgsProcessingException, match="authentication store") as error:
        run("downloadoccurrences", ACCOUNT="hunter2", **given)
    assert "hunter2" not in str(error.value)
