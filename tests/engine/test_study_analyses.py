"""A study's analyses, on tables whose effects are known."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from sdm_engine.base.errors import Cancelled, FitError, InputError, OutputError
from sdm_engine.base.output_record import folder_name
from sdm_engine.base.progress import Progress
from sdm_engine.study.analyses.accuracy import tendency
from sdm_engine.study.analyses.linear import letters, stepwise
from sdm_engine.study.analyses.mixed import MixedModel
from sdm_engine.study.analysis import HEADINGS, analyse_study
from sdm_engine.study.presets import study_text
from sdm_engine.study.spec import read_study
from sdm_engine.study.species import run_species


def write_study(folder, species=8, gcms=3, thresholds=3):
    """Tables with known effects: hot GCMs lose range, and breadth lowers accuracy and agreement."""
    rng = np.random.default_rng(1)
    names, rules = [f"sp {i}" for i in range(species)], ["mean", "median", "vote"]
    breadth = pd.Series(np.linspace(0, 1, species), names)

    def crossed(**levels):
        return pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)

    def noise(frame, sd):
        return rng.normal(0, sd, len(frame))

    sets = {"predictors": ["bio", "water"], "collinearity": ["none", "2"]}
    cuts, models = [f"t{i}" for i in range(thresholds)], [f"g{i}" for i in range(gcms)]
    periods = ["2050", "2080"]
    r = crossed(
        species=names, **sets, consensus=rules, threshold=cuts, gcm=[*models, "all"], period=periods
    )
    effect = r.gcm.map({"g1": -0.3, "g2": -0.7}).fillna(0) - r.species.map(breadth)
    r["rci"] = np.expm1(effect + noise(r, 0.05))
    r = r.assign(current_km2=1000.0, cell_km2=4.0, lost_km2=-1000 * r.rci + 50, gained_km2=50.0)
    r = r.assign(north_km=50 + noise(r, 5), east_km=noise(r, 5))
    a = crossed(
        species=names,
        **sets,
        bout=[1, 2, 3],
        algorithm=["glm", "rf", "ensemble"],
        test=["random", "holdout"],
        threshold=cuts,
    )
    skill = 0.7 - 0.2 * a.species.map(breadth) + 0.05 * (a.algorithm == "rf")
    skill += 0.1 * (a.predictors == "water") - 0.1 * (a.test == "holdout")
    for metric in ("auc", "kappa", "tss", "prevalence_match"):
        a[metric] = skill + noise(a, 0.01)
    s = crossed(species=names, period=["baseline", *periods], pair=[0, 1, 2])
    s["first"], s["second"] = np.take(rules, s.pair // 2), np.take(rules, (s.pair > 0) + 1)
    for measure in ("pearson", "kappa", "incongruent_ratio"):
        s[measure] = 0.9 - 0.2 * s.species.map(breadth) - 0.1 * (s.pair == 2) + noise(s, 0.002)
    v = crossed(species=names, **sets, variable=["bio1", "bio12"])
    c = crossed(gcm=models, period=periods, variable=["bio1", "bio12"])
    t = pd.DataFrame({"species": names, "breadth": breadth.to_numpy(), "flat": 1.0})
    tables = {
        "results": r,
        "accuracy": a,
        "similarity": s.drop(columns="pair"),
        "variables": v.assign(kept=(v.collinearity == "none") | (v.variable == "bio1")),
        "climates": c.assign(mean_change=noise(c, 1)),
        "traits": t.assign(area_km2=1e6 + noise(t, 1e5)),
    }
    for name, frame in tables.items():
        frame.to_csv(folder / f"{name}.csv", index=False)
    return tables


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    tables = write_study(folder)
    done = analyse_study(folder, folder / "out", report=folder / "r.html", methods=["<Seed 1>."])
    return folder, tables, done


@pytest.fixture
def read(study):
    return lambda name: pd.read_csv(study[2].tables[name])


def analysed(folder, frame, **settings):
    frame.to_csv(folder / "mine.csv", index=False)
    done = analyse_study(folder / "mine.csv", folder / "out", report=folder / "r.html", **settings)
    return done, (folder / "r.html").read_text(encoding="utf-8")


def test_the_report_has_every_analysis_and_the_index_every_file(study):
    folder, _, done = study
    page = (folder / "r.html").read_text(encoding="utf-8")
    assert list(done.left_out) == [
        "Best and worst case",
        "Where the rules agree",
        "Forecasts against a resurvey",
    ]
    assert all(f">{text}</h2>" in page for k, text in HEADINGS.items() if k not in done.left_out)
    assert "&lt;Seed 1&gt;." in page and "influence.csv" in page
    listed = set(pd.read_csv(folder / "out" / "analyses.csv").file.dropna())
    assert listed | {"analyses.csv"} == {path.name for path in (folder / "out").glob("[!.]*")}


def test_effects_and_their_classes_are_those_planted(read):
    gcm = read("effect_classes").query("decision == 'gcm'")
    assert gcm.level.tolist() == ["g0", "g1", "g2"]
    assert gcm.estimate.tolist() == pytest.approx([0, -0.3, -0.7], abs=0.01)
    assert gcm.added_loss.tolist() == ["none (reference)", "moderate", "very high"]
    assert set(read("rci_by_collinearity").level) == {"none", "2"}
    shares = read("deviance_shares").set_index("species")
    assert shares.gcm.min() > 0.95 and np.allclose(shares.sum(axis=1), 1)
    ranks = read("vulnerability_ranks").query("rank == 1").set_index("species")["count"]
    assert ranks.idxmax() == "sp 7" and ranks.sum() == 2 * 2 * 3 * 3 * 3 * 2
    assert set(read("influence").nsmallest(2, "rvc_species").species) == {"sp 0", "sp 7"}


def test_shifts_come_from_the_pooled_rows(study, read):
    pooled = study[1]["results"].query("gcm == 'all'").groupby(["species", "period", "consensus"])
    found = read("change_and_shift")
    assert np.allclose(found.change_percent, 100 * pooled.rci.mean())
    assert np.allclose(found.new_percent, 5) and np.cos(np.radians(found.bearing)).min() > 0.98
    signs = read("consensus_signs")
    assert set(signs.north_km) == {"yes"} and set(signs.east_km) == {"yes", "no"}


def test_accuracy_similarity_and_traits_are_those_planted(read):
    marks = read("accuracy_letters").query("metric == 'auc'")
    assert dict(zip(marks.level, marks.letters, strict=True)) == {"glm": "b", "rf": "a"}
    classes = read("extrapolation_classes").set_index("level")
    assert classes.overall["water"] == "positive" and classes.overall["bio"] == "intermediate"
    rows = read("extrapolation_models").set_index("metric").rows
    assert (rows["auc"], rows["tss"]) == (32, 96)
    assert read("transferability").rho_within_species.min() > 0.6
    slopes = read("traits_accuracy").set_index("variable").slope
    assert "flat" not in slopes and np.allclose(slopes["breadth"], -0.2, atol=0.01)
    assert read("traits_agreement").r2.min() > 0.99
    pairs = read("map_similarity").pivot(index=["panel", "period"], columns="level")["letters"]
    assert (pairs["median / vote"] > pairs["mean / vote"]).all()
    assert read("variables_kept").set_index(["predictors", "variable"])["2"]["bio", "bio12"] == 0


def test_a_trait_regression_is_scipys(study, read):
    rows = study[1]["accuracy"].query("test == 'random' and algorithm != 'ensemble'")
    line = stats.linregress(study[1]["traits"].area_km2, rows.groupby("species").auc.mean())
    row = read("traits_accuracy").query("metric == 'auc' and variable == 'area_km2'").iloc[0]
    assert (row.slope, row.p, row.r2) == pytest.approx((line.slope, line.pvalue, line.rvalue**2))


@pytest.mark.parametrize("by_aic", [False, True])
def test_stepwise_drops_a_proxy_once_its_parts_are_in(by_aic):
    a, b, blur, noise = np.linalg.qr(np.random.default_rng(0).normal(size=(60, 4)))[0].T
    candidates = {"proxy": a + b + 0.5 * blur, "a": a, "b": b}
    assert set(stepwise(a + b + 0.1 * noise, candidates, by_aic)) == {"a", "b"}


@given(st.sets(st.sampled_from(list(combinations("uvwxyz", 2)))))
def test_levels_share_a_letter_exactly_if_they_do_not_differ(different):
    marks = letters(list("uvwxyz"), sorted(different))
    for pair in combinations("uvwxyz", 2):
        assert set(marks[pair[0]]).isdisjoint(marks[pair[1]]) == (pair in different)


def test_tendencies():
    assert tendency(["positive", "positive", "negative"]) == "positive (tendency)"
    assert tendency(["positive", "negative"]) == "mixed"


@pytest.mark.parametrize("spread", [0, 1, 100])
def test_a_balanced_mixed_model_has_the_closed_form(spread):
    rng = np.random.default_rng(2)
    y = rng.normal(size=(6, 5))
    y += spread * np.arange(6)[:, None] - y.mean(axis=1, keepdims=True)
    frame = pd.DataFrame({"species": np.repeat(list("abcdef"), 5), "y": y.ravel()})
    fit = MixedModel(frame, "y", []).fit()
    within = y.var(axis=1, ddof=1).mean() if spread else y.var(ddof=1)
    between = max(y.mean(axis=1).var(ddof=1) - within / 5, 0)
    assert (fit.var_group, fit.var_residual) == pytest.approx((between, within), rel=1e-5)


def test_confounded_decisions_are_named(study):
    frame = study[1]["results"].assign(twin=lambda rows: rows.gcm)
    with pytest.raises(FitError, match="effect of twin"):
        MixedModel(frame, "rci", ["gcm", "twin"]).fit()


def test_total_loss_keeps_half_a_cell_and_an_empty_range_is_counted(tmp_path):
    frame = pd.DataFrame({"Species": list("aabbcc"), "Soil map": ["x", "y"] * 3, "cell_km2": 2})
    frame = frame.assign(current=[100] * 4 + [0, 0], future=[100, 0, 100, 50, 0, 5])
    done, page = analysed(tmp_path, frame)
    estimate = pd.read_csv(done.tables["range_effects"]).estimate.min()
    assert estimate == pytest.approx(np.log([0.01, 0.5]).mean())
    assert "1 outcomes lose" in page and "2 rows have no range change" in page
    assert done.left_out["Accuracy"] == "There is no table of accuracy."


@pytest.mark.parametrize("kind", ["results", "accuracy", "similarity"])
@pytest.mark.parametrize("case", ["one row", "one species", "constant", "holes"])
def test_thin_tables_leave_analyses_out_and_do_not_fail(study, tmp_path, kind, case):
    frame = study[1][kind].query("species < 'sp 3'").copy()
    numbers = frame.select_dtypes(float).columns
    if case == "constant":
        frame[numbers] = 0.5
    elif case == "holes":
        holes = np.random.default_rng(0).random(frame[numbers].shape) < 0.8
        frame[numbers] = frame[numbers].mask(holes)
    else:
        frame = frame.head(1) if case == "one row" else frame.query("species == 'sp 0'")
    done, page = analysed(tmp_path, frame)
    assert done.tables and all(f"<td>{HEADINGS[title]}</td>" in page for title in done.left_out)


@pytest.mark.parametrize(
    ("columns", "settings", "message"),
    [
        ({"taxon": ["a"], "rci": [0.1]}, {}, "no column 'species'"),
        ({"species": ["a"], "rci": [-55]}, {}, "not a percentage"),
        ({"species": ["a", "b"], "rci": [0.1, "much"]}, {}, "not a number"),
        ({"species": ["a"], "rci": [0.1]}, {"decisions": "soil"}, "decision 'soil'"),
        ({"species": ["a"], "auc": [0.8]}, {"example_species": "b"}, "choose one of a"),
    ],
)
def test_bad_tables_are_refused(tmp_path, columns, settings, message):
    with pytest.raises(InputError, match=message):
        analysed(tmp_path, pd.DataFrame(columns), **settings)
    assert not (tmp_path / "out").exists()


def test_nothing_is_written_if_cancelled_or_over_an_input(study, tmp_path):
    shares = []
    progress = Progress(show=shares.append, cancelled=lambda: max(shares, default=0) > 0.15)
    with pytest.raises(Cancelled):
        analyse_study(study[0], tmp_path / "out", progress=progress)
    with pytest.raises(OutputError, match="also an input"):
        analyse_study(study[0], tmp_path / "out", report=study[0] / "results.csv")
    with pytest.raises(InputError, match="no tables"):
        analyse_study(tmp_path, tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_the_maps_are_those_of_the_run(example, tmp_path):
    species = example.species[0]
    more = {"species": species, "background_points": 400, "algorithms": ["glm", "bioclim", "lda"]}
    more |= {"consensus": ["mean", "median"], "thresholds": ["tss", "p10"]}
    more |= {"reach": "anywhere", "pool_pathways": True}
    data = example.occurrences, example.climate, [example.folder / "future"]
    (tmp_path / "s.toml").write_text(study_text("general", *data, **more), encoding="utf-8")
    (folder := tmp_path / "species" / folder_name(species)).mkdir(parents=True)
    tables = run_species(read_study(tmp_path / "s.toml"), species, folder, threads=1)
    for name, columns in tables.items():
        pd.DataFrame(columns).to_csv(tmp_path / f"{name}.csv", index=False)
    done = analyse_study(tmp_path, tmp_path / "out", report=tmp_path / "r.html")
    rows = pd.DataFrame(tables["results"]).query("gcm == 'all' and period == period.max()")
    cells = pd.read_csv(done.tables["contrasting_ranges"])
    areas = cells.iloc[:, 2:].mul(np.cos(np.radians(cells.y)), axis=0).sum().to_numpy()
    assert areas[1::2] / areas[::2] - 1 == pytest.approx([rows.rci.max(), rows.rci.min()], abs=0.01)
    votes = pd.read_csv(done.tables["consensus_overlay"]).baseline.value_counts()
    ratio = pd.read_csv(done.tables["incongruent_area"]).baseline[0]
    assert votes[1] / votes[2] == pytest.approx(ratio, rel=0.1)
    assert "map_similarity_in_range" in done.tables
