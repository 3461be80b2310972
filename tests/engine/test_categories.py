import numpy as np
import pandas as pd
import pytest
from support import listener, read_raster, write_raster

import sdm_engine as sdm

ROWS, COLUMNS = np.mgrid[:30, :30].astype(float)
GRID = {"names": ["heat", "soil"], "size": 1 / 3}
RNG = np.random.default_rng(0)
RECORDS = pd.DataFrame({"lon": RNG.uniform(3, 7, 60), "lat": RNG.uniform(0, 10, 60)})
SETTINGS = {"categorical": "soil", "folds": 2}


def test_a_class_that_was_never_seen_is_mapped_and_flagged(tmp_path):
    now = write_raster(tmp_path / "now.tif", [COLUMNS, 1 + ROWS % 2], **GRID)
    later = write_raster(tmp_path / "later.tif", [COLUMNS, 1 + ROWS % 3], **GRID)
    model = sdm.fit(RECORDS, now, ["glm", "maxent", "cart"], **SETTINGS)
    sdm.project(model, later, tmp_path / "map.tif", novelty=tmp_path / "mess.tif")
    assert np.isfinite(read_raster(tmp_path / "map.tif")).all()
    assert ((read_raster(tmp_path / "mess.tif") == -100) == (ROWS % 3 == 2)).all()


@pytest.mark.parametrize(
    "name", [k for k, v in sdm.ALGORITHMS.items() if not v.accepts_categorical]
)
def test_a_method_that_cannot_use_classes_says_so_and_stays(tmp_path, name):
    bands, names = [COLUMNS, 1 + ROWS % 2, ROWS], ["heat", "soil", "rain"]
    layers = write_raster(tmp_path / "now.tif", bands, names, size=1 / 3)
    progress, messages = listener()
    model = sdm.fit(RECORDS, layers, [name, "glm"], progress=progress, **SETTINGS)
    assert {member.label for member in model.members} == {name, "glm"}
    assert any(text.startswith(name) and "left out soil" in text for text in messages)


def test_thirty_classes_are_refused_by_name_with_ten_background_points_and_fit_with_thirty(
    tmp_path,
):
    layers = write_raster(tmp_path / "now.tif", [COLUMNS, ROWS], **GRID)
    for name in sdm.ALGORITHMS:
        with pytest.raises(sdm.InputError, match=r"'soil' has \d+ classes, and 10 background"):
            sdm.fit(RECORDS, layers, name, background_points=10, **SETTINGS)
    model = sdm.fit(RECORDS, layers, background_points=30, **SETTINGS)
    sdm.project(model, layers, tmp_path / "map.tif")
    assert np.isfinite(read_raster(tmp_path / "map.tif")).all() and not model.failures


def test_too_many_classes_are_refused(tmp_path):
    layers = write_raster(tmp_path / "now.tif", [COLUMNS, 30 * ROWS + COLUMNS], **GRID)
    with pytest.raises(sdm.InputError, match="'soil' has 900 classes and the limit is 500"):
        sdm.fit(RECORDS, layers, region="layers", **SETTINGS)
