"""The default ensemble's members, and what a target group adds to them."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax
from scipy.stats import spearmanr
from support import listener, member_of, virtual_sample, write_raster

import sdm_engine as sdm
from sdm_engine.algorithms.learning.joint import subsample_rows
from sdm_engine.algorithms.learning.jointnet import activations, gradients
from sdm_engine.algorithms.table import default_ensemble
from sdm_engine.kernels.codes import LINEAR
from sdm_engine.predictors.basis import Basis, Factor, term
from sdm_engine.predictors.rectifiers import DenseLayer, Rectifiers

VARIABLES = [f"v{number}" for number in range(8)]


def landscape(rows, rng):
    places = {"lon": rng.uniform(0, 10, rows), "lat": rng.uniform(0, 10, rows)}
    return pd.DataFrame(places | {name: rng.normal(size=rows) for name in VARIABLES})


def niche(sites, optimum):
    """Every species follows one gradient, a blend of two variables among eight."""
    return np.exp(-(((sites["v0"] + sites["v1"]) / 2**0.5 - optimum) ** 2) / 0.5)


def community(seed=0):
    """Twelve common species and a rare one, collected mostly where v2 is high."""
    rng = np.random.default_rng(seed)
    sites, tables = landscape(4000, rng), []
    optima = {
        f"common {letter}": x
        for letter, x in zip("abcdefghijkl", np.linspace(-2, 2, 12), strict=True)
    }
    for name, optimum in (optima | {"rare": 1.0}).items():
        weights, count = niche(sites, optimum) * np.exp(sites["v2"]), 10 if name == "rare" else 60
        drawn = rng.choice(len(sites), count, False, weights / weights.sum())
        tables.append(sites.iloc[drawn].assign(species=name))
    return pd.concat(tables, ignore_index=True), landscape(1000, rng)


GROUP, RANDOM = community()


def fitted(algorithms, group=GROUP, records=GROUP, **settings):
    settings = {"species": "rare", "design": "resubstitution", **settings}
    return sdm.fit(
        records, None, algorithms, predictor_fields=VARIABLES, target_group=group, **settings
    )


def agreement(model):
    return spearmanr(sdm.predict(model, RANDOM)["suitability"], niche(RANDOM, 1.0))[0]


@pytest.mark.parametrize("name", ["jointnet", "jointforest"])
def test_a_rare_species_borrows_the_gradient_of_the_others(name):
    gains = []
    for seed in range(3):
        group = community(seed)[0]
        joint, alone = (fitted(name, g, group) for g in (group, group.drop(columns="species")))
        assert "no other species" in alone.members[0].notes[0] and not joint.members[0].notes
        gains.append(agreement(joint) - agreement(alone))
    assert np.mean(gains) > 0.03


def test_the_default_with_a_target_group_sees_through_biased_collecting(tmp_path):
    model = fitted(None, background=RANDOM, design="blocks", folds=2, output=tmp_path / "m.sdmz")
    labels = ["centre", "extratrees", "jointforest", "jointnet", "maxent", "rf"]
    assert [member.label for member in model.members] == labels
    assert agreement(model) > agreement(fitted(None, None, background=RANDOM)) + 0.1
    loaded = sdm.load_model(tmp_path / "m.sdmz")
    assert_array_equal(loaded.sample.community, model.sample.community)
    assert agreement(loaded) == agreement(model)


def test_members_follow_the_kind_and_amount_of_data():
    def chosen(**data):
        return {item.name for item in default_ensemble(virtual_sample(**data))}

    assert chosen() == {"glm", "gam", "rf", "brt", "maxent"}
    assert chosen(rows=20, background=True) == {"centre", "maxent", "rf", "extratrees"}
    assert chosen(rows=1000, background=True) == {"centre", "gam", "maxent", "rf", "extratrees"}


def test_each_site_counts_once_and_the_species_itself_is_never_among_the_others():
    sample = fitted("bioclim").sample
    others = GROUP[GROUP["species"] != "rare"]
    assert sample.community.shape[1] == 12 and sample.community.sum() == len(others)
    used = sample.values[sample.present | sample.community.any(axis=1)]
    assert len(used) == len(np.unique(used, axis=0)) == len(GROUP.drop_duplicates("lon"))
    # Under another name, it would tell each fold where its held-out presences are.
    renamed = fitted("bioclim", GROUP.replace("rare", "synonym")).sample
    assert_array_equal(renamed.community, sample.community)


def test_a_group_reads_the_same_long_wide_or_with_absences():
    def totals(group):
        return sorted(fitted("bioclim", group).sample.community.sum(axis=0))

    wide = GROUP.assign(n=1).pivot_table("n", ["lon", "lat", *VARIABLES], "species", fill_value=0)
    absent = GROUP.assign(species=GROUP["species"].to_numpy()[::-1], occurrenceStatus="ABSENT")
    with_absences = pd.concat([GROUP.assign(occurrenceStatus="PRESENT"), absent], ignore_index=True)
    assert totals(wide.reset_index()) == totals(with_absences) == totals(GROUP) == [60] * 12


def test_a_group_with_no_names_has_no_species_and_an_unreadable_status_is_refused():
    assert fitted("bioclim", GROUP.assign(species="")).sample.community is None
    status = np.where(GROUP.index == 3, "gone?", "absent")
    with pytest.raises(sdm.InputError, match="gone"):
        fitted("bioclim", GROUP.assign(occurrenceStatus=status))


def test_species_beyond_the_commonest_share_a_column():
    sites = landscape(400, np.random.default_rng(1))
    group = sites.assign(species=[f"s{number % 100}" for number in range(400)])
    found = fitted("bioclim", group).sample.community
    assert found.shape[1] == 61 and found.sum() == 400 and found[:, -1].sum() == 160


def test_random_points_join_only_an_ensemble_unless_asked():
    n_sites, (progress, messages) = len(GROUP.drop_duplicates("lon")), listener()

    def background(*arguments, **settings):
        return len(fitted(*arguments, background=RANDOM, **settings).sample) - 10

    assert background("bioclim", progress=progress) == n_sites
    assert any("Only the target group is used" in text for text in messages)
    assert background(["bioclim", "centre"], add_random="no") == n_sites
    assert background(["bioclim", "centre"]) == n_sites + n_sites // 4
    assert background("bioclim", add_random="yes") == n_sites + n_sites // 4


def test_without_random_points_lonely_sites_weigh_more():
    crowded = GROUP.assign(lon=np.where(GROUP["lon"] < 9, GROUP["lon"] / 9, GROUP["lon"] * 9 - 80))
    sample = fitted(["bioclim", "centre"], crowded, crowded).sample
    weights, lonely = sample.weights[10:], sample.points.x[10:] > 1
    assert weights.mean() == pytest.approx(1) and weights.min() > 0.6
    assert weights[lonely].mean() > 4 * weights[~lonely].mean()
    assert (fitted("bioclim", crowded, crowded).sample.weights == 1).all()


def test_on_layers_the_random_points_are_drawn_where_nobody_looked(tmp_path):
    layers = write_raster(tmp_path / "east.tif", np.tile(np.arange(100), (100, 1)), size=0.1)
    western = GROUP[GROUP["lon"] < 5][["species", "lon", "lat"]]
    settings = {"species": "common a", "target_group": western, "folds": 2}
    alone, both = (
        sdm.fit(western, layers, k, **settings).sample for k in ("glm", ["glm", "centre"])
    )
    assert alone.values.max() < 50
    assert_array_equal(both.values[: len(alone)], alone.values)
    assert 0.3 < (both.values[len(alone) :] >= 50).mean() < 0.7
    assert not both.community[len(alone) :].any()


def test_the_centre_peaks_at_the_presences_mean_whatever_the_background():
    sample = virtual_sample(background=True)
    member, mean = member_of(sdm.algorithm("centre"), sample), sample.values[sample.present].mean(0)
    scores = member.predict(sample.columns)
    assert member.predict(mean[:, None].astype("float32"))[0] > scores.max()
    assert np.average(scores, weights=sample.fit_weights) == pytest.approx(0.5, abs=1e-4)


def random_layers(rng, *widths):
    pairs = pairwise(widths)
    return [DenseLayer(rng.normal(size=(a, b)), rng.normal(size=b)) for a, b in pairs]


def test_the_networks_gradient_is_that_of_its_loss():
    rng = np.random.default_rng(0)
    layers, inputs, records = (
        random_layers(rng, 3, 5, 4, 2),
        rng.normal(size=(9, 3)),
        rng.random((9, 2)),
    )

    def loss():
        likelihood = (records * log_softmax(activations(layers, inputs)[-1], axis=0)).sum() / 9
        return 0.1 * sum((layer.weights**2).sum() for layer in layers) / 2 - likelihood

    arrays = [array for layer in layers for array in (layer.weights, layer.biases)]
    for array, slopes in zip(arrays, gradients(layers, inputs, records, 0.1), strict=True):
        for place in np.ndindex(array.shape):
            before = loss()
            array[place] += 1e-7
            assert (loss() - before) / 1e-7 == pytest.approx(slopes[place], abs=1e-4)


@pytest.mark.parametrize("idle", [0, 3, 7])
def test_a_pruned_network_equals_its_matrix_products(idle):
    rng = np.random.default_rng(idle)
    layers = random_layers(rng, 5, 7, 6, 1)
    layers = [DenseLayer(a.weights.astype("float32"), a.biases.astype("float32")) for a in layers]
    layers[1].weights[:idle] = 0
    network = Rectifiers.pruned(Basis.of(term(Factor(v, LINEAR)) for v in range(5)), layers)
    network.check(5)
    columns = rng.normal(size=(5, 3000)).astype("float32")
    assert len(network.layers[0].biases) == 7 - idle
    assert_allclose(network.linear(columns), activations(layers, columns.T)[-1][:, 0], atol=1e-4)


@pytest.mark.parametrize(("presences", "kept"), [(5, 5), (600, 50), (990, 90)])
def test_thinning_a_large_group_spares_the_presences(presences, kept):
    present = np.arange(1000) < presences
    rows = subsample_rows(present, 100, np.random.default_rng(0))
    assert len(set(rows)) == 100 and present[rows].sum() == kept
