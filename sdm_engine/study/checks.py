"""Checking the inputs that all of a study's species share, before any of them is fitted."""

from dataclasses import replace

import numpy as np

from sdm_engine.base.errors import InputError, known
from sdm_engine.base.progress import Progress
from sdm_engine.data.sample import Sample, Variable
from sdm_engine.data.tables import Table
from sdm_engine.prepare.background.options import BackgroundOptions
from sdm_engine.prepare.background.sources import BackgroundSources, PreparationLog, background_on
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.locating import locate_on, require_points
from sdm_engine.prepare.records.ranges import open_occurrences
from sdm_engine.prepare.training import Training, training_stack
from sdm_engine.prepare.values.extraction import sites_on
from sdm_engine.raster.band import single_band
from sdm_engine.raster.stack import stack_of
from sdm_engine.scenarios.matching import Matching, scenario_stacks
from sdm_engine.study.spec import Study, bands_used, scenarios_of


def check_shared_inputs(study: Study, progress: Progress, threads: int = 0) -> None:
    """Refuse a fault of CRS, overlap or units that would make every species fail.

    A random background stands in for the species' samples.
    """
    inputs, fields, quiet = study.inputs, Fields.among(study.settings), progress.quiet()
    sources, bands = study.background_sources(), bands_used(inputs)
    if not bands:
        return
    options = BackgroundOptions(BackgroundOptions.among(study.settings).categorical)
    stack, gaps = training_stack(bands, options.categorical, quiet, threads)
    if stack.grid.crs is None:
        raise InputError("The predictors have no CRS, so their areas are unknown; assign them one.")
    for path in dict.fromkeys(source.path for source in study.sources.values()):
        table = open_occurrences(path)
        # A single row that cannot be converted is the fault of its own species alone.
        if isinstance(table, Table) and not table.shapes and not require_points(table, fields).crs:
            locate_on(table, fields, stack.grid.crs)
    for points in filter(None, (sources.points_table, sources.random_table)):
        sites_on(stack, points.table, points.fields(fields), quiet, threads)
    region = BackgroundSources(area=sources.area, bias=sources.bias)
    log = PreparationLog()
    sites = background_on(stack, None, region, fields, options, 0, log, quiet, threads).sites
    if inputs.elevation:
        stack_of([single_band(inputs.elevation)], quiet).at(known(sites.points), quiet, threads)
    if inputs.scenarios:
        variables = [Variable(band.name, band.categorical) for band in stack.bands]
        sample = Sample.of(variables, sites.values, np.zeros(len(sites.ids)), True, sites.points)
        scenarios = scenarios_of(inputs, progress)
        training = Training("", sample, layers=tuple(band.layer for band in bands), gaps=gaps)
        matching = Matching.among(study.settings)
        warnings_only = replace(quiet, warn=progress.warn)
        scenario_stacks(training, scenarios, bands, matching, warnings_only, threads, onto=stack)
