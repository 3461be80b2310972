"""A changed model file is refused in our own words, or else it works."""

import io
import json
import re
import tracemalloc
import zipfile
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from robustness.fuzzing import fuzz
from support import ROOT

import sdm_engine as sdm
from sdm_engine.analysis.explanation import response_curves
from sdm_engine.models import model_file
from sdm_engine.models.assessment import cautions, held_out_assessment
from sdm_engine.predictors.basis import Basis, Factor, term
from sdm_engine.predictors.blend import Blend, Part
from sdm_engine.predictors.box import Box
from sdm_engine.predictors.ellipsoids import Ellipsoids
from sdm_engine.predictors.rectifiers import DenseLayer, Rectifiers
from sdm_engine.predictors.rotated import Rotated, Rotation
from sdm_engine.predictors.spatial import Spatial
from sdm_engine.predictors.support_vectors import SupportVectors
from sdm_engine.predictors.table import FORMS
from sdm_engine.report.model_report import report_on
from sdm_engine.report.odmap import methods_blocks

# Absurd numbers may overflow, and absurd names may lack glyphs; neither is a crash.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::UserWarning")

VALUES = (None, True, "", "x", "$\\x$", "\0", [], {}, 0, 1, -1, 2, 0.5, -0.5, 10**6, 2**63, 1e308)
VALUES += ({"number": "nan"}, {"number": "inf"}, {"number": "-inf"}, 10**400, "\ud800")


def only(model, places):
    """The model with some of its members, and just their variables."""
    members = [model.members[place] for place in places]
    used = np.unique(np.concatenate([member.variables for member in members]))
    scores = model.held_out.members[places]
    return replace(
        model,
        training=replace(model.training, sample=model.sample.select(used)),
        members=tuple(replace(m, variables=np.searchsorted(used, m.variables)) for m in members),
        weights=np.ones(len(places)),
        held_out=replace(model.held_out, members=scores, consensus=scores.mean(axis=0)),
    )


@cache
def every_form():
    model = sdm.load_model(ROOT / "tests" / "stored" / "version_1_forms.sdmz")
    rng, basis = np.random.default_rng(0), Basis.of(term(Factor(index)) for index in range(3))
    layers = tuple(
        DenseLayer(rng.random(shape, np.float32), rng.random(shape[1], np.float32))
        for shape in ((3, 5), (5, 1))
    )
    net = replace(model.members[0], predictor=Rectifiers(basis, layers))
    alone = [only(model, [place]) for place in range(len(model.members))]
    machine = replace(
        net, predictor=SupportVectors(basis, 0.1, rng.random((4, 3)), rng.random(4), 0.2)
    )
    return [*alone, *(only(replace(model, members=(new,)), [0]) for new in (net, machine))]


def entries_of(model, folder):
    sdm.save_model(model, folder / "whole.sdmz")
    with zipfile.ZipFile(folder / "whole.sdmz") as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def saved(entries, folder, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(folder / "changed.sdmz", "w", method) as archive:
        for name, data in entries.items():
            archive.writestr(name, data)
    return folder / "changed.sdmz"


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, np.ascontiguousarray(array))
    return buffer.getvalue()


def places_in(node, path=""):
    for key in node if isinstance(node, dict) else range(min(len(node), 3)):
        yield node, key, f"{path}/{key}"
        if isinstance(node[key], dict | list):
            yield from places_in(node[key], f"{path}/{key}")


def changed_array(array, rng):
    axis, size = rng.randrange(array.ndim), array.size
    if rng.random() < 0.3 or not size:
        shorter, empty = np.delete(array, slice(1), axis), np.delete(array, slice(None), axis)
        longer = np.concatenate([array, array], axis)
        return rng.choice((shorter, empty, longer, array.T, array[None], array.ravel()))
    if array.dtype.kind == "f":
        limit = np.finfo(array.dtype)
        values = (0, -1, 0.5, 1e6, np.nan, np.inf, -np.inf, limit.max, limit.min, limit.tiny)
    else:
        most = 1 if array.dtype == bool else np.iinfo(array.dtype).max
        values = (0, 1, -1, 2, 3, size, array.max() + 1, 10**6, most, -most)
    one, every = array.copy(), np.full_like(array, rng.choice(values))
    one.flat[rng.randrange(size)] = every.flat[0]
    return rng.choice((one, one, every, np.flip(array, axis)))


def changed(entries, rng, within):
    """The entries with changes at paths that match `within`, and a description of them."""
    entries, index, notes = dict(entries), json.loads(entries["model.json"]), []
    places = [place for place in places_in(index) if re.search(within, place[2])]
    arrays = [(node, key, path) for node, key, path in places if str(node[key]) in entries]
    if arrays and rng.random() < 0.15:
        # All sides of one length change together, so that the shapes still agree.
        found = {node[key]: np.load(io.BytesIO(entries[node[key]])) for node, key, _ in arrays}
        old, new = rng.choice(rng.choice([*found.values()]).shape), rng.choice((0, 1, 2, 70))
        for name, array in found.items():
            entries[name] = npy(np.resize(array, [new if n == old else n for n in array.shape]))
        return entries, f"sides of {old} became {new}"
    for node, key, path in rng.sample(places, rng.choice((1, 1, 1, 2))):
        value = node[key] if isinstance(node, dict) or key < len(node) else None
        if isinstance(value, str) and value in entries:
            array = changed_array(np.load(io.BytesIO(entries[value])), rng)
            entries[value] = npy(array)
            notes.append(f"{path} = {array.shape} {array.ravel()[:4]}")
            continue
        other = rng.choice(list(places_in(json.loads(entries["model.json"]))))
        alike = [item for item in VALUES if isinstance(item, type(value))] or VALUES
        new = rng.choice((rng.choice(VALUES), rng.choice(alike), other[0][other[1]]))
        if isinstance(value, list) and rng.random() < 0.6:
            new = rng.choice((value[1:], value * 2, value[::-1], []))
        node[key] = json.loads(json.dumps(new))
        if isinstance(node, dict) and rng.random() < 0.1:
            del node[key]
        notes.append(f"{path} = {new!r:.40}")
    return entries | {"model.json": json.dumps(index)}, "; ".join(notes)


def fuzz_models(models, within, use, rounds, folder):
    files = [entries_of(model, folder) for model in models]

    def attempt(rng):
        entries, note = changed(rng.choice(files), rng, within)
        try:
            use(sdm.load_model(saved(entries, folder)))
        except Exception as error:
            error.add_note(note)
            raise

    fuzz(attempt, rounds)


def score(model):
    width = len(model.sample.variables)
    columns = np.resize(model.sample.columns.T, (130, width)).T.copy()
    columns[:, -3:] = 0, 3e38, -3e38
    for clamp in (True, False):
        assert model.scores(columns, clamp).shape == (130,)
    for member in model.members:
        piece = np.full((9, 9), 0.5, np.float32)
        assert member.predictor.in_context(piece, -3, 5).shape == (9, 9)


def describe(model):
    """All that a report says, without drawing it."""
    frame = pd.DataFrame(model.sample.values[:5], columns=model.sample.names)
    assessments = [held_out_assessment(model)] if len(model.sample) else []
    cautions(model), response_curves(model), list(methods_blocks(model, assessments, None))
    sdm.predict(model, frame, add_members=True, add_novelty=True, add_uncertainty=True)
    sdm.threshold(model)


def test_every_form_is_fuzzed(tmp_path):
    texts = b"".join(entries_of(model, tmp_path)["model.json"] for model in every_form())
    assert set(re.findall(r'"form": "(\w+)"', texts.decode())) == set(FORMS)


def test_changed_predictors(tmp_path):
    within = "/members/0/(predictor|variables|low|high|calibration)"
    fuzz_models(every_form(), within, score, 700, tmp_path)


@pytest.fixture(scope="module")
def whole_models():
    """An ensemble, a model with layers and background, and one without records."""
    stored = ROOT / "tests" / "stored"
    studied = sdm.load_model(min(stored.glob("version_1_study/output/species/*/*.sdmz")))
    forms = sdm.load_model(stored / "version_1_forms.sdmz")
    return only(forms, [0, 1]), studied, sdm.equation("logistic(heat - 2)", threshold=0.5)


def test_changed_records_scores_and_settings(whole_models, tmp_path):
    fuzz_models(whole_models, "^(?!.*/(predictor|findings)/)", describe, 150, tmp_path)


def test_changed_models_are_explained(whole_models, tmp_path):
    def explain(model):
        sdm.explain(model, bands=False, shuffles=1, jackknife=False, threads=1)
        frame = pd.DataFrame(model.sample.values[:3], columns=model.sample.names)
        sdm.contributions(model, frame)

    models = [*whole_models[:2] * 10, *every_form()]
    fuzz_models(models, "^(?!.*/findings/)", explain, 25, tmp_path)


def test_changed_models_are_reported(whole_models, tmp_path):
    def report(model):
        assessments = [held_out_assessment(model)]
        report_on(model, assessments, tmp_path / "report.html", sdm.Progress().quiet())

    fuzz_models(whole_models[:2], "^(?!.*/predictor/)", report, 5, tmp_path)


@pytest.fixture
def entries(tmp_path):
    return entries_of(every_form()[0], tmp_path)


def with_model(entries, change):
    index = json.loads(entries["model.json"])
    change(index["model"])
    return entries | {"model.json": json.dumps(index)}


def refused_within(path, megabytes):
    tracemalloc.start()
    try:
        with pytest.raises(sdm.InputError, match="damaged"):
            sdm.load_model(path)
        assert tracemalloc.get_traced_memory()[1] < megabytes * 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ["model.json", "0.npy"])
@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
def test_an_entry_that_understates_its_size_is_not_unpacked(entries, tmp_path, name, method):
    path = saved({key: data for key, data in entries.items() if key != name}, tmp_path)
    with zipfile.ZipFile(path, "a", method) as archive:
        archive.writestr(name, entries[name] + bytes(2**24))
        archive.getinfo(name).file_size = len(entries[name])
    refused_within(path, 4)


def test_sizes_over_the_limits_are_refused_unread(entries, tmp_path):
    refused_within(saved(entries | {"0.npy": entries["0.npy"] + bytes(2**24)}, tmp_path), 4)
    refused_within(saved(entries | {"model.json": f"[{'[],' * 6_000_000}[]]"}, tmp_path), 60)
    with zipfile.ZipFile(path := saved(entries, tmp_path), "a") as archive:
        archive.writestr("more", b"")
        archive.getinfo("more").file_size = model_file.MOST_BYTES
    refused_within(path, 4)


def test_an_array_cannot_be_unpacked_many_times(entries, tmp_path):
    def repeat(model):
        model["members"] = [model["members"][0] | {"low": "big.npy"}] * 200

    big = {"big.npy": npy(np.zeros(2**18, np.float32))}
    refused_within(saved(with_model(entries, repeat) | big, tmp_path), 20)


def test_deep_nesting_is_refused(entries, tmp_path):
    refused_within(saved(entries | {"model.json": "[" * 200_000}, tmp_path), 20)
    model = every_form()[0]
    predictor, variables = model.members[0].predictor, model.members[0].variables
    for _ in range(30):
        predictor = Blend((Part(predictor, variables, None, 1.0),))
    members = (replace(model.members[0], predictor=predictor),)
    sdm.save_model(replace(model, members=members), tmp_path / "deep.sdmz")
    refused_within(tmp_path / "deep.sdmz", 20)


def test_a_small_file_cannot_ask_for_endless_columns(tmp_path):
    model, many, one = every_form()[0], np.zeros(10**5, np.int64), np.zeros(1, np.int64)
    first, flat = model.members[0], many.astype(np.float32)
    inner, width = Box.sharp(np.zeros(1), np.ones(1)), len(first.variables)
    rotation = Rotation(np.zeros((len(many), width)), np.zeros(width), one)
    for changes in (
        {"variables": many, "low": flat, "high": flat},
        {"predictor": Blend((Part(first.predictor, many, None, 1.0),))},
        {"predictor": Rotated(rotation, one, flat[:1], flat[:1], inner)},
        {"predictor": Spatial(inner, one, flat, flat)},
        {"predictor": Ellipsoids(rotation.axes, rotation.centre)},
    ):
        sdm.save_model(replace(model, members=(replace(first, **changes),)), tmp_path / "a.sdmz")
        refused_within(tmp_path / "a.sdmz", 20)


def test_infinite_held_out_scores_are_refused(tmp_path):
    model = every_form()[0]
    held = replace(model.held_out, members=np.full_like(model.held_out.members, -np.inf))
    sdm.save_model(replace(model, held_out=held), tmp_path / "a.sdmz")
    refused_within(tmp_path / "a.sdmz", 20)


def test_a_model_that_could_not_be_opened_is_not_saved(tmp_path, monkeypatch):
    model = every_form()[0]
    monkeypatch.setattr(model_file, "MOST_BYTES", 1000)
    with pytest.raises(sdm.OutputError, match="too large"):
        sdm.save_model(model, tmp_path / "a.sdmz")
    assert not list(tmp_path.iterdir())


def test_half_a_character_does_not_stop_a_report(entries, tmp_path):
    changed = with_model(entries, lambda model: model["training"].update(species="Abies \udce9"))
    assert sdm.load_model(saved(changed, tmp_path)).species == "Abies ?"
