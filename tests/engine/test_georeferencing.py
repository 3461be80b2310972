"""Records at centroids, or outside the country that they name."""

import numpy as np
import pandas as pd
import pytest

import sdm_engine as sdm

COUNTRY = "not in the stated country"


def reasons(rows, **settings):
    return sdm.clean_occurrences(rows, duplicates="keep all", **settings).reasons.tolist()


def test_places_far_from_their_country():
    places = [
        ("Peru", -77.0, -12.0, ""),
        ("PERU", 77.0, -12.0, COUNTRY),
        ("Kenya", 36.8, -1.3, ""),
        ("Kenya", 18.4, -33.9, COUNTRY),
        ("Ecuador", -90.3, -0.7, ""),  # Galápagos
        ("Spain", -16.3, 28.5, ""),  # Tenerife
        ("Chile", -109.4, -27.1, ""),  # Easter Island
        ("Fiji", -179.9, -16.8, ""),
        ("Fiji", 181.0, -17.5, ""),
        ("Fiji", 20.0, -17.5, COUNTRY),
        ("France", 55.5, -21.1, ""),  # Réunion
        ("Georgia", -84.4, 33.7, ""),
        ("Atlantis", -30.0, 30.0, ""),
        ("", -30.0, 30.0, ""),
    ]
    rows = pd.DataFrame(places, columns=["country", "lon", "lat", "notes"])
    assert reasons(rows) == rows.notes.tolist()
    assert not any(reasons(rows, check_places=False))
    assert not any(reasons(rows.assign(country="Iceland")))


def test_only_specimens_with_no_locality_make_a_pile():
    lon, lat = np.random.default_rng(0).uniform(10, 20, (2, 40))
    lon[:8], lat[:8] = 15.5, 15.25
    rows = pd.DataFrame({"lon": lon, "lat": lat, "datasetKey": list("abcd") * 10})
    rows = rows.assign(basisOfRecord="PRESERVED_SPECIMEN", stateProvince="Kanem", locality="")
    rows.loc[[0, 7], "locality"] = "Kanem", "2 km north of the well"
    assert reasons(rows) == ["at a likely centroid"] * 7 + [""] * 33
    assert not any(reasons(rows.assign(datasetKey="a")))
    assert not any(reasons(rows.assign(basisOfRecord="HUMAN_OBSERVATION")))
    assert not any(reasons(rows.assign(coordinateUncertaintyInMeters=500)))
    atlas = rows.assign(lon=10 + rows.index // 8, lat=15.0)
    assert not any(reasons(atlas))


def test_a_measured_place_may_lie_at_a_centroid():
    rows = pd.DataFrame(
        {
            "distanceFromCentroidInMeters": [0, 900, 900, 1800, None],
            "coordinateUncertaintyInMeters": [None, 301, 8, None, None],
        }
    )
    assert reasons(rows.assign(lon=5.75, lat=52.5)) == ["at a country's centroid"] * 2 + [""] * 3


@pytest.mark.parametrize("name", ["gbif_download.csv", "gbif_darwin_core.zip"])
def test_real_downloads_lose_nothing_more(data, name):
    path = data / "awkward" / name
    assert reasons(path) == reasons(path, check_places=False)


def test_real_records_outside_the_andes(data):
    path = data / "neotropics" / "acaule_uncleaned.csv"
    # One wrong place has had its country changed to agree with it, which no test here can tell.
    rows = pd.read_csv(path).query("lon != 0 and country != 'Antarctica'")
    found = pd.Series(reasons(path))[rows.index] == COUNTRY
    assert found.equals((rows.lon > -50) | (rows.lat < -70)) and found.sum() == 11
