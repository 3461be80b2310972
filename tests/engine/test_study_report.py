"""A study's report says what its models, maps and tables hold."""

import html
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import rasterio
from pyproj import Geod
from study_claims import CLAIMS
from support import ROOT, read_raster

import sdm_engine as sdm
from sdm_engine.report.study_figures import change_boxes
from sdm_engine.study.analyses.ranges import box_statistics
from sdm_engine.study.presets import study_text

FOREST = {"name": "rf", "trees": 15}
ZHANG = {"algorithms": ["glm", "enfa", "cart", FOREST], "draws": 2, "repeats": 2}
SETS = {"wide": ["bio1", "bio5", "bio6", "bio12"], "narrow": ["bio1", "bio12"]}
STEEN = {"algorithms": ["glm", FOREST], "repeats": 2, "predictor_sets": SETS}
# The preset, the records, what is set beside them, and what Methods must then say.
CASES = {
    "presences": (
        "general",
        "occurrences",
        {"algorithms": ["glm", "bioclim"], "background_points": 300, "richness": True},
        ["background points drawn at random within", "spatial blocks", "turnover"],
    ),
    "absences": (
        "general",
        "surveys",
        {"algorithms": ["glm", FOREST], "thresholds": ["range", "tss"], "seed": 7},
        ["absences that came with the records", "trees = 15", "held-out scores chose tss"],
    ),
    # Limits so high that the filter leaves some members out.
    "zhang": (
        "zhang",
        "occurrences",
        ZHANG | {"min_auc": 0.97},
        ["pseudo-absences", "inflates", "were kept"],
    ),
    "zhang with absences": (
        "zhang",
        "surveys",
        ZHANG | {"min_auc": 0.9},
        ["came with the records", "were kept"],
    ),
    "steen": (
        "steen",
        "surveys",
        STEEN | {"holdout_field": "year", "holdout": "2007"},
        ["hindcast", "training scores chose", "never fitted to", "exceeded 2"],
    ),
}


def text_of(page):
    return html.unescape(re.sub(r"<[^>]+>", " ", page.read_text(encoding="utf-8")))


class Run:
    """What a finished study left in its folder."""

    def __init__(self, out, example, records):
        self.out, self.example, self.records = out, example, records
        self.text = text_of(out / "report.html")
        body = self.text.rpartition("For these figures as SVG")[0]
        self.methods = " ".join(body.rpartition(" Methods ")[2].split())
        self.results, self.accuracy = self.table("results"), self.table("accuracy")
        self.single = self.results.query("gcm != 'all'")
        self.member_tests = self.accuracy.query("algorithm != 'ensemble'")
        self.listed = self.table("models").dropna(subset="file")
        self.models = [sdm.load_model(out / file) for file in self.listed.file]
        self.members = [member for model in self.models for member in model.members]
        self.species, self.first = list(self.listed.species.unique()), self.models[0]
        self.firsts = [model for _, model in self.where("draw == 1")]
        keys = ["species", "predictors", "collinearity"]
        same = (self.listed[keys] == self.listed[keys].iloc[0]).all(axis=1)
        self.first_ensemble = [m for m, wanted in zip(self.models, same, strict=True) if wanted]
        with rasterio.open(example.climate) as layers:
            step, tops = layers.res[0], layers.bounds.top - layers.res[1] * np.arange(layers.height)
            rings = ([t, t, t - step, t - step] for t in tops)
            area = Geod(ellps="WGS84").polygon_area_perimeter
            km2 = [abs(area([0, step, step, 0], ring)[0]) / 1e6 for ring in rings]
            self.cell_km2 = np.tile(np.c_[km2], layers.width)
            self.variables = layers.descriptions

    def table(self, name):
        return pd.read_csv(self.out / f"{name}.csv", dtype={"bout": str})

    def where(self, query):
        wanted = self.listed.eval(query)
        pairs = zip(self.listed.itertuples(), self.models, wanted, strict=True)
        found = [(row, model) for row, model, keep in pairs if keep]
        assert found, query
        return found

    def withheld(self, species):
        return self.table("models").query("species == @species").withheld.iloc[0]

    def result(self, **levels):
        return first_with(self.results, levels)

    def map(self, **levels):
        return self.out / first_with(self.table("maps"), levels).file

    def future(self, row):
        return self.example.folder / "future" / f"{row.gcm}_{row.emissions}_{row.period}.tif"

    def scenario_maps(self):
        """The first result, and the maps of its baseline and its future."""
        row, maps = self.results.iloc[0], self.table("maps")
        has_hindcast = (maps.emissions == "historical").any()
        before = self.map(gcm=row.gcm, emissions="historical") if has_hindcast else self.map()
        after = self.map(gcm=row.gcm, emissions=row.emissions, period=row.period)
        return row, read_raster(before), read_raster(after)


def first_with(frame, levels):
    return frame[(frame[list(levels)] == pd.Series(levels)).all(axis=1)].iloc[0]


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return sdm.create_example(tmp_path_factory.mktemp("small"), columns=60, rows=50, gcms=2)


@pytest.fixture(scope="module", params=CASES)
def run(request, small, tmp_path_factory):
    preset, source, more, said = CASES[request.param]
    folder, records = tmp_path_factory.mktemp("run"), pd.read_csv(getattr(small, source))
    records = records[records.species.isin(small.species[:2])]
    if source == "surveys":
        sites = records.site.unique()[::2]
        records = records[records.site.isin(sites)].drop(columns=["site", "count"])
    records.to_csv(folder / "records.csv", index=False)
    futures = [path for path in small.futures if "ssp585_2081" in path.name]
    futures += small.hindcasts * (preset == "steen")
    text = study_text(preset, "records.csv", small.climate, futures, maps="all", **more)
    (folder / "study.toml").write_text(text, encoding="utf-8")
    assert not sdm.run_study(folder / "study.toml", folder / "out", threads=1).failed
    done = Run(folder / "out", small, records)
    assert [words for words in said if words not in done.methods] == []
    return done


def test_each_statement_of_methods_is_true_of_the_run(run):
    sentences = re.split(r"(?<!et al)\. ", run.methods.removesuffix("."))
    assert len(sentences) > 20
    for sentence in sentences:
        checks = [(m, check) for k, check in CLAIMS.items() if (m := re.fullmatch(k, sentence))]
        assert len(checks) == 1, f"No single check for: {sentence}"
        match, check = checks[0]
        check(run, *match.groups())


def test_each_result_says_what_it_rests_on(run):
    row, before, after = run.scenario_maps()
    models, sample = run.first_ensemble, run.first.sample
    assert row.members_kept == sum(len(model.members) for model in models)
    dropped = sum(len(model.failures) for model in models)
    assert row.members_fitted == row.members_kept + dropped
    assert f"{row.members_kept} of {row.members_fitted} members" in run.text

    x, y = sample.points.x, sample.points.y
    with rasterio.open(run.example.climate) as layers:
        cells = np.transpose(rasterio.transform.rowcol(layers.transform, x, y))
    occupied = run.cell_km2[*np.unique(cells[sample.present], axis=0).T].sum()
    assert (row.presences, row.occupied_km2) == pytest.approx((sample.n_presences, occupied), 1e-3)
    suitable = before[*cells.T] >= np.float32(row.cut)
    assert row.presences_in_range == suitable[sample.present].sum()
    if (sample.ids == 0).any():
        assert np.isnan(run.results.sites_in_range).all()
    elif not row.elsewhere_km2:
        assert row.sites_in_range == suitable.sum()
    else:
        assert row.presences_in_range <= row.sites_in_range <= suitable.sum()

    future, beyond = read_raster(run.future(row), None), np.zeros(before.shape, bool)
    for model in models:
        for name, values in zip(model.sample.names, model.sample.columns, strict=True):
            layer = future[run.variables.index(name)]
            beyond |= (layer < values.min()) | (layer > values.max())
    land, either = ~np.isnan(after), np.fmax(before, after) >= np.float32(row.cut)
    shares = [np.average(beyond[part], weights=run.cell_km2[part]) for part in (land, either)]
    assert 0 < row.extrapolated_land_share == pytest.approx(shares[0], rel=1e-3)
    if np.isnan(row.reach_km):
        assert row.extrapolated_share == pytest.approx(shares[1], rel=1e-3)


def test_a_report_explains_a_species_that_both_vanishes_and_spreads(tmp_path):
    levels = [["rare", "common"], ["2050", "2080"], ["A", "B", "all"]]
    frame = pd.MultiIndex.from_product(levels, names=["species", "period", "gcm"]).to_frame(False)
    frame["rci"] = [-0.1, -0.1, -0.1, -1, -0.9, 7.67, -0.1, -0.12, -0.11, -0.8, -0.82, -0.81]
    rare = frame.species == "rare"
    frame = frame.assign(members_kept=np.where(rare, 3, 70), members_fitted=72, presences=89)
    frame["presences_in_range"] = frame["sites_in_range"] = np.where(rare, 9, 80)
    frame["extrapolated_share"] = np.where(rare & (frame.period == "2080"), 0.79, 0.02)
    frame.to_csv(tmp_path / "results.csv", index=False)
    done = sdm.analyse_study(tmp_path, tmp_path / "out", report=tmp_path / "r.html")
    text = text_of(tmp_path / "r.html")
    assert "rare shrinks in some outcomes and grows in others: from -100% (gcm A) to +767%" in text
    assert "(gcm all)" in text and "only 3 of 72 members" in text and "up to 79%" in text
    assert "9 of its 89 presences" in text and "results for common" not in text
    assert "common shrinks" not in text and "The results for rare are doubtful" in text
    shifts = pd.read_csv(done.tables["change_and_shift"]).set_index("change_percent")
    words = "3 of 72 members, 79% extrapolated; mapped at 9 sites, found at 89"
    assert shifts.rests_on[767] == words
    shares = pd.read_csv(done.tables["deviance_shares"])
    assert (shares.period > shares.gcm).all() and "source of uncertainty is gcm" in text


def test_large_gains_leave_the_losses_a_fair_part_of_the_axis():
    frame = pd.DataFrame({"species": list("aabb"), "rci": [-0.9, -0.2, 7.67, 30]})
    axes = change_boxes(pd.DataFrame(box_statistics(frame, "species", "rci"))).axes[0]
    places = (axes.transData - axes.transAxes).transform([(-1, 0), (0, 0), (30, 0)])[:, 0]
    assert places[1] - places[0] > 0.25 and 0 < places[0] < places[2] < 1


def test_an_older_folder_keeps_every_analysis_and_says_what_it_lacks(tmp_path):
    old = shutil.copytree(ROOT / "tests/stored/version_1_study/output", tmp_path / "old")
    done = sdm.analyse_study(old, tmp_path / "out", report=tmp_path / "r.html")
    before = pd.read_csv(old / "analyses" / "analyses.csv").file.dropna()
    assert set(before) <= {path.name for path in done.tables.values()}
    text = text_of(tmp_path / "r.html")
    assert "do not say how many members" in text and "random splits" not in text.lower()
