"""Run the benchmark: python -m benchmarks --data FOLDER [SECTION ...]"""

import argparse
from pathlib import Path

from benchmarks import (
    accuracy,
    algorithms,
    background,
    climate,
    evaluation_speed,
    forecast,
    large,
    ours,
    records,
    resurveys,
    sections,
    study,
    sweep,
    transfer,
)
from benchmarks.job import prepare_job
from benchmarks.tables import engine

SECTIONS = {
    section.__name__: section
    for section in (
        sections.trees,
        sections.maxent,
        sections.threads,
        sections.memory,
        large.floor,
        large.billion,
        sections.biomod2,
        algorithms.algorithms,
        algorithms.splits,
        records.records,
        background.formatting,
        climate.biovars,
        evaluation_speed.thresholds,
        evaluation_speed.moran,
        forecast.eight,
        forecast.scenarios,
        study.study,
        sweep.sweep,
        accuracy.accuracy,
        transfer.transfer,
        resurveys.resurveys,
        accuracy.validation,
    )
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("sections", nargs="*", choices=SECTIONS, help="by default, all")
parser.add_argument("--data", type=Path, required=True, help="holds neotropics/bioclim")
parser.add_argument("--work", type=Path, default=Path("build/benchmark"))
arguments = parser.parse_args()
if not (arguments.data / "neotropics" / "bioclim").is_dir():
    parser.error(f"{arguments.data} has no neotropics/bioclim; see docs/explanation/speed.md")

job = prepare_job(arguments.data, arguments.work)
engine(ours.warm_up, job, 1)
for name in arguments.sections or SECTIONS:
    SECTIONS[name](job, arguments.data)
