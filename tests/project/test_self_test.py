"""The self-test leaves nothing to compile, and compiled kernels are kept safely."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from support import ROOT

import sdm_engine as sdm
from sdm_engine import self_test

# In a fresh Python, because other tests have compiled kernels in this one.
CENSUS = """
import importlib, json, pkgutil
from numba.extending import is_jitted
import sdm_engine as sdm, sdm_engine.kernels as package
from sdm_engine.self_test import self_test

names = [f"{package.__name__}.{item.name}" for item in pkgutil.iter_modules(package.__path__)]
kernels = {f for n in names for f in vars(importlib.import_module(n)).values() if is_jitted(f)}

def called_by(kernel):
    function = kernel.py_func
    inner = {f for f in map(function.__globals__.get, function.__code__.co_names) if is_jitted(f)}
    return {kernel}.union(*map(called_by, inner - {kernel}))

def signatures():
    return {f"{kernel.__name__}{types}" for kernel in kernels for types in kernel.signatures}

self_test()
ready = signatures()
unused = kernels.difference(*(called_by(kernel) for kernel in kernels if kernel.signatures))

data = sdm.create_example("example", columns=60, rows=50, species=2, gcms=2)
layers, species = [data.climate, data.landcover], data.species[0]
small = {"species": species, "background_points": 600, "folds": 2, "design": "random"}
every = [name for name, kind in sdm.ALGORITHMS.items() if "presence" in kind.response_types]
sdm.fit(data.occurrences, layers, every, categorical="landcover", output="all.sdmz", **small)
sdm.project("all.sdmz", layers, "all.tif", uncertainty="spread.tif", novelty="novelty.tif")
sdm.predict("all.sdmz", data.surveys, layers)
sdm.fit(data.occurrences, data.elevation, ["mars", "maxent", "domain", "rf"], **small)
sdm.fit(data.occurrences, data.climate, species=species, output="a.sdmz", report="a.html")
sdm.project_scenarios("a.sdmz", "example/future", "maps", km_per_decade=10, novelty_maps=True)
sdm.limiting_factor("a.sdmz", data.climate, "limits.tif")
sdm.thin_occurrences(data.occurrences, data.climate, method="environment")
print(json.dumps([len(kernels), [k.__name__ for k in unused], sorted(signatures() - ready)]))
"""


def python(code, folder, path=ROOT, **variables):
    env = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"}
    env |= {"PYTHONPATH": str(path), **{k: str(v) for k, v in variables.items()}}
    done = subprocess.run(
        [sys.executable, "-B", "-c", code], cwd=folder, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_the_self_test_compiles_every_kernel_as_real_runs_call_it(tmp_path):
    count, unused, late = python(CENSUS, tmp_path)
    assert count > 30
    assert not unused, "add a step that uses these kernels to self_test.py"
    assert not late, "real runs pass other types of array than the self-test does"


def test_the_self_test_notices_a_wrong_map(monkeypatch):
    monkeypatch.setattr(
        "sdm_engine.predictors.additive.Additive.linear", lambda self, columns: np.sin(columns[1])
    )
    with pytest.raises(sdm.FitError, match="with the true one"):
        self_test.self_test(every_kernel=False)


@pytest.fixture
def kernels(tmp_path):
    """A package with our compiler, and a kernel that has another file's kernel built in."""
    folder = tmp_path / "loops"
    folder.mkdir()
    shutil.copy(ROOT / "sdm_engine" / "kernels" / "compiler.py", folder)
    start = "from .compiler import kernel\n"
    (folder / "inner.py").write_text(f"{start}@kernel\ndef inner(): return 1")
    (folder / "outer.py").write_text(
        f"{start}from .inner import inner\n@kernel\ndef outer(): return inner()"
    )
    return folder


def answer_and_cache_hits(kernels, home):
    code = "from loops.outer import outer as f; print([f(), len(f.stats.cache_hits)])"
    return python(code, kernels.parent, kernels.parent, HOME=home, XDG_CACHE_HOME=home)


def test_a_read_only_plugin_keeps_its_kernels_at_home_until_any_source_changes(kernels, tmp_path):
    # Unlike permissions, a file in the folder's place also stops root.
    (kernels / "__pycache__").touch()
    assert answer_and_cache_hits(kernels, tmp_path) == [1, 0]
    assert answer_and_cache_hits(kernels, tmp_path) == [1, 1]
    (kernels / "inner.py").write_text((kernels / "inner.py").read_text().replace("1", "2"))
    assert answer_and_cache_hits(kernels, tmp_path) == [2, 0]


def test_kernels_run_with_nowhere_to_keep_them(kernels):
    (kernels / "__pycache__").touch()
    assert answer_and_cache_hits(kernels, kernels / "__pycache__") == [1, 0]
