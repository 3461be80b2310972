"""Records as portals, spreadsheets and field workers give them."""

import datetime
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import shapely
from numpy.testing import assert_allclose, assert_array_equal
from support import listener, write_raster

import sdm_engine as sdm
from sdm_engine import InputError, Progress
from sdm_engine.data import archives, delimited, tables
from sdm_engine.data.delimited import as_table, read_table
from sdm_engine.data.tables import Shapes, Table
from sdm_engine.prepare.records.dates import DateOptions, dates_of, years_of
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.locating import locate
from sdm_engine.prepare.records.species import read_records
from sdm_engine.tools.occurrences import import_occurrences

NAN = np.nan
ZIPPED = {"method": "zip", "archive_name": "t.txt"}
HEAT = np.arange(100.0).reshape(10, 10)


def table_of(**columns):
    return as_table(pd.DataFrame(columns))


def records(table, **fields):
    return read_records(table, Fields(**fields), Progress())


def places(table):
    points = locate(table, Fields())
    return np.column_stack([points.x, points.y])


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return path


def part(tag, kind, file, terms, more=""):
    key = "id" if tag == "core" else "coreid"
    fields = "".join(f'<field index="{i}" term="dwc/{t}"/>' for i, t in enumerate(terms, 1))
    return (
        f'<{tag} rowType="dwc/{kind}" fieldsTerminatedBy="|" encoding="ISO-8859-1"><files>'
        f'<location>{file}</location></files><{key} index="0"/>{fields}{more}</{tag}>'
    )


def test_an_archive_is_read_by_its_description_and_joined_to_its_events(tmp_path):
    status = '<field index="2" default="present" term="dwc/occurrenceStatus"/>'
    events = part("core", "Event", "e.txt", ["decimalLatitude", "decimalLongitude"])
    finds = part("extension", "Occurrence", "o.txt", ["scientificName"], status)
    files = {
        "d/meta.xml": f'<archive xmlns="http://rs.tdwg.org/dwc/text/">{events}{finds}</archive>',
        "d/e.txt": "a|45.1|12.5\nb|40|-3\n",
        "d/o.txt": "b|Picea abiès||more\na|Picea abiès|absent|\n".encode("latin-1"),
    }
    found = records(read_table(zipped(tmp_path / "a.zip", files)))
    assert found.species == "Picea abiès" and list(found.response) == [1, 0]
    assert_array_equal(places(found.table), [[-3, 40], [12.5, 45.1]])


EXPORTS = {
    "GBIF": "gbifID\tspecies\tlocality\tdecimalLatitude\tdecimalLongitude\teventDate\n"
    '1\tPica pica\t"Old mill\t45.1\t12.5\t2020-05-01T10:00\n2\tPica pica\t\t40\t-3\t1999\n',
    "iNaturalist": "id,observed_on,description,latitude,longitude,species_guess,scientific_name\n"
    '1,2020-05-01,"two\nlines",45.1,12.5,magpie,Pica pica\n2,1999-01-02,,40,-3,pie,Pica pica\n',
    "eBird": "GLOBAL UNIQUE IDENTIFIER\tSCIENTIFIC NAME\tOBSERVATION COUNT\tLATITUDE\tLONGITUDE\t"
    'OBSERVATION DATE\tTRIP COMMENTS\t\na\tPica pica\tX\t45.1\t12.5\t2020-05-01\t"wet\t\n'
    "b\tPica pica\t2\t40\t-3\t1999-01-02\t\t\n",
    "Maxent": "species,dd long,dd lat,year\nPica_pica,12.5,45.1,2020\nPica_pica,-3,40,1999\n",
}


@pytest.mark.parametrize("form", EXPORTS)
@pytest.mark.parametrize("packed", [False, True])
def test_exports(tmp_path, form, packed):
    path = tmp_path / "t.csv"
    path.write_text(EXPORTS[form])
    if packed:
        path = zipped(tmp_path / "t.zip", {"t.csv": EXPORTS[form], "terms_of_use.txt": "Cite us"})
    found = records(read_table(path))
    assert found.species.replace("_", " ") == "Pica pica" and found.response is None
    assert_array_equal(places(found.table), [[12.5, 45.1], [-3, 40]])
    assert_array_equal(found.years(), [2020, 1999])


def test_a_large_download_keeps_its_useful_columns_across_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "LARGE_ROWS", 1)
    monkeypatch.setattr(delimited, "_PORTAL_COLUMNS", 1)
    monkeypatch.setattr(delimited, "_CHUNK_CELLS", 1)
    (tmp_path / "t.csv").write_text(EXPORTS["GBIF"])
    table = read_table(tmp_path / "t.csv")
    assert table.unread == ("locality",) and list(table.rows) == [2, 3]
    assert_array_equal(places(table), [[12.5, 45.1], [-3, 40]])


@pytest.mark.parametrize("row", ["12,5,45", "12,5,45,1,7"])
def test_a_long_row_far_down_is_not_cut_short(tmp_path, monkeypatch, row):
    monkeypatch.setattr(delimited, "_CHUNK_CELLS", 300)
    (tmp_path / "t.csv").write_text("x,y\n" + "1,2\n" * 300 + f"{row}\n")
    with pytest.raises(InputError, match=r"Row 302 .* more values"):
        read_table(tmp_path / "t.csv")


def test_a_workbook(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "t.xlsx"
    book.active.append(["Notes on the survey"])
    sheet, day = book.create_sheet("Finds"), datetime.date(2020, 2, 1)
    for row in (["Pines"], [], ["Lat", "Lon", "Date"], [45.125, "12,5", day], ["40,5", "-3,5"]):
        sheet.append(row)
    book.save(path)
    table = read_table(path)
    assert list(table.rows) == [4, 5]
    assert_array_equal(places(table), [[12.5, 45.125], [-3.5, 40.5]])
    assert_array_equal(dates_of(table, DateOptions()), [[2020, 2, 1], [NAN] * 3])
    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(InputError, match="sheets Finds, Finds Copy"):
        read_table(path)
    assert len(read_table(f"{path}|layername=Finds")) == 2


def test_damaged_and_oversized_files_are_refused(tmp_path, monkeypatch):
    for name in ("a.zip", "a.xlsx"):
        (tmp_path / name).write_text("x,y\n1,2\n")
        with pytest.raises(InputError, match=f"{name} is damaged"):
            read_table(tmp_path / name)
    with pytest.raises(InputError, match="2 text tables"):
        read_table(zipped(tmp_path / "a.zip", {"a.csv": "", "b.csv": ""}))
    with pytest.raises(InputError, match=r"meta\.xml .* limit is 8 MiB"):
        read_table(zipped(tmp_path / "a.zip", {"meta.xml": " " * 9 * 2**20}))
    with pytest.raises(InputError, match="limit is 20,480 MiB"):
        archives.check_bytes("a", archives.MOST_BYTES + 1)
    monkeypatch.setattr(tables, "MOST_ROWS", 2)
    with pytest.raises(InputError, match="limit of 2 rows"):
        read_table(zipped(tmp_path / "a.zip", {"a.csv": "x,y\n" + "1,2\n" * 3}))


@pytest.mark.parametrize(
    "columns",
    [
        {"lat": "0°30'36\"S", "lon": "49°7.5′E"},
        {"lat": "-0 30 36", "lon": "49:07:30"},
        {"lat": "0.51 s", "lon": "49d7m30s"},
        {"Position": "S0 30.600 E49 07.500"},
        {"Coordinates": "49°07,5'E, 0°30,6'S"},
        {"lat/lon": "-0.51,49.125"},
        {"WKT": "POINT (49.125 -0.51)"},
    ],
)
def test_spellings_of_one_place(columns):
    assert_allclose(places(as_table(pd.DataFrame([columns]))), [[49.125, -0.51]])


@pytest.mark.parametrize(
    "columns",
    [
        {"lat": "49°7'E", "lon": "12°S"},
        {"lat": "12°75'S", "lon": "1"},
        {"lat": "-12°N", "lon": "1"},
        {"lat": "12", "lon": "3°O"},
        {"position": "12.5, 45.1"},
    ],
)
def test_a_doubtful_place_is_not_guessed(columns):
    with pytest.raises(InputError, match="Row 1"):
        places(as_table(pd.DataFrame([columns])))


@pytest.mark.parametrize(
    "text",
    ["2024-02-13", "2024-02-13T23:10:00Z", "13/02/2024", "2/13/2024 1:05 PM", "13.2.2024",
     "20240213", "13 févr. 2024", "Feb 13th, 2024", "13-II-2024", "2024/02/13"],
)  # fmt: skip
def test_spellings_of_one_date(text):
    assert_array_equal(dates_of(table_of(date=[text]), DateOptions()), [[2024, 2, 13]])


def test_day_and_month_are_never_guessed():
    table = table_of(date=["01/02/2024", ""])
    assert_array_equal(years_of(table), [2024, NAN])
    with pytest.raises(InputError, match="day or the month may come first"):
        dates_of(table, DateOptions())
    assert list(dates_of(table, DateOptions(date_order="month first"))[0]) == [2024, 1, 2]
    assert list(dates_of(table_of(date=["01/02/2024", "13/02/2024"]), DateOptions())[0]) == [
        2024,
        2,
        1,
    ]
    with pytest.raises(InputError, match="another order"):
        dates_of(table_of(date=["02/13/2024", "13/02/2024"]), DateOptions())
    with pytest.raises(InputError, match="four-digit year"):
        years_of(table_of(date=["01/02/24"]))
    spans = ["2001-03-01/2001-04-02", "2001/2005", "2001-00-00", "2001/03", "0"]
    assert_array_equal(years_of(table_of(date=spans)), [2001, NAN, 2001, 2001, NAN])


def test_spellings_of_one_species_are_joined_aloud():
    spelt = ["Poa annua L.", "POA  ANNUA", "Poa_annua", "Poa annua var. exilis Tomm."]
    table, (progress, messages) = table_of(species=spelt), listener()
    found = read_records(table, Fields(), progress)
    assert found.species == "Poa annua" and len(found.table) == 4 and "exilis" in messages[0]
    assert list(records(table, species="poa annua exilis").table.rows) == [4]


@pytest.mark.parametrize(
    "pair",
    [
        ("Poa annua", "Poa alpina"),
        ("Poa annua", "Poa cf. annua"),
        ("Poa annua", "Poa annua?"),
        ("Poa annua", "Poa annua × supina"),
        ("Poa annua", "Poa annua agg."),
        ("Poa sp. 1", "Poa sp. 2"),
        ("Morpho species A", "Morpho species B"),
        ("Great spotted woodpecker", "Great spotted cuckoo"),
        ("Great Spotted Woodpecker", "Great Spotted Cuckoo"),
    ],
)
def test_different_taxa_stay_apart(pair):
    with pytest.raises(InputError, match="names 2 species"):
        records(table_of(species=pair))
    assert list(records(table_of(species=pair), species=pair[1]).table.rows) == [2]


def test_absences_are_never_presences():
    assert list(records(table_of(occurrenceStatus=["ABSENT", "", "PRESENT"])).response) == [0, 1, 1]
    assert list(records(table_of(individualCount=["0", "", "many"])).response) == [0, 1, 1]
    strays = records(table_of(occurrenceStatus=["ABSENT"] * 20 + ["PRESENT"] * 980))
    assert strays.response is None and len(strays.table) == 980


def test_a_wide_table(tmp_path):
    table = table_of(x=[1, 2], y=[3, 4], **{"Pica pica": [0, 7], "Poa.annua": [1, None]})
    with pytest.raises(InputError, match="a column for each species"):
        records(table)
    assert list(records(table, species="pica pica").response) == [0, 1]
    import_occurrences(table, tmp_path / "long.csv")
    long = pd.read_csv(tmp_path / "long.csv")[["species", "presence", "count", "longitude"]]
    expected = [["Pica pica", 0, 0, 1], ["Pica pica", 1, 7, 2], ["Poa.annua", 1, 1, 1]]
    assert long.to_numpy().tolist() == expected


def test_samples_with_data_mark_gaps_as_maxent_does():
    frame = pd.DataFrame({"species": "a", "x": [1, 2, 3], "y": 1, "rain": [5, -9999, 6]})
    others = frame.assign(species="background", rain=[1, 2, 9])
    model = sdm.fit(frame, None, "bioclim", predictor_fields=["rain"], background=others)
    assert list(model.sample.values[model.sample.present, 0]) == [5, 6]


def fitted_cells(source, heat, **settings):
    sample = sdm.fit(source, heat, "bioclim", folds=2, **settings).sample
    return sample, sorted(sample.values[sample.present, 0])


@pytest.mark.parametrize("west", [0, 350])
def test_polygons_give_the_cells_that_they_cover(tmp_path, west):
    heat, left = write_raster(tmp_path / "heat.tif", HEAT, west=west), (west + 180) % 360 - 180
    boxes = [(1, 7, 3, 9), (8.1, 0.1, 8.2, 0.2), (5, 5, 7, 7)]
    wkb = shapely.to_wkb([shapely.box(a + left, b, c + left, d) for a, b, c, d in boxes])
    frame = pd.DataFrame({"species": list("aab")})
    table = Table("range", frame, shapes=Shapes(wkb, "EPSG:4326"))
    sample, cells = fitted_cells(table, heat, species="a")
    assert cells == [11, 12, 21, 22, 98] and sample.background
    sample, cells = fitted_cells(table, heat, species="a", outside_range="absence")
    assert len(cells) == 5 and len(sample) == 100 and not sample.background


def test_a_presence_raster(tmp_path):
    heat, fine = write_raster(tmp_path / "heat.tif", HEAT), np.full((20, 20), NAN)
    fine[2, 2] = fine[5, 5] = fine[19, 0] = 3
    sample, cells = fitted_cells(write_raster(tmp_path / "a.tif", fine, size=0.5), heat)
    assert cells == [11, 22, 90] and sample.background
    zeros = write_raster(tmp_path / "b.tif", np.nan_to_num(fine), size=0.5)
    sample, cells = fitted_cells(zeros, heat)
    assert cells == [11, 22, 90] and len(sample) == 100 and not sample.background
    half = write_raster(tmp_path / "c.tif", [[1, NAN], [1, NAN]], size=5)
    draws = [fitted_cells(half, heat, range_cells=20, seed=seed)[1] for seed in (0, 0, 1)]
    assert draws[0] == draws[1] != draws[2] and len(draws[0]) == 20
    assert all(cell % 10 < 5 for cell in draws[0])


def test_a_table_gives_one_model_however_it_was_saved(tmp_path):
    heat = write_raster(tmp_path / "heat.tif", HEAT)
    frame = pd.DataFrame({"site": "é", "lon": np.arange(8) + 0.25, "lat": np.arange(8) % 3 + 4.5})
    frame.to_excel(tmp_path / "a.xlsx", startrow=2, index=False)
    frame.to_csv(tmp_path / "b.csv", sep=";", decimal=",", encoding="cp1252", index=False)
    frame.to_csv(tmp_path / "c.zip", sep="\t", encoding="utf-16", compression=ZIPPED)
    (tmp_path / "d.csv").write_text(frame.to_csv(index=False) + "Total,3,4\n", "utf-8-sig")
    frame.assign(lon=[f"{east}°15'E" for east in range(8)]).to_csv(tmp_path / "e.csv")
    scores = [
        sdm.predict(sdm.fit(source, heat, "glm", folds=2), frame, heat)["suitability"]
        for source in (frame, *tmp_path.glob("?.*"))
    ]
    assert len(scores) == 6 and len(np.unique(scores, axis=0)) == 1


def test_import_adds_the_month_only_where_it_is_certain():
    frame = pd.DataFrame({"x": [1], "y": 2, "date": "01/02/2024"})
    assert "month" not in import_occurrences(frame).columns
    found = import_occurrences(frame, date_order="day first").frame
    assert found[["year", "month"]].to_numpy().tolist() == [[2024, 2]]


def test_the_awkward_files(data):
    folder = data / "awkward"
    sloths = pd.read_csv(data / "bradypus" / "bradypus.csv")[["lon", "lat"]]
    assert_allclose(places(import_occurrences(folder / "excel_semicolon_cp1252.csv")), sloths)
    gps = places(import_occurrences(folder / "gps_degrees_minutes.csv"))
    assert len(gps) == 99 and (np.abs(gps - [49.5, -13]) < 1).all()
    assert_allclose(gps[0], [49 + 7.15 / 60, -12 - 58.053 / 60])
    with zipfile.ZipFile(folder / "gbif_darwin_core.zip") as archive:
        for name, file in (
            ("gbif_download.csv", folder / "gbif_download.csv"),
            ("gbif_darwin_core.zip", archive.open("occurrence.txt")),
        ):
            axes = ["decimalLongitude", "decimalLatitude"]
            expected = pd.read_csv(file, sep="\t", quoting=3).dropna(subset=axes)
            found = import_occurrences(folder / name)
            assert_allclose(places(found), expected[axes])
            assert_array_equal(years_of(found), expected["year"])
    surveys = records(import_occurrences(folder / "asc_without_crs" / "occurrence_PA.csv"))
    expected = pd.read_csv(folder / "asc_without_crs" / "occurrence_PA.csv")
    assert_array_equal(surveys.response, expected["Presence-Absence"])
    finds = records(import_occurrences(folder / "asc_without_crs" / "occurrence_PO.csv"))
    assert finds.response is None and len(finds.table) == 1059 and not finds.table.geometry.crs
