"""Whatever stops a write, earlier files survive and no part of a file passes for the whole."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from robustness import writes
from support import ROOT

pytestmark = pytest.mark.skipif(
    os.name == "nt",
    reason="the faults are made with fork and a limit on file size, which need Unix",
)


@pytest.fixture(scope="module")
def write():
    paths = os.pathsep.join([str(ROOT), str(ROOT / "tests"), os.environ.get("PYTHONPATH", "")])
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    env = os.environ | {"PYTHONPATH": paths, "OPENBLAS_NUM_THREADS": "1"}
    with subprocess.Popen([sys.executable, writes.__file__], env=env, text=True, **pipes) as server:

        def write(kind, folder, version, fault="", size=0):
            job = {"kind": kind, "folder": str(folder), "version": version}
            print(json.dumps(job | {"fault": fault, "size": size}), file=server.stdin, flush=True)
            return json.loads(server.stdout.readline())

        yield write


def files_in(folder):
    """Those that a user sees."""
    found = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*")}
    return {k: p.read_bytes() for k, p in found.items() if p.is_file() and ".sdm-" not in k}


def leftovers(folder):
    return [*folder.rglob(".sdm-partial-*"), *folder.glob(".sdm-study/work")]


@pytest.fixture(scope="module", params=writes.WRITES)
def runs(request, write):
    """An earlier run's folder, and the files of an undisturbed later run."""
    # Another user cannot enter pytest's own folders.
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        kind, old, new = request.param, Path(name, "old"), Path(name, "new")
        for version, folder in enumerate([old, new]):
            folder.mkdir()
            assert write(kind, folder, version).keys() == {"warnings"}
        yield SimpleNamespace(kind=kind, folder=old, old=files_in(old), new=files_in(new))


@pytest.fixture
def folder(runs):
    return shutil.copytree(
        runs.folder, Path(tempfile.mkdtemp(dir=runs.folder.parent, prefix="x")), dirs_exist_ok=True
    )


def largest(runs):
    """A style is written after its map or layer, which must not be what fails here."""
    styles = {name: name.endswith((".qml", ".qmd")) for name in runs.new}
    return max(
        len(runs.new[k]) for k, is_style in styles.items() if is_style == (runs.kind == "style")
    )


def assert_whole(runs, folder):
    """A study keeps each part that it finishes, and a map does not wait for its style."""
    found = files_in(folder)
    if runs.kind in ("study", "style"):
        assert found.keys() >= runs.old.keys()
        assert all(data in (runs.old.get(k), runs.new.get(k)) for k, data in found.items())
    else:
        assert found == runs.old


@pytest.mark.parametrize("share", [0.3, 0.99])
def test_a_full_disk(runs, folder, write, share):
    """The last bytes of a file are often written while it closes, where errors go unreported."""
    share *= 0.8 if runs.kind == "gpkg" else 1  # its last part is metadata, added once it is whole
    outcome = write(runs.kind, folder, 1, "full", int(share * largest(runs)))
    said = outcome.get("error") or " ".join(outcome["warnings"])
    assert "Cannot write" in said and str(folder) in said and "free space" in said, outcome
    assert ".sdm-" not in said and not leftovers(folder)
    assert_whole(runs, folder)


def test_a_read_only_folder(runs, folder, write):
    places = [folder, *filter(Path.is_dir, folder.rglob("*"))]
    for place in places:
        place.chmod(0o555)
    outcome = write(runs.kind, folder, 1, "read-only")
    for place in places:
        place.chmod(0o755)
    assert "Permission denied" in outcome.get("error", ""), outcome
    assert str(folder) in outcome["error"] and "you may write to" in outcome["error"]
    assert files_in(folder) == runs.old and not leftovers(folder)


def test_a_kill_leaves_only_what_the_next_run_removes(runs, folder, write):
    assert write(runs.kind, folder, 1, "kill", largest(runs) * 9 // 10) == {
        "signal": signal.SIGXFSZ
    }
    assert_whole(runs, folder)
    assert leftovers(folder)
    assert write(runs.kind, folder, 1).keys() == {"warnings"}
    assert files_in(folder).keys() == runs.new.keys() and not leftovers(folder)


def test_a_cancel(runs, folder, write):
    outcome = write(runs.kind, folder, 1, "cancel")
    assert outcome.get("error", "").startswith("Cancelled"), outcome
    assert files_in(folder) == runs.old and not leftovers(folder)
