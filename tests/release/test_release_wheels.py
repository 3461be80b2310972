"""The plugin's own download commands find a wheel of everything, for systems that we cannot run."""

import subprocess
import sys

import pytest

from sdm_qgis.dependencies.plan import Plan, canonical
from sdm_qgis.dependencies.requirements import REQUIRED, release

# Earlier and later installers of QGIS, both with Python 3.12.
HOSTS = {
    "numpy-1.26": {"numpy": "1.26.4", "scipy": "1.13.0", "pandas": "2.2.2"},
    "numpy-2": {"numpy": "2.4.6", "scipy": "1.17.1"},
}


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.parametrize("platform", ["win_amd64", "macosx_14_0_arm64", "macosx_14_0_x86_64"])
def test_wheels_resolve(platform, host, tmp_path):
    kept = HOSTS[host]
    if (platform, host) == ("macosx_14_0_x86_64", "numpy-2"):
        # numba's last wheel for Intel Macs refuses numpy 2.4; docs/install.md says so.
        kept = kept | {"numpy": "2.3.5"}
    plan = Plan.of([item.name for item in REQUIRED if item.name not in kept], kept)
    for arguments in plan.downloads("3.12", [platform]):
        command = [sys.executable, "-m", "pip", *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    names = [path.name.split("-") for path in (tmp_path / "wheels").iterdir()]
    found = {canonical(name): version for name, version, *_ in names}
    assert kept.items() <= found.items()
    assert all(release(found[item.name]) >= release(item.oldest) for item in REQUIRED)
    assert not [name for name in names if "linux" in name[-1]]
