import io
import json
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT, as_frame, model_of, virtual_sample

import sdm_engine as sdm

SAMPLE = virtual_sample(rows=60, classes=True)


@pytest.fixture(scope="module")
def entries(tmp_path_factory):
    path = tmp_path_factory.mktemp("file") / "m.sdmz"
    members = [sdm.algorithm("rf", trees=3), *map(sdm.algorithm, ["maxent", "bioclim", "domain"])]
    sdm.save_model(model_of(members, SAMPLE), path)
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def saved(folder, entries):
    with zipfile.ZipFile(folder / "changed.sdmz", "w") as archive:
        for name, data in entries.items():
            archive.writestr(name, data)
    return folder / "changed.sdmz"


def works_or_is_refused(path):
    try:
        model = sdm.load_model(path)
    except sdm.InputError as error:
        assert path.name in str(error)
    else:
        columns = np.ones((len(model.sample.variables), 70), "float32")
        assert model.scores(columns).shape == (70,)


def npy(array, **options):
    buffer = io.BytesIO()
    np.save(buffer, array, **options)
    return buffer.getvalue()


def test_every_damaged_array_is_refused_or_harmless(entries, tmp_path):
    for name in entries.keys() - {"model.json"}:
        array = np.load(io.BytesIO(entries[name]))
        changes = [array[:-1], array[None], array.view("int8")]
        if array.dtype.kind == "i":
            changes += [array + 10**6, array - 10**6, array[::-1], np.zeros_like(array)]
        for changed in changes:
            works_or_is_refused(saved(tmp_path, entries | {name: npy(changed)}))


@settings(max_examples=150)
@given(st.data())
def test_any_changed_field_is_refused_or_harmless(entries, tmp_path_factory, data):
    node = index = json.loads(entries["model.json"])
    while True:
        key = data.draw(st.sampled_from(list(node if isinstance(node, dict) else range(len(node)))))
        if (
            not node[key]
            or not isinstance(node[key], dict | list)
            or not data.draw(st.integers(0, 9))
        ):
            break
        node = node[key]
    node[key] = data.draw(st.sampled_from([None, -1, 10**30, "x", "3.npy", [], {}, True, 0.5]))
    changed = entries | {"model.json": json.dumps(index)}
    works_or_is_refused(saved(tmp_path_factory.getbasetemp(), changed))


def test_other_files_are_refused_in_one_sentence(entries, tmp_path):
    whole = saved(tmp_path, entries).read_bytes()
    pickled = saved(
        tmp_path, entries | {"0.npy": npy(np.array([{}]), allow_pickle=True)}
    ).read_bytes()
    for data in (
        b"",
        b"species,lon,lat",
        whole[: len(whole) // 2],
        whole[:300] + b"x" + whole[301:],
        pickled,
    ):
        (tmp_path / "bad.sdmz").write_bytes(data)
        with pytest.raises(
            sdm.InputError, match=r"^bad\.sdmz is damaged .* fit the model again\.$"
        ):
            sdm.load_model(tmp_path / "bad.sdmz")


def test_a_newer_format_asks_for_an_upgrade(entries, tmp_path):
    index = json.dumps(json.loads(entries["model.json"]) | {"version": 2})
    with pytest.raises(sdm.InputError, match="upgrade"):
        sdm.load_model(saved(tmp_path, entries | {"model.json": index}))


def test_a_stored_file_of_version_1_still_gives_its_scores():
    """Never rewrite these two files: they stand for the models that users have saved."""
    folder = ROOT / "tests" / "stored"
    model = sdm.load_model(folder / "version_1.sdmz")
    found = sdm.predict(model, as_frame(model.sample), add_members=True)
    expected = json.loads((folder / "version_1.json").read_text())
    assert found.keys() == expected.keys()
    for label, scores in expected.items():
        assert list(found[label][: len(scores)]) == pytest.approx(scores, abs=1e-6)
