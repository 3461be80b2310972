"""Carrying out a plan with pip, and explaining its failures."""

import json
import re
import sysconfig
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory

from sdm_engine import Progress, SdmError

from .interpreter import Interpreter
from .plan import Plan, canonical
from .requirements import release

# The first release that can report what it would install.
_OLDEST = (22, 2)
# Its group is the final release that it leads up to.
_PRE_RELEASE = re.compile(r"v?([\d!.]*\d)(\.post\d+)?[-_.]?(a|b|c|rc|pre|dev)", re.IGNORECASE)
_PROXY = "Settings > Options > Network"
# What pip prints, and what it means. The first match counts.
_CAUSES = {
    r"No space left|Errno 28|WinError 112": "The disk is full; free 1 GB and try again.",
    r"Permission denied|Access is denied": (
        "A file could not be written; check that QGIS's profile folder is writable and that no "
        "virus scanner blocks it."
    ),
    r"SOCKS": f"pip cannot use this SOCKS proxy; set an HTTP proxy in {_PROXY}.",
    r"failed: 407|error 407|Proxy Authentication": (
        f"The proxy refused the login; check the user and password in {_PROXY}."
    ),
    r"CERTIFICATE_VERIFY|SSLError|ssl-verification": (
        "The package server's certificate is not trusted, as happens where a network inspects "
        "traffic; ask for its certificate file and name it in the variable PIP_CERT, in Settings > "
        "Options > System."
    ),
}
_NO_ANSWER = r"Retrying|ConnectionError|timed out|connection-(failed|timeout)|incomplete-download"


@dataclass(frozen=True)
class Pip:
    """Runs pip. With `wheels`, nothing is downloaded. `proxy` holds environment variables."""

    python: Interpreter
    plan: Plan
    wheels: Path | None
    proxy: dict[str, str]

    def install(self, target: Path, progress: Progress) -> list[str]:
        """Fill `target`, and give each package in it as `name==version`.

        `--target` alone would fetch a second numpy and scipy, so pip first says what is lacking.
        """
        with TemporaryDirectory(prefix="sdm-", ignore_cleanup_errors=True) as name:
            scratch = Path(name)
            pins = list(self.plan.alone)
            if self.plan.wanted:
                pins += self._resolve(scratch, progress.part(0, 0.5))
            arguments = ["--no-deps", "--no-compile", f"--target={target}", *pins]
            self._run(arguments, scratch, len(pins), progress.part(0.5, 1))
        return sorted(f"{d.name}=={d.version}" for d in metadata.distributions(path=[str(target)]))

    def _resolve(self, scratch: Path, progress: Progress) -> list[str]:
        """The final releases that are lacking, as `name==version`.

        pip takes a pre-release if any package's requirement mentions one, and only its newest
        versions can be told not to. So it is asked again, with a limit below each that it took.
        """
        plan = self.plan
        constraints = scratch / "constraints.txt"
        report = scratch / "report.json"
        constraints.write_text(plan.constraints(), encoding="utf-8")
        dry_run = ["--dry-run", f"--report={report}", f"--constraint={constraints}", *plan.wanted]
        self._run(dry_run, scratch, 2 * len(plan.wanted), progress)
        resolved = [item["metadata"] for item in json.loads(report.read_bytes())["install"]]
        chosen = {
            x["name"]: x["version"] for x in resolved if canonical(x["name"]) not in plan.kept
        }
        limits = [
            f"{name}<{early[1]}"
            for name, version in chosen.items()
            if (early := _PRE_RELEASE.match(version))
        ]
        if not limits:
            return [f"{name}=={version}" for name, version in chosen.items()]
        progress.log(f"Passing over pre-releases: asking for {', '.join(limits)}.")
        limited = replace(plan, limits=(*plan.limits, *limits))
        return replace(self, plan=limited)._resolve(scratch, progress)

    def _run(self, arguments: list[str], scratch: Path, expected: int, progress: Progress) -> None:
        lines: list[str] = []

        def on_line(line: str) -> None:
            lines.append(line := re.sub(r"(?<=://)[^/\s]*@", "", line).strip())
            if line and not line.startswith("Requirement already"):
                progress.log(line)
            started = sum(text.startswith(("Collecting", "Processing")) for text in lines)
            progress.update(0.9 * min(started / expected, 1))

        options = ["--only-binary=:all:", "--no-user", "--no-input", "--progress-bar=off"]
        options += ["--disable-pip-version-check", "--no-color", "--retries=2"]
        if self.wheels:
            options += ["--no-index", f"--find-links={self.wheels}"]
        variables = {
            **self.proxy,
            "TMPDIR": str(scratch),
            "PIP_PRE": "0",
            "PIP_REQUIRE_VIRTUALENV": "0",
            "PIP_ROOT_USER_ACTION": "ignore",
        }
        command = [*self._program(), "install", *options, *arguments]
        if self.python.run(command, progress, on_line, variables):
            raise SdmError(
                f"{self._cause(lines)} Nothing was installed.\n{self.plan.offline_advice()}"
            )

    def _program(self) -> list[str]:
        """QGIS's pip, or else one that runs straight from its wheel."""
        if release(self.plan.kept.get("pip")) >= _OLDEST:
            return ["-m", "pip"]
        bundled = Path(sysconfig.get_path("stdlib"), "ensurepip", "_bundled")
        for folder in filter(
            None, (self.wheels, bundled, sysconfig.get_config_var("WHEEL_PKG_DIR"))
        ):
            for wheel in Path(folder).glob("pip-*.whl"):
                if release(wheel.name.split("-")[1]) >= _OLDEST:
                    return [str(wheel / "pip")]
        raise SdmError(
            "QGIS's Python has no pip of version 22.2 or later; add the package python3-pip with "
            "the OSGeo4W installer or your Linux package manager, and try again."
        )

    def _cause(self, lines: list[str]) -> str:
        text = "\n".join(lines)
        for pattern, cause in _CAUSES.items():
            if re.search(pattern, text):
                return cause
        if re.search(_NO_ANSWER, text):
            if self.proxy:
                return f"The proxy did not answer or refused pypi.org; check it in {_PROXY}."
            return f"The package server cannot be reached; go online, or set a proxy in {_PROXY}."
        if re.search(r"numba \S+ depends on numpy", text):
            return (
                f"No release of numba suits this QGIS's numpy {self.plan.kept['numpy']} on this "
                "computer; use QGIS and numba from conda-forge."
            )
        errors = [line[6:].strip() for line in lines if line.upper().startswith("ERROR:")]
        detail = errors[0] if errors else text[-200:]
        if self.wheels:
            return f"{self.wheels} lacks a wheel that suits this QGIS ({detail}); fill it as below."
        return (
            f"pip found no set of packages that suits this QGIS ({detail}); check that your "
            "network allows pypi.org, or try the long-term release of QGIS."
        )
