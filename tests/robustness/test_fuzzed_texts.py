"""Whatever is typed or saved, each parser gives a result or one of our own errors."""

import re
import shutil
from pathlib import PurePosixPath

import numpy as np
import pandas as pd
import pytest
from robustness.fuzzing import fuzz, mutated
from support import ROOT, member_of, virtual_sample

import sdm_engine as sdm
from sdm_engine.base.pairing import match, name_in
from sdm_engine.data.delimited import as_table, read_table
from sdm_engine.prepare.records import angles, dates
from sdm_engine.scenarios.labels import labels_of
from sdm_engine.study.design import SETTINGS

LAMBDAS = """(soil=2.0), 0.4, 0.0, 1.0
heat, 1.5, -3.0, 30.0
rain, 0.0, 100.0, 2000.0
heat^2, -2.5, 0.0, 900.0
heat*rain, 0.7, -300.0, 60000.0
(12.5<heat), 0.3, 0.0, 1.0
'rain, 1.1, 800.0, 2000.0
`heat, -0.6, -3.0, 8.0
linearPredictorNormalizer, 2.1
densityNormalizer, 310.5
numBackgroundPoints, 1000
entropy, 6.2
"""
EQUATIONS = (
    "p = logistic(-10.48 + 2.204 * log10(heat) + 2.037 * rain^2)",
    'ifelse(soil == 3, min(heat, 2, "a b"), -sqrt(abs(rain)) / 1e-3) * (heat >= .5)',
)
TERMS = (
    "heat + heat^2 + log(rain) + factor(soil) - 1",
    "(heat + rain)^2 + I(noise / 2):soil, heat * rain",
)
WORDS = ("heat", "soil", "factor(", "exp(", "^9", "^99", "==", "'a'", "max(", "I(", "0", ".", "~")
STUDY = """version = 1
[[prepare]]
tool = "thin_occurrences"
occurrences = "occurrences.csv"
output = "prepared/thin.csv"
[data]
occurrences = "occurrences.csv"
species = ["Virtualis arida"]
predictors = ["current.tif"]
scenarios = "future"
[decisions]
resolutions = [1, 2]
collinearity = ["none", "vif 10"]
algorithms = ["glm", { name = "rf", trees = 50 }]
consensus = "mean"
thresholds = ["tss"]
[settings]
static = ["bio12"]
conversions = "bio1 * 0.1 + 2"
tune = "rf.trees = 10, 20"
design = "repeated"
test_share = 0.3
[predictor_sets]
two = ["bio1", "bio12"]
"""
TOML_VALUES = (
    *("true", "-1", "0", "1e400", "nan", "9" * 400, "2024-01-01", "[]", "[[]]", "{}", "[{}]", '""'),
    *('"\\u0000"', '"."', '"future"', '"study.toml"', '"current.tif"', '"occurrences.csv"'),
    *(f'"{"a" * 5000}"', '["bio1", 2]', '"bio1"', "[" * 2000, '{ name = "glm", terms = "(" }'),
)


def scored(model):
    columns = np.tile(np.float32([0, 1, -5, 2, 1e30]), (len(model.sample.variables), 1))
    assert model.scores(columns).shape == (5,)


def test_lambdas(tmp_path):
    def attempt(rng):
        (tmp_path / "a.lambdas").write_text(mutated(LAMBDAS, rng), encoding="utf-8")
        scored(sdm.import_maxent(tmp_path / "a.lambdas"))

    fuzz(attempt, 400)


def test_equations():
    fuzz(lambda rng: scored(sdm.equation(mutated(rng.choice(EQUATIONS), rng, WORDS))), 1000)


def test_terms():
    sample = virtual_sample(rows=80, classes=True)

    def attempt(rng):
        member_of(sdm.algorithm("glm", terms=mutated(rng.choice(TERMS), rng, WORDS)), sample)

    fuzz(attempt, 200)


@pytest.fixture
def study(tmp_path):
    stored, skipped = (
        ROOT / "tests" / "stored" / "version_1_study",
        shutil.ignore_patterns("output"),
    )
    return shutil.copytree(stored, tmp_path / "study", ignore=skipped) / "study.toml"


def test_study_files(study):
    def attempt(rng):
        lines = STUDY.splitlines()
        if rng.random() < 0.7:
            del lines[1:5]
        at = rng.randrange(len(lines))
        key, _, value = lines[at].partition(" = ")
        if rng.random() < 0.2:
            lines.insert(-2, f"{rng.choice(list(SETTINGS))} = {rng.choice(TOML_VALUES)}")
        elif value:
            lines[at] = f"{key} = {rng.choice((mutated(value, rng), rng.choice(TOML_VALUES)))}"
        else:
            lines[at] = mutated(key, rng)
        # No path may lead out of the test's folder.
        text = re.sub(r'(?<=")[/\\]+(?!u0000)|\.\.+', "", "\n".join(lines))
        study.write_text(text, encoding="utf-8")
        sdm.run_study(study, study.with_name("output"), dry_run=True)

    fuzz(attempt, 250)


def test_scenario_names():
    seeds = (
        "future/wc2.1_10m_bioc_ACCESS-CM2_ssp245_2041-2060.tif",
        "CHELSA_bio12_2071-2100_gfdl-esm4_ssp370_V.2.1.tif",
        "mid holocene/rcp8.5/2050s/cc85bi7012.tif",
        "historical/lgm/heat.tif",
    )

    def attempt(rng):
        path = PurePosixPath(mutated(rng.choice(seeds), rng))
        labels, wanted = labels_of(path), ["heat", mutated("bio 12", rng)]
        assert labels.name and (labels.year or 0) < 2405
        assert len(match(wanted, [path.stem, *path.parent.parts])) == 2
        sdm.base.names.require(name_in(path.stem, wanted)[0], ["bio12", "heat"], "the layers")

    fuzz(attempt, 1000)


def column(name, *cells):
    return as_table(pd.DataFrame({name: cells}))


def test_coordinates():
    singles = ("49°07.15'E", "W 12 58 03.5", "-12,5", "3d 4m 5s", "1 234.5")
    pairs = ("12°58'S 49°07'E", "N 12.5, W 3.25", "POINT (1.5 -2)", "(12.5; 45.1)")

    def attempt(rng):
        if rng.random() < 0.5:
            table = column("lon", mutated(rng.choice(singles), rng), "1")
            found = angles.coordinates(table, 0, angles.LONGITUDE)
        else:
            found = angles.positions(column("lat lon", mutated(rng.choice(pairs), rng), ""), 0)
        assert found.shape[-1] == 2 and not np.isinf(found).any()

    fuzz(attempt, 500)


def test_dates():
    seeds = ("2024-02-01T10:30:00Z", "13/02/2024", "1 Feb 2024", "2001-03/2002-04", "20240201.0")

    def attempt(rng):
        table = column("date", mutated(rng.choice(seeds), rng), "1999")
        found = dates.dates_of(table, dates.DateOptions())
        assert not (found > (9999, 12, 31)).any() and not (found < 1).any()
        assert dates.years_of(table)[1] == 1999

    fuzz(attempt, 500)


def test_text_tables(tmp_path):
    text = 'Records\n\nspecies;lon;lat;year\n"Abies; alba";12,5;45,1;2001\nPicea;1.234,5;-3;\n'

    def attempt(rng):
        data = mutated(text, rng).encode(rng.choice(("utf-8", "utf-16", "cp1252")), "replace")
        (tmp_path / "a.csv").write_bytes(data)
        table = read_table(tmp_path / "a.csv")
        assert all(len(values) == len(table) for values in table.as_columns({}).values())

    fuzz(attempt, 150)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f'elevation = "{"a" * 5000}"', "does not exist"),
        (f"species = {'[' * 2000}", "too deeply"),
        (f"{'a.' * 100_000}a = 1", "too deeply"),
        (f"species = {'9' * 400}", "18 digits"),
        (f"species = {'9' * 5000}", "not valid TOML"),
        (f"species = {[f'a{number}' for number in range(50_000)]}", "no species 'a0'"),
        ("#" * 6 * 2**20, "over 5 MB"),
    ],
    ids=lambda text: text[:20],
)
def test_absurd_study_files(study, line, message):
    study.write_text(study.read_text().replace("[data]", f"[data]\n{line}"))
    with pytest.raises(sdm.InputError, match=message):
        sdm.run_study(study, study.with_name("output"), dry_run=True)


def test_very_long_cells_are_refused_without_a_search():
    with pytest.raises(sdm.InputError, match="latitude and a longitude"):
        angles.positions(column("position", f"N {'9' * 100_000}"), 0)
    with pytest.raises(sdm.InputError, match="not a date"):
        dates.years_of(column("date", f"2024{' ' * 1_000_000}1"))
