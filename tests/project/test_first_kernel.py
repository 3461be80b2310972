"""Compiled code is tried in a child process, so that it cannot end a QGIS with unsaved work."""

import json
import plistlib
import shutil
import sys
from pathlib import Path

import pytest

from scripts.screenshots import in_window
from sdm_engine import Cancelled, Progress, SdmError
from sdm_qgis.dependencies import second_qgis, trial
from sdm_qgis.dependencies.interpreter import Interpreter
from sdm_qgis.dependencies.second_qgis import SecondQgis

PYTHON = Interpreter(Path(sys.executable))


@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="needs Xvfb")
def test_a_real_qgis_outlives_a_fatal_kernel_and_remembers_a_pass(tmp_path):
    in_window(Path(__file__).with_name("first_kernel_checks.py"), SDM_SEEN=str(tmp_path / "seen"))
    seen = json.loads((tmp_path / "seen").read_text())
    assert not seen["tried at start"] and not seen["loaded here"]
    assert seen["killed"]["tried"] and "stopped with status -9" in seen["killed"]["error"]
    assert seen["killed again"] == seen["killed"] | {"tried": False}
    assert seen["repaired"] == {"tried": True, "error": ""}
    assert seen["remembered"] == {"tried": False, "error": ""}


@pytest.fixture
def try_compiler(tmp_path, monkeypatch):
    def run(source, program=PYTHON):
        (tmp_path / "numba.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)
        trial.run_trial(program, [], Progress(), "first kernel")

    return run


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import os; os._exit(0)", "stopped with status 0"),
        ("def njit(function, nogil): return abs", "wrong sum"),
        ("raise ImportError('mapped file have different Team IDs')", "macOS does not let"),
    ],
)
def test_only_a_finished_trial_passes(try_compiler, source, message):
    with pytest.raises(SdmError, match=message):
        try_compiler(source)


def test_python_stands_in_for_a_qgis_that_does_not_start(try_compiler, tmp_path):
    with pytest.raises(SdmError, match="QGIS did not start"):
        try_compiler("", SecondQgis(tmp_path / "QGIS"))
    with pytest.raises(SdmError, match="said by Python"):
        try_compiler("raise OSError('said by Python')", SecondQgis(tmp_path / "QGIS", PYTHON))


def test_a_qgis_that_waits_at_a_dialog_is_given_up(tmp_path, monkeypatch):
    (waiting := tmp_path / "QGIS").write_text("#!/bin/sh\nexec sleep 600\n")
    waiting.chmod(0o755)
    monkeypatch.setattr(trial, "_LONGEST_START_SECONDS", 0.2)
    with pytest.raises(SdmError, match="QGIS did not start"):
        trial.run_trial(SecondQgis(waiting), [], Progress())
    with pytest.raises(Cancelled):
        trial.run_trial(SecondQgis(waiting), [], Progress(cancelled=lambda: True))


def test_qgis_process_finds_the_main_program_of_a_macs_bundle(tmp_path):
    contents = tmp_path / "QGIS.app" / "Contents"
    contents.mkdir(parents=True)
    assert second_qgis._main_program_of_bundle(contents / "MacOS" / "qgis_process") is None
    (contents / "Info.plist").write_bytes(plistlib.dumps({"CFBundleExecutable": "QGIS-final"}))
    for folder in ("MacOS", "MacOS/bin"):
        found = second_qgis._main_program_of_bundle(contents / folder / "qgis_process")
        assert found == contents / "MacOS" / "QGIS-final"
