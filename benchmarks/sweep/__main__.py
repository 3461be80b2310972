"""Run some of the sweep: python -m benchmarks.sweep [TOOL ...]"""

import argparse
from pathlib import Path

from benchmarks.sweep import CASES, INTERFACES, SIZES, run_sweep

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    tools = sorted({case.tool for case in CASES})
    parser.add_argument("tools", nargs="*", choices=tools, metavar="TOOL", help="by default, all")
    parser.add_argument("--sizes", nargs="*", choices=SIZES, default=list(SIZES))
    parser.add_argument("--interfaces", nargs="*", choices=INTERFACES, default=INTERFACES)
    parser.add_argument("--work", type=Path, default=Path("build/benchmark/sweep"))
    parser.add_argument(
        "--csv", type=Path, default=Path("build/benchmark/sweep.csv"), help="added to"
    )
    given = parser.parse_args()
    run_sweep(given.work, given.csv, given.tools, given.sizes, given.interfaces)
