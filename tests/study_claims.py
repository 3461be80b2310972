"""Every sentence that a study's Methods may hold, and its check against the files of the run."""

import re

import numpy as np
import pandas as pd
import pytest
from pyproj import Geod
from sklearn.metrics import roc_curve
from support import member_of, read_raster, values_at

import sdm_engine as sdm

CLAIMS = {}
SPAN = r"([\d,]+(?: to [\d,]+)?)"


def claim(pattern):
    return lambda check: CLAIMS.setdefault(pattern, check)


def span(values):
    low, high = round(min(values)), round(max(values))
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


def items(text):
    return re.split(", | and ", text)


def inflation(values):
    return np.diag(np.linalg.inv(np.atleast_2d(np.corrcoef(values.T)))).max()


def tss_at(present, scores, cut):
    return (scores[present] >= cut).mean() - (scores[~present] >= cut).mean()


def best_cuts(present, scores):
    """The ends of the stretches of thresholds with the highest TSS."""
    false, true, cuts = roc_curve(present, scores, drop_intermediate=False)
    best = np.flatnonzero(true - false > (true - false).max() - 1e-9)
    return np.r_[cuts[best], cuts[best + 1]]


@claim(r"We modelled (\d+) species in sdm-engine (\S+), with the random seed (\d+)")
def species(run, count, version, seed):
    assert int(count) == len(list(run.out.glob("species/*"))) == run.results.species.nunique()
    assert {(m.provenance["sdm-engine"], m.provenance["seed"]) for m in run.firsts} == {
        (version, int(seed))
    }


@claim(
    rf"The models were fitted to {SPAN} presences and {SPAN} (absences|pseudo-absences|background "
    r"points) (that came with the records|drawn at random|drawn outside the presences' envelope)"
    rf"(?: within {SPAN} km of a presence)?(?:, in each of (\d+) draws)?"
)
def rows(run, presences, others, kind, origin, km, draws):
    samples = [model.sample for model in run.models]
    assert presences == span([s.present.sum() for s in samples])
    assert others == span([(~s.present).sum() for s in samples])
    for model, s in zip(run.models, samples, strict=True):
        assert s.background == (kind == "background points")
        own = s.ids[~s.present] > 0
        assert own.all() if kind == "absences" else not own.any()
        assert (kind == "absences") == ("records" in origin)
        low, high = s.values[s.present].min(axis=0), s.values[s.present].max(axis=0)
        inside = ((s.values >= low) & (s.values <= high)).all(axis=1)
        assert inside[~s.present].any() != ("envelope" in origin)
        if km:
            pairs = np.meshgrid(np.flatnonzero(s.present), np.flatnonzero(~s.present))
            ends = [axis[side] for side in pairs for axis in (s.points.x, s.points.y)]
            farthest = Geod(ellps="WGS84").inv(*ends)[2].min(axis=1).max() / 1000
            assert 0.7 < farthest / model.training.region_km < 1.01
    assert (km or "0") == span([model.training.region_km for model in run.models])
    if kind != "absences":
        drawn = {m.sample.values.tobytes() for m in run.models if m.species == run.first.species}
        assert len(drawn) == int(draws or 1)


@claim("Keeping these points outside the envelope inflates accuracy")
def envelope(run):
    assert all("envelope" in " ".join(model.training.cautions) for model in run.models)


@claim(f"Screening had left out {SPAN} of a species' records")
def screening(run, lost):
    given = run.records.species.value_counts()
    used = [(m.sample.ids > 0).sum() + run.withheld(m.species) for m in run.models]
    assert lost == span([given[m.species] - n for m, n in zip(run.models, used, strict=True)])


@claim("The predictors were (.+)")
def predictors(run, names):
    assert set(items(names)) == {name for model in run.models for name in model.sample.names}


@claim(r"We compared (\d+) sets of predictors on the same rows: (.+)")
def sets(run, count, text):
    named = dict(re.findall(r"(\w+) \((.+?)\)", text))
    assert len(named) == int(count) == run.listed.predictors.nunique()
    for row, model in run.where("collinearity == 'none'"):
        assert set(model.sample.names) == set(items(named[row.predictors]))
    assert len({(m.species, m.sample.ids.tobytes()) for m in run.models}) == len(run.species)


@claim(r"No variable was dropped for collinearity(?: \(collinearity level '(.+)'\))?")
def no_reduction(run, level):
    for row, model in run.where(f"collinearity == '{level or 'none'}'"):
        offered = run.table("variables").set_index("predictors").variable[row.predictors]
        assert set(model.sample.names) == set(offered)


@claim(
    r"Variables were dropped one at a time until no variance inflation exceeded (\d+), on each "
    r"fit's own rows \(collinearity level '(.+)'\)"
)
def reduction(run, limit, level):
    assert all(
        inflation(m.sample.values) <= int(limit) for _, m in run.where(f"collinearity == '{level}'")
    )
    assert inflation(run.first.sample.values) > 2


@claim("The algorithms were: (.+)")
def algorithms(run, text):
    used = {member.algorithm: member for model in run.models for member in model.members}
    tested = set(run.accuracy.algorithm) - {"ensemble"}
    assert len(text.split("; ")) == len(tested) and set(used) <= tested
    for name in tested:
        kind = sdm.ALGORITHMS[name]
        [entry] = [item for item in text.split("; ") if item.startswith(kind.title.split(" (")[0])]
        said = dict(re.findall(r"([a-z][a-z ]+) = ([^,)]+)", entry.partition("but in tests")[0]))
        for key, setting in kind.settings().items() if name in used else ():
            assert said.pop(setting.label.lower(), None) == (
                None if (value := used[name].settings[key]) == setting.default else str(value)
            )
        assert not said or name not in used
        assert "in tests" not in entry or "split was a member" not in run.methods


@claim("Settings that are not named here had their defaults")
def defaults(run):
    assert not any(m.settings[key] for m in run.models for key in ("tune", "small_models"))


@claim(r"The test was by (\d+) spatial blocks")
def blocks(run, count):
    for model in run.models:
        held, points = model.held_out, model.sample.points
        assert sorted(held.rows) == list(range(len(model.sample)))
        places = pd.DataFrame({"x": points.x[held.rows], "y": points.y[held.rows]})
        folds = places.groupby(held.folds)
        # Random folds would each spread as widely as the whole.
        assert (
            len(folds) == int(count) and folds.var().sum(axis=1).mean() < 0.8 * places.var().sum()
        )
    assert "random split" not in run.text.lower()


@claim(r"The test was by (\d+) stratified random splits, each testing (\d+)%")
def splits(run, count, percent):
    for model in run.models:
        present, held = model.sample.present, model.held_out
        tested = pd.crosstab(held.folds, present[held.rows])
        wanted = int(percent) / 100 * np.bincount(present)
        assert len(tested) == int(count) and (abs(tested - wanted) <= 0.5).all(axis=None)


@claim(r"This was done (\d+) times, with other random numbers")
def repeats(run, count):
    assert run.accuracy.bout.str.split(".").str[0].nunique() == int(count)
    assert len({model.provenance["seed"] for model in run.models}) == int(count)


@claim(r"An algorithm's kappa and TSS were measured on a split's test rows, at the (.+)")
def member_cuts(run, where):
    on_training = {
        "thresholds that maximised them on the split's training rows": True,
        "threshold of highest TSS on the test rows that are not the split's own": False,
    }[where]
    assert ("understates them" in run.text) == on_training
    sample, held = run.first.sample, run.first.held_out
    is_tested = np.isin(np.arange(len(sample)), held.rows[held.folds == 0])
    scores = member_of(sdm.algorithm("glm"), sample.take(~is_tested)).predict(sample.columns)
    choosing = sample.present[~is_tested], scores[~is_tested]
    if not on_training:
        glm, others = [m.label for m in run.first.members].index("glm"), held.folds != 0
        choosing = sample.present[held.rows[others]], held.members[glm, others]
    cuts = np.linspace(min(ends := best_cuts(*choosing)), max(ends), 200)
    possible = [tss_at(sample.present[is_tested], scores[is_tested], cut) for cut in cuts]
    reported = run.accuracy.query("algorithm == 'glm' and bout == '1.1'").tss.iloc[0]
    assert np.isclose(possible, reported).any()


@claim(r"Rows whose (\w+) is (\d+) were never fitted to, and tested extrapolation")
def holdout(run, field, value):
    assert set(run.accuracy.query("test == 'holdout'").species) == set(run.species)
    for _, model in run.where("collinearity == 'none'"):
        own = run.records.query("species == @model.species")
        assert 0 < (own[field] != int(value)).sum() == len(model.sample) < len(own)


@claim("The fit of every split was a member of the ensemble")
def split_members(run):
    for model in run.models:
        has_scores = ~np.isnan(model.held_out.members)
        for member, tested in zip(model.members, has_scores, strict=True):
            assert set(model.held_out.folds[tested]) == {member.replicate - 1}


@claim("Each algorithm was then refitted to all the rows, as a member of the ensemble")
def final_members(run):
    sample, members = run.first.sample, {m.label: m for m in run.first.members}
    assert set(members) == set(run.accuracy.algorithm) - {"ensemble"}
    again = member_of(sdm.algorithm("glm"), sample).predict(sample.columns)
    assert members["glm"].predict(sample.columns) == pytest.approx(again, abs=1e-5)


@claim(
    r"A member was left out of the maps if its test AUC was under (\S+), TSS was under (\S+) or "
    r"kappa was under (\S+)"
)
def filtered(run, auc, tss, kappa):
    passed = run.member_tests.query(f"auc >= {auc} and tss >= {tss} and kappa >= {kappa}")
    assert set(zip(passed.species, passed.algorithm, passed.bout, strict=True)) == {
        (row.species, member.algorithm, f"{row.draw}.{member.replicate}")
        for row, model in run.where("draw > 0")
        for member in model.members
    }


@claim(r"Over all ensembles, (\d+) of (\d+) members were kept")
def kept(run, count, total):
    assert len(run.members) == int(count) < int(total) == len(run.member_tests)


@claim(r"Logistic regression calibrated the scores of (\d+) of (\d+) members")
def calibrated(run, count, total):
    assert sum(m.calibration is not None for m in run.members) == int(count)
    assert len(run.members) == int(total)


@claim("Members were pooled by (.+)")
def pooled(run, text):
    assert set(re.findall(r"\('(\w+)'\)", text)) == set(run.results.consensus)
    sample, models = run.first.sample, run.first_ensemble
    scores = np.vstack([model.member_scores(sample.columns) for model in models])
    meanings = {
        "the plain mean ('mean')": lambda: scores.mean(axis=0),
        "the share of members that score above 0.5 ('frequency')": lambda: (scores > 0.5).mean(0),
        "the mean, weighted by held-out TSS ('weighted')": lambda: run.first.weights @ scores,
    }
    for rule in set(run.results.consensus) - {"pca"}:
        [meaning] = [words for words in meanings if f"'{rule}'" in words and words in text]
        mapped = values_at(run.map(consensus=rule), sample.points.x, sample.points.y)
        assert mapped == pytest.approx(meanings[meaning](), abs=1e-5)
    if "'pca'" in text:
        assert set(run.table("picks").species) == set(run.species)


@claim("Scores were cut at: (.+)")
def thresholds(run, text):
    assert set(re.findall(r"\('(\w+)'\)", text)) == set(run.results.threshold)
    if "'fixed'" in text:
        value = float(re.search(r"a score of (\S+) \('fixed'\)", text)[1])
        assert np.allclose(run.results.query("threshold == 'fixed'").cut, value)
    if "'range'" in text:
        assert run.result(threshold="range").cut == pytest.approx(run.first.threshold)


@claim("The ensemble's (training|held-out) scores chose (.+)")
def threshold_rows(run, which, rules):
    assert set(items(rules)) == set(run.results.threshold) - {"fixed", "range"}
    sample, held = run.first.sample, run.first.held_out
    scored = sample.present[held.rows], held.consensus
    if which == "training":
        scored = sample.present, run.first.scores(sample.columns)
    best = max(tss_at(*scored, cut) for cut in best_cuts(*scored))
    assert tss_at(*scored, run.result(threshold="tss").cut) == pytest.approx(best)


@claim(
    r"We projected to (\d+) scenarios \(the climate models (.+); the pathways? (.+); the periods? "
    r"(.+)\), with the same thresholds for every climate"
)
def scenarios(run, count, *levels):
    labels = run.single[["gcm", "emissions", "period"]].drop_duplicates()
    assert len(labels) == int(count)
    assert [set(items(text)) for text in levels] == [set(labels[name]) for name in labels]
    keys = ["species", "predictors", "collinearity", "consensus", "threshold"]
    assert (run.results.groupby(keys).cut.nunique() == 1).all()


@claim("The baseline of a scenario was (the training climate|its climate model's hindcast)")
def baseline(run, which):
    keys = ["species", "predictors", "collinearity", "consensus", "threshold"]
    differ = run.single.groupby(keys).current_km2.std().max() > 1
    assert differ == ("hindcast" in which)


@claim(r"Values beyond the training range were clamped in (\d+) of (\d+) members")
def clamped(run, count, total):
    assert (int(count), int(total)) == (
        sum(sdm.ALGORITHMS[member.algorithm].clamped for member in run.members),
        len(run.members),
    )
    row = run.results.iloc[0]
    future = read_raster(run.future(row), None)
    columns = future[:, known := ~np.isnan(future).any(axis=0)]
    if row.consensus == "mean":
        scores = np.vstack([m.member_scores(columns, clamp=True) for m in run.first_ensemble])
        mapped = read_raster(run.map(gcm=row.gcm, emissions=row.emissions, period=row.period))
        assert mapped[known] == pytest.approx(scores.mean(axis=0), abs=1e-5)


@claim(
    "The range was the suitable ground that links to the records, and gains counted within "
    f"{SPAN} km of it"
)
def reach(run, km):
    assert km == span(run.results.reach_km)


@claim("Every suitable cell counted as range")
def anywhere(run):
    assert run.results.reach_km.isna().all() and not run.results.elsewhere_km2.any()


@claim("Areas are of the cells that both climates have")
def areas(run):
    row, before, after = run.scenario_maps()
    both = run.cell_km2 * ~np.isnan(before + after)
    found = row.current_km2 + row.elsewhere_km2, row.future_km2 + row.future_elsewhere_km2
    assert found == pytest.approx([both[m >= row.cut].sum() for m in (before, after)], rel=1e-3)


@claim("Shifts north and east are of the range's centre, weighted by (area and score|area)")
def centres(run, weight):
    sizes = np.hypot(run.single.north_km, run.single.east_km).dropna()
    column = "weighted_shift_km" if "score" in weight else "shift_km"
    assert list(sizes) == pytest.approx(list(run.single[column].dropna()), rel=0.02)


@claim("A pooled result is the median over the climate models of a pathway and period")
def medians(run):
    keys = ["species", "consensus", "threshold", "emissions", "period"]
    found = run.results.query("gcm == 'all'").groupby(keys).rci.first()
    assert np.allclose(found, run.single.groupby(keys).rci.median())


@claim("A pooled result measures one consensus map of all a period's scenarios")
def pooled_map(run):
    row = run.result(gcm="all")
    scores = read_raster(run.map(gcm="all", period=row.period))
    assert row.emissions == "all"
    assert row.future_km2 == pytest.approx(run.cell_km2[scores >= row.cut].sum(), rel=1e-3)


@claim(
    r"Over (\d+) occupied cells, .+ of (\d+) species .+ Mantel correlation of (\S+) \(P = (\S+),.+"
)
def mantel(run, *numbers):
    stored = run.table("analyses/mantel").iloc[0][["sites", "species", "r", "p"]]
    assert list(map(float, numbers)) == pytest.approx(list(stored), abs=5e-4)


@claim(r"(\S+) holds the settings")
def study_file(run, name):
    assert (run.out.parent / name).is_file()


@claim("In the study's folder, models.csv lists each species' models, and maps.csv its maps")
def indexes(run):
    for suffix, name in ("sdmz", "models"), ("tif", "maps"):
        files = {p.relative_to(run.out).as_posix() for p in run.out.glob(f"species/*/*.{suffix}")}
        assert files == set(run.table(name).file.dropna())
    assert [model.species for model in run.models] == list(run.listed.species)


@claim("Richness and turnover are in richness/, and each species' change in change/")
def richness(run):
    for path in set(run.out.glob("richness/*.tif")) - {run.out / "richness" / "baseline.tif"}:
        changes = np.array([read_raster(file) for file in run.out.glob(f"change/*/{path.name}")])
        lost, gained, stays = ((changes == code).sum(axis=0) for code in (1, 2, 3))
        future, _, _, turnover = read_raster(path, None)
        some = lost + gained + stays > 0
        assert len(changes) == len(run.species) and (future == gained + stays)[some].all()
        assert turnover[some] == pytest.approx(
            (lost + gained)[some] / (lost + gained + stays)[some]
        )
    assert list(run.out.glob("change/*/*.tif")) and not list(run.out.glob("change/*/baseline*"))


def _analysis(pattern, table):
    claim(pattern)(lambda run: run.table(f"analyses/{table}").iloc[0])


_analysis(r"The analyses follow Zhang et al\. \(2015\) and Steen et al\. \(2017\)", "analyses")
_analysis("A caption's 'Zhang' or 'Steen' names its counterpart in that paper", "analyses")
# Their arithmetic is held to R's in the reference tests. Here they must have been run.
_analysis("A source's share of deviance is .+", "deviance_shares")
_analysis("Effects on that logarithm come from a linear mixed model .+", "range_model")
_analysis("An effect on range loss is none if .+", "effect_classes")
_analysis("Algorithms are compared by sequential F tests", "accuracy_anova")
_analysis("Mixed models of held-out accuracy are of its logit.+", "extrapolation_models")


@claim("Range change is future over current area, minus 1")
def index(run):
    known = run.results.dropna(subset="rci")
    assert np.allclose(known.rci, known.future_km2 / known.current_km2 - 1)


@claim(r"Prevalence match is 1 − \|predicted − observed prevalence\|")
def prevalence(run):
    assert np.allclose(run.accuracy.prevalence_match, 1 - run.accuracy.prevalence_error.abs())
