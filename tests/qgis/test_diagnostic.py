"""The diagnostic names what is wrong, and nothing private."""

import getpass
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qgis.core import Qgis

from sdm_qgis.dependencies.privacy import without_private_text
from sdm_qgis.dependencies.requirements import REQUIRED


def test_broken_packages_are_named_and_nothing_private_is(qgis_process, tmp_path, monkeypatch):
    (folder := tmp_path / "Ann O'Neil (orchid sites)").mkdir()
    (folder / "rasterio.py").write_text("raise ImportError(f'{__file__}: undefined symbol')")
    (folder / "pygam.py").write_text("raise OSError('ann_oneil was refused with s3cret/x')")
    for item in REQUIRED:
        if item.name not in ("numpy", "rasterio", "pygam", "requests", "jinja2", "matplotlib"):
            (folder / f"{item.module}.py").write_text("import no_such_part")
    monkeypatch.setenv("PYTHONPATH", str(folder))
    monkeypatch.setenv("USER", "ann_oneil")
    monkeypatch.setenv("PIP_INDEX_URL", "https://ann:s3cret%2Fx@mirror.invalid/simple")
    results = qgis_process("diagnostic", OUTPUT=tmp_path / "diagnostic.txt")
    text = (tmp_path / results["OUTPUT"]).read_text(encoding="utf-8")
    assert Qgis.version() in text and f"numpy: {np.__version__}" in text
    assert "rasterio does not import: ImportError: <path>: undefined symbol" in text
    assert "pygam does not import" in text and "No module named 'no_such_part'" in text
    assert "PIP_INDEX_URL" in text and "failed their test" in text
    assert not re.search(r"(?i)neil|orchid|s3cret|mirror|[/\\]", text)


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (r"denied: 'C:\\Users\\Ann O'Neil\\a.pyd'", "denied: <path>"),
        (r"cannot open \\server\rare orchids\a.tif", "cannot open <path>"),
        ('File "/Volumes/Orchids (2020)/a.py", line 3 in f', "File <path>, line 3 in f"),
        ("no answer from http://ann:pw@proxy.invalid:80 yet", "no answer from <address> yet"),
        (
            "dlopen(/Users/ann/a.so, 0x2): tried: '/Users/ann/a.so' (code signature is bad)",
            "dlopen(<path>: tried: <path> (code signature is bad)",
        ),
        ("numpy 1.26 and/or 3 / 4", "numpy 1.26 and/or 3 / 4"),
    ],
)
def test_the_cause_is_kept(message, expected):
    assert without_private_text(message) == expected


@given(
    st.sampled_from(["/", "~/", "../", "D:\\", "c:/", "\\\\"]),
    st.lists(st.text("Ж '\"(),.-", max_size=6).map("Ж{}Ж".format), min_size=1, max_size=4),
    st.sampled_from(["{}", "in '{}'", 'File "{}", line 1', "open({}): failed", "path={}"]),
)
def test_no_part_of_a_path_is_left(start, folders, message):
    assert "Ж" not in without_private_text(message.format(start + "/".join(folders)))


def test_the_users_name_and_the_password_of_qgiss_proxy_are_removed():
    message = f"{getpass.getuser()} sent p#ss word to gate.invalid"
    clean = without_private_text(message, ["http://ann:p%23ss%20word@gate.invalid:8080"])
    assert clean == "<private> sent <private> to <private>"
