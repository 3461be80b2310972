"""Records from the stand-in for GBIF: names, pages, samples and the target group."""

import json

import numpy as np
import pandas as pd
import pytest
import shapely
from gbif_server import serving_gbif
from local_server import serving
from pyproj import Geod, Transformer
from support import listener

import sdm_engine as sdm
from sdm_engine.prepare.region.study_area import StudyArea

LYNX, CAT = "Lynx pardinus", "Felis silvestris"


def scatter(count, west=-7, south=37, size=3, seed=0):
    lon, lat = np.random.default_rng([seed, count]).uniform(0, size, (2, count))
    return (west + lon + 180) % 360 - 180, south + lat


def download(server, folder, name=LYNX, group=False, **settings):
    progress, said = listener()
    paths = {"target_group": folder / "group.csv"} if group else {}
    result = sdm.download_occurrences(
        name, folder / "out.csv", server=server.address, progress=progress, **paths, **settings
    )
    return result, "\n".join(said)


@pytest.fixture(scope="module")
def cats():
    species = {LYNX: scatter(650), "Lynx lynx": scatter(5, 20, 50), CAT: scatter(900, -8, 36, 5)}
    with serving_gbif(species, {"Felis pardina": LYNX}) as server:
        yield server


@pytest.mark.parametrize("taxonomy", ["Catalogue of Life", "GBIF Backbone"])
def test_every_page_is_fetched_with_its_sources(cats, tmp_path, taxonomy):
    sets = tmp_path / "sets.csv"
    result, _ = download(cats, tmp_path, group=True, datasets=sets, taxonomy=taxonomy)
    rows, group = pd.read_csv(tmp_path / "out.csv"), pd.read_csv(tmp_path / "group.csv")
    assert (result.name, result.records) == (LYNX, 650) and set(rows.species) == {LYNX}
    assert np.array_equal([result.points.x, result.points.y], np.round(scatter(650), 6))
    assert rows.decimalLongitude.to_numpy() == pytest.approx(result.points.x, abs=1e-9)
    assert set(group.species) == {LYNX, CAT}
    both = pd.concat([rows, group]).drop_duplicates("gbifID")
    assert both[["gbifID", "datasetKey", "license"]].notna().all(axis=None)
    assert set(both.sdm_citation) == {result.citation} and "no DOI" in result.citation
    counts = pd.read_csv(sets).set_index(["datasetKey", "license"]).records
    assert counts.to_dict() == both.value_counts(["datasetKey", "license"]).to_dict()


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("lynx_pardinus", "matched the species Lynx pardinus (Virtualidae, Animalia)."),
        ("Felis pardina", "matched Felis pardina, a synonym of the species Lynx pardinus"),
        (
            "Lynx pardinuss",
            "no 'Lynx pardinuss'; the closest spelling is the species Lynx pardinus",
        ),
    ],
)
def test_the_match_is_shown(cats, tmp_path, typed, words):
    result, said = download(cats, tmp_path, typed)
    assert (result.name, result.records) == (LYNX, 650)
    assert words in result.match and result.match in said


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("Lynx", "only the genus Lynx"),
        ("Lynx partinos", "only the genus Lynx.*Similar names: Lynx pardinus"),
        ("Iberian cat & co?", "no single species for 'Iberian cat & co\\?'; check"),
        (" ", "Give one scientific name"),
    ],
)
def test_anything_but_a_species_is_refused(cats, tmp_path, typed, words):
    cats.requests.clear()
    with pytest.raises(sdm.InputError, match=words):
        download(cats, tmp_path, typed)
    assert not list(tmp_path.iterdir()) and not [r for r in cats.requests if "search" in r.path]


def test_no_records_and_no_usable_records(tmp_path):
    fossils = *scatter(9), {"basisOfRecord": "FOSSIL_SPECIMEN", "year": 1900}
    with serving_gbif({LYNX: ([np.nan], [np.nan]), CAT: fossils}) as server:
        with pytest.raises(sdm.InputError, match="no record of Lynx pardinus with coordinates;"):
            download(server, tmp_path)
        with pytest.raises(sdm.InputError, match=r"None of the 9 records .* usable .fossil"):
            download(server, tmp_path, CAT)
        with pytest.raises(sdm.InputError, match=r"no record .* from 1970 on"):
            download(server, tmp_path, CAT, earliest_year=1970)
    assert not list(tmp_path.iterdir())


def test_records_are_cleaned_and_text_stays_text(tmp_path):
    fields = pd.DataFrame(index=range(20))
    fields.loc[0, "issues"] = "COORDINATE_ROUNDED COUNTRY_COORDINATE_MISMATCH"
    fields.loc[1, "distanceFromCentroidInMeters"] = 0
    fields.loc[2, "coordinateUncertaintyInMeters"] = 50_000
    fields.loc[3, "locality"] = '=HYPERLINK("x"),\nDoñana'
    fields["occurrenceStatus"] = ["PRESENT"] * 19 + ["ABSENT"]
    with serving_gbif({LYNX: (*scatter(20), dict(fields))}) as server:
        result, said = download(server, tmp_path, rejected=tmp_path / "rest.csv")
    reasons = ["not in the stated country", "at a country's centroid", "imprecise"]
    assert pd.read_csv(tmp_path / "rest.csv").reason.tolist() == reasons
    assert result.records == 16 and all(f"1 left out: {reason}" in said for reason in reasons)
    assert pd.read_csv(tmp_path / "out.csv").locality[0] == "'" + fields.locality[3]


@pytest.mark.parametrize("shuffle", [True, False])
def test_over_100000_records_are_sampled_evenly(tmp_path, shuffle):
    """Nine in ten lie in a town that is a hundredth of the range, and GBIF lists those first."""
    town, country = scatter(108_000, 2, 2, 1), scatter(12_000, 0, 0, 10)
    remote = scatter(7, 100, -40)
    with serving_gbif({LYNX: tuple(np.hstack([town, country, remote]))}) as server:
        result, said = download(server, tmp_path, most_records=2000, shuffle=shuffle)
    x, y = result.points.x, result.points.y
    assert result.records == 2000 and "120,007 records of Lynx pardinus, so 2,000 are" in said
    assert (x > 99).sum() == 7 and len(server.requests) < 300
    assert ((x > 2) & (x < 3) & (y > 2) & (y < 3)).mean() < 0.07
    quarters = np.histogram2d(x, y, 2, [(0, 10), (0, 10)])[0]
    assert quarters / 2000 == pytest.approx(0.25, abs=0.06)


@pytest.mark.parametrize("server_shuffles", [True, False])
def test_a_sample_of_the_group_shows_where_people_looked(tmp_path, server_shuffles):
    effort = np.hstack([scatter(20_000, -7, 37, 0.5), scatter(10_000, -5, 39, 1), scatter(9000)])
    with serving_gbif({LYNX: scatter(200), CAT: tuple(effort)}) as server:
        server.gbif.shuffles = server_shuffles
        result, said = download(server, tmp_path, group=True, most_group_records=2000)
    places, bins = result.group.geometry, {"bins": 3, "range": [(-7, -4), (37, 40)]}
    assert len(places) == 2000 and "at one rate everywhere" in said
    expected = np.histogram2d(*effort, **bins)[0] / 39_000
    assert np.histogram2d(places.x, places.y, **bins)[0] / 2000 == pytest.approx(expected, abs=0.02)


def test_the_group_is_evened_out_with_the_species(tmp_path):
    """Both are as common everywhere, and recorded ten times as hard in the west."""

    def seen(count):
        west = np.hstack([scatter(5 * count, 0, 0, 2), scatter(5 * count, 0, 2, 2)])
        return tuple(np.hstack([west, scatter(2 * count, 0, 0, 4)]))

    with serving_gbif({LYNX: seen(1000), CAT: seen(3000)}) as server:
        result, _ = download(server, tmp_path, group=True, most_records=800, most_group_records=800)
    assert (result.points.x < 2).mean() == pytest.approx(0.5, abs=0.12)
    assert (result.group.geometry.x < 2).mean() == pytest.approx(0.5, abs=0.12)


def test_the_group_is_the_first_taxon_with_enough_records_nearby(tmp_path):
    species = {
        LYNX: scatter(50),
        CAT: scatter(150),
        "Panthera leo": scatter(5000, 30, -5),
        "Meles meles": (*scatter(2000), {"FAMILY": "Mustelidae"}),
        "Lepus europaeus": (*scatter(120), {"FAMILY": "Leporidae", "ORDER": "Lagomorpha"}),
    }
    with serving_gbif(species) as server:
        result, said = download(server, tmp_path, group=True)
        assert set(result.group.frame.species) == {LYNX, CAT, "Meles meles"}
        assert "the order Virtuales" in said
        result, _ = download(server, tmp_path, group=True, group_taxon="lagomorpha")
        assert result.group.frame.species.tolist() == ["Lepus europaeus"] * 120
        with pytest.raises(sdm.InputError, match="no single group for 'Hares'"):
            download(server, tmp_path, group=True, group_taxon="Hares")
        result, said = download(server, tmp_path, "Panthera leo", group=True, most_records=100)
    assert "no target group" in said and pd.read_csv(tmp_path / "group.csv").empty


def test_a_region_across_the_antimeridian(tmp_path):
    own, others = scatter(100, 178, -19, 4), np.round(scatter(3000, 170, -27, 20), 6)
    others[0, :2], others[1, :2] = (180, -180), -17
    with serving_gbif({LYNX: own, CAT: tuple(others), "Lynx lynx": scatter(500, 0, -19)}) as server:
        result, _ = download(server, tmp_path, group=True)
    pairs = np.broadcast_arrays(*others[:, :, None], *own)
    km = Geod(ellps="WGS84").inv(*pairs)[2].min(axis=1) / 1000
    group = result.group.frame.query("species != @LYNX")
    taken = np.isin(others[0], group.decimalLongitude.astype(float))
    assert taken.sum() == len(group) and taken[:2].all()
    assert 140 < km[taken].max() < km[~taken].min() < 250


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3460"])
def test_a_study_area_limits_both_tables(tmp_path, crs):
    own, others = scatter(400, 176, -21, 8), scatter(2000, 176, -21, 8)
    convert = Transformer.from_crs("EPSG:4326", crs, always_xy=True, force_over=True).transform
    square = shapely.box(*convert(178, -19), *convert(182, -16))
    with serving_gbif({LYNX: own, CAT: others}) as server:
        area = StudyArea(np.array([square]), crs)
        result, _ = download(server, tmp_path, group=True, study_area=area)
    inside = [shapely.contains_xy(square, *convert(x % 360, y)).sum() for x, y in (own, others)]
    assert (result.records, len(result.group)) == (inside[0], sum(inside)) and inside[0] > 50


def test_the_fit_equals_that_of_the_same_records_by_hand(example, tmp_path):
    records = pd.read_csv(example.occurrences).round(6)
    names = {"longitude": "x", "latitude": "y"}
    places = {n: rows.rename(columns=names) for n, rows in records.groupby("species")}
    name = example.species[0]
    with serving_gbif({n: (p.x.to_numpy(), p.y.to_numpy()) for n, p in places.items()}) as server:
        result, _ = download(server, tmp_path, name, group=True)
    by_hand = pd.concat(places.values())[["species", "x", "y"]].reset_index(drop=True)
    group = by_hand.iloc[result.group.frame.gbifID.astype(int) - 5_000_000_000]
    progress, said = listener()
    files = tmp_path / "out.csv", example.climate, "glm"
    downloaded = sdm.fit(*files, target_group=tmp_path / "group.csv", progress=progress)
    given = sdm.fit(by_hand, *files[1:], target_group=group, species=name)
    assert downloaded.species == name and "The target group has" in "\n".join(said)
    assert np.array_equal(downloaded.sample.values, given.sample.values)
    assert downloaded.metrics == given.metrics and downloaded.threshold == given.threshold


def replies(data, name):
    return json.loads((data / "gbif_replies" / f"{name}.json").read_text(encoding="utf-8"))


def replaying(match, pages=()):
    """Serve recorded replies. The last page is marked as the last."""

    def answer(request):
        body = match
        if "search" in request.path:
            body = next(p for p in pages if p["offset"] == int(request.query.get("offset", [0])[0]))
            count = sum(len(page["results"]) for page in pages)
            body = body | {"count": count, "endOfRecords": body is pages[-1]}
        return 200, json.dumps(body).encode()

    return serving(answer)


def test_real_replies(data, tmp_path):
    pages = [reply["body"] for reply in replies(data, "occ_search_looping_works")]
    with replaying(replies(data, "name_backbone_acceptedUsageKey")[0]["body"], pages) as server:
        result, _ = download(server, tmp_path, "Anastrophyllum minutum")
    assert result.match == (
        "'Anastrophyllum minutum' matched Anastrophyllum minutum, a synonym of the species "
        "Sphenolobus minutus (Anastrophyllaceae, Plantae)."
    )
    assert server.requests[-1].query["taxonKey"] == ["2689422"]
    real = pd.DataFrame([r for page in pages for r in page["results"]]).sort_values("key")
    real = real[real.decimalLatitude.notna() & ~(real.coordinateUncertaintyInMeters > 10_000)]
    rows = pd.read_csv(tmp_path / "out.csv")
    assert rows.gbifID.tolist() == real.key.tolist() and len(rows) > 600
    for column in "decimalLatitude", "datasetKey", "license", "year":
        assert rows[column].tolist() == real[column].tolist()
    for role in sdm.column_roles(result.table, sdm.Fields()):
        assert role.found in ("", None, "species") and set(role.candidates) <= {role.found}
    assert len(sdm.import_occurrences(tmp_path / "out.csv")) == len(rows)


def test_real_matches_of_no_species_are_refused(data, tmp_path):
    bodies = [
        r["body"] for name in ("", "_verbose_true") for r in replies(data, "name_backbone" + name)
    ]
    others = [body for body in bodies if body.get("usage", {}).get("rank") != "SPECIES"]
    assert len(others) == 9
    for body in others:
        with replaying(body) as server, pytest.raises(sdm.InputError, match="no single") as error:
            download(server, tmp_path, "Calopteryx splendens", clear_cache=True)
        assert ("Similar names" in str(error.value)) == ("alternatives" in body["diagnostics"])


def test_real_centroids(data, tmp_path):
    match = replies(data, "name_backbone")[0]["body"]
    found = [r["body"] for r in replies(data, "occ_search_distanceFromCentroidInMeters")]
    with replaying(
        match, [found[0] | {"results": found[0]["results"] + found[2]["results"]}]
    ) as server:
        result, _ = download(server, tmp_path, "Helianthus annuus")
    assert result.rejected.frame.distanceFromCentroidInMeters.tolist() == ["0.0", "0.0"]
    assert result.records == 2
