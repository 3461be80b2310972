"""The ZIP's installer as a Windows program, beside the packages that QGIS for Windows ships."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from support import ROOT


def test_the_installer_works_offline_on_windows(plugin_zip, tmp_path):
    profile = tmp_path / "Zoë's profile"
    shutil.unpack_archive(plugin_zip, profile / "plugins")

    def installer(*more):
        program = Path(__file__).with_name("windows_installer.py")
        paths = program, profile / "plugins" / "species_distribution", profile, *more
        command = [ROOT / "scripts" / "in-wine", "python", *(f"Z:{path}" for path in paths)]
        env = os.environ | {"SDM_WINE": "bare"}
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-4000:]
        return done.stdout.splitlines()

    for line in installer():
        if line.startswith("python -m pip download"):
            subprocess.run([sys.executable, *shlex.split(line)[1:]], cwd=tmp_path, check=True)
    said = installer(tmp_path / "wheels")
    assert {"numba", "pygam", "rasterio", "scikit-learn"} <= set(said[0].split())
    assert said[-1] == "Missing after:"
    (packages,) = profile.glob("sdm_packages/*/*")
    assert packages.name == "1" and list(packages.glob("numba/*.pyd"))
    assert not (packages / "numpy").exists() and not (packages / "scipy").exists()
