"""Records whose columns, rows or coordinates could be misread on their way to a fit."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pyproj import Transformer
from support import as_frame, listener, virtual_sample, write_raster

import sdm_engine as sdm
from sdm_engine import InputError
from sdm_engine.data.geodesy import Points
from sdm_engine.data.sample import Sample
from sdm_engine.prepare.folds.designs import FoldOptions, make_splits
from sdm_engine.study.presets import study_text

# 360 different cells of the layers, which span 40 to 44° E and 10 to 14° N.
CELLS = np.random.default_rng(0).permutation(1600)[:360]
SITES = pd.DataFrame({"lon": 40.05 + CELLS % 40 / 10, "lat": 13.95 - CELLS // 40 / 10})
ROW = np.arange(360)
FOUND = (ROW < 60).astype(int)
PORTAL = SITES.assign(gbifID=ROW, species="Poa annua", basisOfRecord="HUMAN_OBSERVATION")
SURVEY = as_frame(virtual_sample(rows=200))
VALUES = {"predictor_fields": ["heat", "rain"]}


@pytest.fixture(scope="module")
def layers(tmp_path_factory):
    path = tmp_path_factory.mktemp("layers") / "heat.tif"
    return write_raster(path, np.arange(1600.0).reshape(40, 40), west=40, north=14, size=0.1)


def fit(records, layers=None, **settings):
    return sdm.fit(records, layers, "bioclim", background_points=200, **settings)


def classes(model):
    sample = model.sample
    return sample.n_presences, "background" if sample.background else int((~sample.present).sum())


def left_out(model):
    return {item.reason: item.count for item in model.training.dropped}


def in_rows(count, value, otherwise):
    return np.array([value] * count + [otherwise] * (360 - count), object)


@pytest.mark.parametrize(
    "columns",
    [
        {"pb": FOUND},
        {"id": ROW, "GuloGulo": FOUND.astype(float)},
        {"Unnamed: 0": ROW, "year": 2000 + ROW % 3, "resp.var": FOUND},
        {"species": "Poa annua", "status": in_rows(60, "Present", "Absent")},
        {"heat": ROW % 2, "Lynx lynx": FOUND},
    ],
)
def test_a_plain_response_is_read_under_any_name(layers, columns):
    assert classes(fit(SITES.assign(**columns), layers)) == (60, 300)


@pytest.mark.parametrize("name", ["presence", "LynxLynx"])
@pytest.mark.parametrize("chosen", [False, True])
def test_gaps_beside_ones_are_the_background(layers, name, chosen):
    records = SITES.assign(**{name: in_rows(60, "1", "NA")})
    sample = fit(records, layers, response_field=name * chosen).sample
    assert sample.background and sample.n_presences == 60
    assert_array_equal(sample.points.x, SITES.lon)
    assert classes(fit(records, layers, background=SITES[100:])) == (60, "background")


@pytest.mark.parametrize(
    ("records", "name"),
    [
        (SITES.assign(species="Poa annua", pb=FOUND), "pb"),
        (SITES.assign(lynlyn=FOUND), "lynlyn"),
        (SITES.assign(juvenile=FOUND), "juvenile"),
        (SITES.assign(vu=in_rows(60, "yes", "no")), "vu"),
        (SITES.assign(trapped=FOUND.astype(bool)), "trapped"),
        (SITES.assign(nests=FOUND * (1 + ROW % 7)), "nests"),
        (SITES.assign(kg=FOUND * 2.75, slope=1.5 + ROW % 9), "kg"),
        (SITES.assign(**{"Seen (1, 0)": FOUND, "slope": 1.5 + ROW % 9}), "Seen (1, 0)"),
        (PORTAL.assign(pb=FOUND), "pb"),
    ],
)
def test_a_doubtful_response_is_asked_about_and_both_answers_work(layers, records, name):
    with pytest.raises(InputError, match=r"response field.*ignored fields") as refusal:
        fit(records, layers)
    assert f"'{name}'" in str(refusal.value)
    assert classes(fit(records, layers, response_field=name)) == (60, 300)
    assert classes(fit(records, layers, ignored_fields=name)) == (360, "background")


def test_ones_and_twos_are_not_all_presences(layers):
    with pytest.raises(InputError, match=r"'presence' .* holds 1 and 2"):
        fit(SITES.assign(presence=FOUND + 1), layers)
    assert (
        classes(fit(SITES.assign(presence=FOUND + 1), layers, ignored_fields="presence"))[0] == 360
    )


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("speciesId", [101, 102, 103]),
        ("taxon_key", [7, 8, 9]),
        ("Art", ["Lynx lynx", "Canis lupus", "Ursus arctos"]),
        ("name", ["ABAL", "PIAB", "FASY"]),
        ("bird", ["robin", "wren", "dipper"]),
        ("AphiaID", [126436, 126437, 126438]),
    ],
)
def test_several_species_are_never_one_model(layers, name, labels):
    records = SITES.assign(**{name: np.array(labels)[ROW % 3]})
    with pytest.raises(InputError, match=f"'{name}'.*species"):
        fit(records, layers)
    with pytest.raises(InputError, match=f"'{name}'|no record"):
        fit(records, layers, species="Vulpes vulpes")
    assert classes(fit(records, layers, species=str(labels[1])))[0] == 120
    assert classes(fit(records, layers, species=str(labels[1]), species_field=name))[0] == 120
    assert classes(fit(records, layers, ignored_fields=name))[0] == 360


@pytest.mark.parametrize(
    "records",
    [
        PORTAL.assign(
            hasCoordinate=True, repatriated=FOUND > 0, isInCluster=FOUND > 0, depth=FOUND
        ),
        PORTAL.assign(taxonKey=ROW % 3, individualCount=in_rows(60, 1, None), typeStatus=""),
        SITES.assign(
            quality_grade="research",
            coordinates_obscured=FOUND > 0,
            num_identification_disagreements=FOUND,
            user_id=ROW % 4,
        ),
        SITES.assign(
            **{"GLOBAL UNIQUE IDENTIFIER": ROW, "ALL SPECIES REPORTED": FOUND, "HAS MEDIA": FOUND},
            **{"APPROVED": 1, "REVIEWED": FOUND, "EFFORT DISTANCE KM": FOUND * 1.5},
        ),
        SITES.assign(
            observer=in_rows(60, "Ann", "Bo"), habitat=in_rows(60, "Pine woods", "Open area")
        ),
        SITES.assign(id=ROW, elevation=FOUND * ROW, verified=FOUND, site_id=ROW % 5),
    ],
)
def test_ordinary_columns_raise_no_question(layers, records):
    assert classes(fit(records, layers)) == (360, "background")


def test_a_predictor_is_no_response_and_a_layer_hides_none(tmp_path):
    records = SITES.assign(heat=ROW, forest=FOUND)
    model = fit(records, predictor_fields=["heat", "forest"], background=records)
    assert classes(model) == (360, "background")
    parks = write_raster(tmp_path / "pa.tif", np.arange(16).reshape(4, 4), west=40, north=14)
    assert classes(fit(SITES.assign(pa=FOUND), parks)) == (60, 300)


@pytest.mark.parametrize(
    ("columns", "presences"),
    [
        ({"occurrenceStatus": in_rows(22, "ABSENT", "PRESENT")}, 338),
        ({"individualCount": in_rows(22, 0, None)}, 338),
        ({"occurrenceStatus": "PRESENT", "organismQuantity": in_rows(60, 0, 3)}, 300),
        ({"individualCount": in_rows(200, 0, 1), "datasetKey": in_rows(220, "a", "b")}, 160),
    ],
)
def test_a_portals_stray_absences_make_no_survey(layers, columns, presences):
    assert classes(fit(PORTAL.assign(**columns), layers)) == (presences, "background")


def test_a_portals_survey_is_one_and_the_doubtful_case_is_asked(layers):
    survey = PORTAL.assign(occurrenceStatus=in_rows(200, "ABSENT", "PRESENT"), datasetKey="a")
    assert classes(fit(survey, layers)) == (160, 200)
    unclear = PORTAL.assign(occurrenceStatus=in_rows(90, "ABSENT", "PRESENT"))
    with pytest.raises(InputError, match="90 of 360 rows absent"):
        fit(unclear, layers)
    assert classes(fit(unclear, layers, response_field="occurrenceStatus")) == (270, 90)
    assert classes(fit(unclear, layers, ignored_fields="occurrenceStatus")) == (270, "background")


@pytest.mark.parametrize(
    "columns",
    [
        {"basisOfRecord": in_rows(30, "FOSSIL_SPECIMEN", "OCCURRENCE")},
        {"basisOfRecord": in_rows(30, "LivingSpecimen", "")},
        {"coordinateUncertaintyInMeters": in_rows(30, 100_000, 12_000)},
        {"coordinateUncertaintyInMeters": in_rows(30, "50 km", "30 m")},
        {"captive_cultivated": in_rows(30, 1, 0)},
        {"degreeOfEstablishment": in_rows(30, "cultivated", "native")},
        {"establishmentMeans": in_rows(30, "MANAGED", "introduced")},
        {"EXOTIC CODE": in_rows(30, "X", "N")},
    ],
)
def test_faulty_records_are_left_out_of_fits_groups_and_tests(layers, columns):
    records = PORTAL.assign(**columns)
    model = fit(records, layers)
    assert list(model.sample.ids[model.sample.present]) == list(ROW[30:] + 1)
    assert list(left_out(model).values()) == [30]
    assert classes(fit(records, layers, clean=False))[0] == 360
    assert sdm.inspect_inputs(records, layers).training.sample.n_presences == 330
    assert len(fit(SITES[:40], layers, target_group=records, region="layers").sample) == 40 + 330
    assert sdm.evaluate(model, records, layers)[0].dropped[0].count == 30


def test_the_limit_of_uncertainty_follows_the_cell(tmp_path):
    values = np.arange(1600.0).reshape(40, 40)
    fine = write_raster(tmp_path / "heat.tif", values, west=40, north=14, size=0.001)
    records = (SITES - [40, 14]) / 100 + [40, 14]
    records["coordinateUncertaintyInMeters"] = in_rows(30, 5000, 200)
    assert classes(fit(records, fine))[0] == 330
    assert classes(fit(records, fine, uncertainty_limit_m=5000))[0] == 360


def test_the_vipers_fossils_are_left_out(data):
    path, climate = data / "awkward/gbif_download.csv", data / "global_cmip6/current_1980-2009.tif"
    raw, sample = pd.read_csv(path, sep="\t", quoting=3), fit(path, climate).sample
    assert "FOSSIL_SPECIMEN" not in set(raw.basisOfRecord[sample.ids[sample.present] - 2])


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("lon", ""),
        ("lat", "_47.25"),
        ("lat", "472.5"),
        ("pa", "1?"),
        ("heat", "n.d."),
        ("lat", "#REF!"),
    ],
)
def test_a_bad_cell_costs_only_its_row(column, cell):
    spoilt = SURVEY.astype(object)
    spoilt.loc[7, column] = cell
    model, without = fit(spoilt, **VALUES), fit(SURVEY.drop(7), **VALUES)
    assert model.held_out.design == "5 spatial blocks" and model.metrics.auc == without.metrics.auc
    assert [item.examples for item in model.training.dropped] == ["row 8"]


def test_a_gap_in_the_background_or_the_fold_field_costs_only_its_row():
    found, others = SURVEY[SURVEY.pa == 1], SURVEY.assign(lon=SURVEY.lon.mask(SURVEY.index == 7))
    assert fit(found, background=others, **VALUES).held_out.design == "5 spatial blocks"
    years = SURVEY.assign(year=np.where(SURVEY.index == 7, np.nan, SURVEY.index % 4))
    assert len(fit(years, design="column", fold_field="year", **VALUES).sample) == 199


def test_a_table_that_mostly_lacks_coordinates_needs_another_design():
    few = SURVEY.assign(lon=SURVEY.lon.mask(SURVEY.index > 20))
    with pytest.raises(InputError, match=r"Only 21 of the 200 .* 'random'"):
        fit(few, **VALUES)
    assert len(fit(few, design="random", **VALUES).sample) == 200


def test_one_blank_longitude_among_the_warblers(data):
    counts = pd.read_csv(data / "france_stoc" / "counts.csv")
    settings = {"predictor_fields": ["temp", "precip"], "species": "Cettia.cetti"}
    blank = counts.assign(X_WGS84=counts.X_WGS84.mask(counts.index == 5))
    assert fit(blank, **settings).metrics.auc == fit(counts.drop(5), **settings).metrics.auc


@pytest.mark.parametrize(
    ("presences", "background"), [(9_500, True), (10_500, True), (10_500, False)]
)
def test_clustered_presences_are_tested_in_blocks_however_many(presences, background):
    rng = np.random.default_rng(0)
    places = np.c_[rng.uniform(1, 3, (2, presences)), rng.uniform(0, 10, (2, 10_000))]
    present = np.arange(places.shape[1]) < presences
    sample = Sample.of(["a"], places[:1].T, present, background, Points(*places, "EPSG:4326"))
    design, splits = make_splits(sample, FoldOptions(), rng)
    assert design == "5 spatial blocks" or (not background and "5 spatial blocks" in design)
    for split in splits:
        tested = places[:, split.test[present[split.test]]]
        assert tested.shape[1] == pytest.approx(presences / 5, abs=2)
        assert np.linalg.det(np.cov(tested)) < 0.1 * np.linalg.det(np.cov(places[:, present]))


def test_the_cleaning_tool_lists_every_mistyped_coordinate():
    records = SITES[:20].astype(object)
    records.loc[[2, 5, 9], "lat"] = ["_47.25", "12..5", "l2.5"]
    reasons = sdm.clean_occurrences(records).reasons
    assert list(np.flatnonzero(reasons != "")) == [2, 5, 9]
    assert set(reasons) == {"", "unreadable coordinates"}


def run_study(folder, records, **more):
    records.to_csv(folder / "t.csv", index=False)
    more = {"algorithms": "glm", "collinearity": "none", "repeats": 2, **VALUES, **more}
    (folder / "study.toml").write_text(study_text("steen", folder / "t.csv", **more))
    progress, messages = listener()
    sdm.run_study(folder / "study.toml", folder / "out", progress=progress)
    return pd.read_csv(folder / "out" / "accuracy.csv"), messages


def test_a_holdout_that_lacks_a_class_costs_only_that_test(tmp_path):
    late = SURVEY.index % 4 == 0
    years = {"a": late, "b": late & (SURVEY.pa == 0), "c": SURVEY.pa == 1, "d": False}
    records = pd.concat(SURVEY.assign(species=k, year=2004 + 1 * v) for k, v in years.items())
    accuracy, messages = run_study(tmp_path, records, holdout_field="year", holdout="2005")
    assert set(accuracy.species) == set("abcd")
    assert set(accuracy.query("test == 'holdout'").species) == {"a"}
    assert sum("no extrapolation test" in message for message in messages) == 3
    with pytest.raises(sdm.SdmError, match="No row has '2050'"):
        run_study(tmp_path, records, holdout_field="year", holdout="2050")


def test_a_study_asks_and_takes_the_answer(tmp_path):
    records = SURVEY.assign(Art=np.where(SURVEY.index % 2, "Lynx lynx", "Canis lupus"))
    holdout = {"holdout_field": "", "holdout": ""}
    with pytest.raises(sdm.SdmError, match="'Art'"):
        run_study(tmp_path, records, **holdout)
    assert run_study(tmp_path, records, ignored_fields=["Art"], **holdout)[0].species.nunique() == 1
    assert run_study(tmp_path, records, species_field="Art", **holdout)[0].species.nunique() == 2


def test_the_swapped_lizard_is_refused_and_the_advice_works(data):
    folder = data / "global_cmip6"
    records, climate = (
        pd.read_csv(folder / "occ_lacerta_schreiberi.csv"),
        folder / "current_1980-2009.tif",
    )
    swapped = records.rename(columns={"latitude": "longitude", "longitude": "latitude"})
    with pytest.raises(InputError, match=r"swapped.*X field 'latitude', Y field 'longitude'"):
        fit(swapped, climate)
    mended = fit(swapped, climate, x_field="latitude", y_field="longitude")
    assert_array_equal(mended.sample.values, fit(records, climate).sample.values)


@pytest.mark.parametrize(
    ("records", "cause"),
    [
        (SITES.assign(lon=-SITES.lon), "longitudes change sign"),
        (SITES.assign(lat=SITES.lat.where(ROW < 20, -SITES.lat)), "latitudes change sign"),
        (pd.concat([SITES[:220], SITES[220:].set_axis(["lat", "lon"], axis=1)]), "swapped"),
        (SITES.assign(lon=SITES.lon + 3), "layers span X 40 to 44"),
        (SITES.assign(lon=SITES.lon + 3 * FOUND, pa=FOUND), "of the 60 presences"),
        (PORTAL.assign(basisOfRecord=in_rows(300, "FOSSIL_SPECIMEN", "")), "300 fossil.*turn off"),
    ],
)
def test_losing_most_records_stops_the_fit_with_the_cause(layers, records, cause):
    with pytest.raises(InputError, match=cause):
        fit(records, layers)


def test_a_wrong_crs_and_a_swapped_target_group_are_named(tmp_path, layers):
    x, y = Transformer.from_crs(4326, 32637, always_xy=True).transform(SITES.lon, SITES.lat)
    grid = {"west": 5e5, "north": 1.6e6, "size": 2e4, "crs": "EPSG:32637"}
    metres = write_raster(tmp_path / "heat.tif", np.arange(1600.0).reshape(40, 40), **grid)
    with pytest.raises(InputError, match=r"CRS is the layers' own.*37N"):
        fit(pd.DataFrame({"x": x, "y": y}), metres, crs="EPSG:32638")
    group = pd.concat([SITES[:20], SITES[20:].set_axis(["lat", "lon"], axis=1)])
    with pytest.raises(InputError, match="swapped"):
        fit(SITES, layers, target_group=group)


def test_a_loss_that_is_meant_goes_on(layers):
    wider = SITES.assign(lon=SITES.lon + 3)
    inside = int((wider.lon < 44).sum())
    assert classes(fit(wider, layers, allow_loss=True))[0] == inside
    area = sdm.study_area(wider[wider.lon < 44], distance_km=1)
    assert classes(fit(wider, layers, study_area=area))[0] == inside
    assert classes(fit(SITES.assign(lon=SITES.lon.where(ROW < 60)), layers))[0] == 60


def test_all_the_faults_of_a_file_come_together():
    records = SURVEY.drop(columns="pa").assign(
        species=list("ab") * 100, vu=["yes", "no"] * 100, lat="north", heat="warm"
    )
    with pytest.raises(InputError) as refusal:
        fit(records, predictor_fields=["heat", "snow"])
    faults = "names 2 species", "'vu'", "'north'", "'warm'", "no 'snow'"
    assert [fault in str(refusal.value) for fault in faults] == [True] * 5


def test_ebirds_zip_is_read_among_its_lists_of_codes(tmp_path):
    header = "GLOBAL UNIQUE IDENTIFIER\tSCIENTIFIC NAME\tLATITUDE\tLONGITUDE\n"
    with zipfile.ZipFile(tmp_path / "ebd.zip", "w") as archive:
        archive.writestr("BCRCodes.txt", "BCR CODE\tBCR NAME\n1\tAleutian Islands\n")
        archive.writestr("ebd_ES_relMay-2024.txt", header + "a\tPica pica\t40\t-3\n")
        archive.writestr("ebd_ES_relMay-2024_sampling.txt", header)
        archive.writestr("IBACodes.txt", "ES_1\tLong Plateau\n")
    assert list(sdm.import_occurrences(tmp_path / "ebd.zip").geometry.x) == [-3]


def test_texts_that_look_the_same_are_one_class_and_one_site():
    spelt = ["Pr\u00e9 sec", "Pre\u0301 sec", "Pr\u00e9\u00a0sec", "Pr\u00e9  sec\u200b", "Bois"]
    records = SURVEY.assign(cover=spelt * 40, site=spelt * 40)
    settings = {"categorical": "cover", "design": "column", "fold_field": "site"}
    sample = sdm.fit(records, None, "glm", predictor_fields=["heat", "cover"], **settings).sample
    assert sample.variables[0].labels == sample.group_names == ("Bois", "Pré sec")
