"""`python -m sdm_engine STUDY.toml`: run a study with no QGIS."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from sdm_engine.base.errors import SdmError
from sdm_engine.base.progress import Progress
from sdm_engine.study.run import RunOptions, run_study

STOPPED, SOME_FAILED, INTERRUPTED = 1, 3, 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and give the exit status."""
    helps = {name: setting.help for name, setting in RunOptions.settings().items()}
    parser = argparse.ArgumentParser("python -m sdm_engine", description="Run or resume a study.")
    parser.add_argument("study", type=Path, help="The study's TOML file.")
    parser.add_argument(
        "-o", "--output", type=Path, help="By default NAME_output, beside NAME.toml."
    )
    parser.add_argument("--report", type=Path, help="Where to put a copy of the report.")
    parser.add_argument("--dry-run", action="store_true", help=helps["dry_run"])
    parser.add_argument("--scheduler", default="", help=helps["scheduler"])
    parser.add_argument("--threads", type=int, default=0, help=helps["threads"])
    options = parser.parse_args(arguments)
    try:
        run = run_study(
            options.study,
            options.output or options.study.parent / f"{options.study.stem}_output",
            report=options.report,
            dry_run=options.dry_run,
            scheduler=options.scheduler,
            threads=options.threads,
            progress=Progress(_to_stdout, _to_stderr),
        )
    except SdmError as error:
        _to_stderr(str(error))
        return STOPPED
    except KeyboardInterrupt:
        _to_stderr("Interrupted; finished species are kept, so run it again to resume.")
        return INTERRUPTED
    return SOME_FAILED if run.failed else 0


def _to_stdout(text: str) -> None:
    sys.stdout.write(f"{text}\n")
    sys.stdout.flush()


def _to_stderr(text: str) -> None:
    sys.stderr.write(f"{text}\n")


if __name__ == "__main__":
    sys.exit(main())
