"""What to ask pip for, so that it adds to QGIS's packages and replaces none."""

import platform
import re
import sys
import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import metadata
from importlib.machinery import PathFinder

import numpy as np

from sdm_engine import SdmError

from .requirements import REQUIRED, release

# pygam 0.12 works with any scipy but declares an upper limit, which makes pip fall back to a
# release that crashes. So it is installed without its list of needs, which are added by name.
_PYGAM = "pygam==0.12.*"
_PYGAM_NEEDS = "progressbar2>=4.2,<5"
# The packages whose versions decide which releases of the others fit.
_DECISIVE = ("numpy", "scipy", "pandas", "threadpoolctl")
# Linux distributions give some packages versions that pip refuses to read.
_READABLE = re.compile(r"\d+(\.\d+)*((a|b|rc)\d+)?(\.post\d+)?(\.dev\d+)?(\+[a-z\d.]+)?")


@dataclass(frozen=True)
class Plan:
    """The packages to install, and the versions to keep.

    `wanted` come with all that they need, `alone` without, and `kept` must not change.
    `limits` keep pip below the pre-releases that it chose before.
    """

    wanted: tuple[str, ...]
    alone: tuple[str, ...]
    kept: dict[str, str]
    limits: tuple[str, ...] = ()

    @classmethod
    def of(cls, absent: Sequence[str], kept: dict[str, str]) -> "Plan":
        names = [str(item) for item in REQUIRED if item.name in absent and item.name != "pygam"]
        if "pygam" in absent:
            return cls((*names, _PYGAM_NEEDS), (_PYGAM,), kept)
        return cls(tuple(names), (), kept)

    def constraints(self) -> str:
        pins = [f"{name}=={version}" for name, version in self.kept.items()]
        return "".join(f"{line}\n" for line in (*pins, *self.limits))

    def downloads(self, python: str, platforms: Sequence[str]) -> list[list[str]]:
        """pip's arguments to fill the folder `wheels` for such a QGIS, on any computer."""
        start = ["download", "--dest=wheels", "--only-binary=:all:", f"--python-version={python}"]
        start += [f"--platform={name}" for name in platforms]
        pins = [f"{name}=={self.kept[name]}" for name in _DECISIVE if name in self.kept]
        # pip judges what only Windows needs by the computer that downloads.
        extras = ["colorama", "tzdata"] if platforms[0].startswith("win") else []
        last = [[*start, "--no-deps", *self.alone]] if self.alone else []
        return [[*start, *self.wanted, *pins, *self.limits, *extras], *last]

    def offline_advice(self) -> str:
        python = f"{sys.version_info[0]}.{sys.version_info[1]}"
        commands = (
            " ".join(f'"{word}"' if re.search("[<>*]", word) else word for word in arguments)
            for arguments in self.downloads(python, _platforms())
        )
        return (
            "To install offline, run the following on any computer with Python and the internet, "
            "copy its folder 'wheels' here, and give that to the tool 'Install dependencies' as "
            "'Folder of wheels', under Advanced.\n"
            + "\n".join(f"python -m pip {command}" for command in commands)
        )


def versions_on(path: list[str]) -> dict[str, str]:
    """The version of each package that comes first on a search path."""
    versions: dict[str, str] = {}
    for item in metadata.distributions(path=path):
        fields = item.metadata
        if "Name" in fields and "Version" in fields:
            versions.setdefault(canonical(fields["Name"]), fields["Version"])
    return versions | {"numpy": np.__version__}


def make_plan(path: list[str]) -> Plan:
    """The plan for a Python with this search path."""
    versions = versions_on(path)
    absent = []
    for required in REQUIRED:
        spec = PathFinder.find_spec(required.module, path)
        version = versions.get(required.name)
        if not (spec and spec.origin):
            absent.append(required.name)
        elif version and release(version) < release(required.oldest):
            raise SdmError(
                f"QGIS's Python has {required.name} {version} ({spec.origin}), but the plugin "
                f"needs {required.oldest} or later and never replaces QGIS's packages; update "
                "QGIS, or update or remove that package in the way that it was installed."
            )
    return Plan.of(absent, {k: v for k, v in versions.items() if _READABLE.fullmatch(v)})


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _platforms() -> list[str]:
    """The kinds of wheel that run here."""
    machine = platform.machine()
    if sys.platform == "darwin":
        return [f"macosx_{release(platform.mac_ver()[0])[0]}_0_{machine}"]
    if sys.platform == "linux":
        return [f"manylinux{age}_{machine}" for age in ("_2_28", "_2_27", "2014")]
    return [sysconfig.get_platform().replace("-", "_")]
