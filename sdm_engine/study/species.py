"""One species of a study: the tools' steps, in loops over grids, predictor sets and draws."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import count, product
from pathlib import Path
from typing import Any

import numpy as np

from sdm_engine.base import names, seeds
from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Value
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.base.threads import in_parallel
from sdm_engine.data.delimited import as_table
from sdm_engine.data.rows import Row, columns_of
from sdm_engine.data.sample import Sample
from sdm_engine.fitting.assembly import FitInputs, with_usable_variables
from sdm_engine.fitting.ensemble import Fits, fit_over_splits
from sdm_engine.fitting.options import Fitting
from sdm_engine.fitting.spatial import reduce_environment, with_coordinates
from sdm_engine.maps.files import write_variables
from sdm_engine.models.model_file import write_model
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.ranges import open_occurrences
from sdm_engine.prepare.training import Sampling, Training, training_stack
from sdm_engine.projection.forecast import forecast_stacks
from sdm_engine.raster.band import Band, layers_of, single_band
from sdm_engine.raster.inputs import optional_bands
from sdm_engine.raster.stack import Stack, open_bands, stack_of
from sdm_engine.raster.writer import Content
from sdm_engine.scenarios.matching import Matching
from sdm_engine.study.accuracy import holdout_accuracy, split_accuracy
from sdm_engine.study.analyses.map_names import ENSEMBLE_COLUMNS, ensemble_names, species_file
from sdm_engine.study.design import folding_of
from sdm_engine.study.ensemble import Ensemble
from sdm_engine.study.holdout import withhold
from sdm_engine.study.model_rows import RANGE_MAP, RECORDS, model_rows, origin_of_others
from sdm_engine.study.outcomes import project_all
from sdm_engine.study.spec import Study, bands_used, scenarios_of
from sdm_engine.study.traits import species_traits
from sdm_engine.tools.evaluate_change import read_survey, score_resurvey

Tables = dict[str, list[Row]]


def run_species(
    study: Study,
    species: str,
    folder: Path,
    progress: Progress = DEFAULT_PROGRESS,
    threads: int = 0,
) -> dict[str, dict[str, list[Any]]]:
    """Write the species' models and maps into the empty `folder`, and give its tables by name."""
    tables: Tables = {}
    resolutions = study.decisions.resolutions
    warn = progress.warn
    # Every draw and ensemble would repeat the same warning.
    progress = replace(progress, warn=cache(lambda text: warn(text)))
    # Entered only to hold BLAS to one thread, so that no sum depends on the machine's cores.
    with in_parallel(str, (), progress, 1):
        for place, resolution in enumerate(resolutions):
            step = progress.part(place / len(resolutions), (place + 1) / len(resolutions))
            job = _SpeciesOnGrid(study, species, resolution, folder, step, threads)
            for name, rows in job.run().items():
                if name != "climates" or not place:
                    tables.setdefault(name, []).extend(rows)
            tables.setdefault("traits", []).extend([] if place else [job.traits()])
            job.coarse_file.unlink(missing_ok=True)
    progress.update(1)
    return {name: columns_of(rows) for name, rows in tables.items() if rows}


@dataclass(frozen=True, eq=False)
class _SpeciesOnGrid:
    """A species at one resolution. Every predictor set gets the same rows, splits and cells."""

    study: Study
    species: str
    resolution: int
    folder: Path
    progress: Progress
    threads: int

    @property
    def coarse_file(self) -> Path:
        return self.folder / "coarse_predictors.tif"

    def _bands(self) -> list[Band]:
        """The predictors, which are first aggregated into a file if the resolution is coarser."""
        bands = bands_used(self.study.inputs)
        factor, quiet = self.resolution, self.progress.quiet()
        if factor == 1:
            return bands
        categorical = Sampling.among(self.study.settings).categorical
        stack = training_stack(bands, categorical, quiet, self.threads)[0]
        grid = stack.grid.coarsened(factor)
        coarse, content, path = replace(stack, grid=grid), Content(stack.names), self.coarse_file
        write_variables(coarse, path, content, lambda _, v: (v, None), quiet, self.threads)
        return open_bands(path)

    @cached_property
    def inputs(self) -> FitInputs:
        study, source = self.study, self.study.sources[self.species]
        predictors = self._bands(), study.inputs.variables, study.background_sources()
        settings, quiet = {**study.settings, "species": source.name}, self.progress.quiet()
        inputs = FitInputs.read(open_occurrences(source.path), *predictors, settings, quiet)
        return replace(inputs, records=replace(inputs.records, species=self.species))

    def _settings(self, draw: int) -> dict[str, Value]:
        """The settings of a single fit for one draw. The first draw has the study's own seed."""
        settings = {**self.study.settings, "draws": 1, "threads": self.threads}
        if draw > 1:
            rng = seeds.generator(Fitting.among(settings).seed, "draw", draw)
            settings["seed"] = seeds.library_seed(rng)
        has_absences = self.inputs.records.response is not None
        if has_absences and not self.inputs.sources.points_table:
            if Sampling.among(settings).raster_only_settings(None):
                self.progress.warn("It has absences, so no background is drawn.")
            settings = _without_background_choices(settings)
        return settings

    def _training(self, draw: int) -> tuple[Training, Sample | None]:
        """Assemble a draw's rows to fit to, and any that are withheld to test extrapolation."""
        settings, field = self._settings(draw), self.study.options.holdout_field
        algorithms, step = self.study.decisions.algorithms, self.progress.part(0, 0)
        training = self.inputs.assemble(settings, algorithms, step)
        training = with_coordinates(training, Fitting.among(settings))
        if not field:
            return training, None
        rng = seeds.generator(Fitting.among(settings).seed, "holdout")
        grouped = self.inputs.with_groups(training.sample, field)
        sample, withheld = withhold(self.study, training.sample, grouped, rng, self.progress)
        return replace(training, sample=sample), withheld

    def _stacks(self, training: Training) -> list[Stack]:
        matching = Matching.among(self.study.settings)
        step = replace(self.progress.quiet(), warn=self.progress.warn)
        scenarios = scenarios_of(self.study.inputs, self.progress)
        return forecast_stacks(training, self.inputs.bands, scenarios, matching, step, self.threads)

    def _fit(self, keys: Row, draw: int, full: Training, progress: Progress) -> Fits:
        """Fit one predictor set at one collinearity level to one draw."""
        study, decisions = self.study, self.study.decisions
        variables = decisions.predictors[keys["predictors"]]
        places = [names.require(name, full.sample.names, "the rows") for name in variables]
        layers = layers_of(bands_used(study.inputs))
        sample = full.sample.select(places)
        training = replace(full, sample=sample, layers=layers, coarsening=self.resolution)
        training = with_usable_variables(training)
        level = decisions.collinearity[keys["collinearity"]]
        options = Fitting.among({**self._settings(draw), **level})
        protected = [
            name
            for name in names.split_list(options.protected)
            if names.find(name, training.sample.names, "the set") is not None
        ]
        fits = fit_over_splits(
            training,
            decisions.algorithms,
            replace(options, protected=", ".join(protected)),
            folding_of(study.settings),
            progress,
            score_training=True,
            keep_splits=study.options.members == "splits",
        )
        for failure in fits.failures:
            progress.warn(f"{failure.label} failed. {failure.reason}")
        return fits

    def _rows(
        self, keys: Row, draws: Sequence[Fits], ensemble: Ensemble, withheld: Sample | None
    ) -> Tables:
        """An ensemble's accuracy, and the variables that its level keeps on all the rows."""
        study, pooling = self.study, self.study.poolings[0]
        accuracy: list[Row] = []
        cuts = ensemble.thresholds[0]
        for draw, fits in enumerate(draws, 1):
            accuracy += split_accuracy(fits, draw, pooling, study.thresholds, cuts, study.options)
        if withheld is not None:
            scores = ensemble.pool(pooling).combine(ensemble.joined.member_scores(withheld.columns))
            accuracy += holdout_accuracy(withheld, scores, cuts)
        sample = draws[0].training.sample
        reduction = reduce_environment(sample, Fitting.among(draws[0].settings))
        kept = {names.plain(sample.names[index]) for index in reduction.kept}
        return {
            "accuracy": [keys | row for row in accuracy],
            "variables": [
                keys | {"variable": name, "kept": int(names.plain(name) in kept)}
                for name in study.decisions.predictors[keys["predictors"]]
            ],
        }

    def _resurvey(self, ensemble: Ensemble) -> list[Row]:
        """Test the first draw's model on the resurvey. A species that cannot be tested goes on."""
        inputs, settings, quiet = self.study.inputs, self.study.settings, self.progress.quiet()
        source, model = self.study.sources[self.species], next(iter(ensemble.models.values()))
        fields = Fields.among({**settings, "species": source.name})
        layers = self.inputs.bands, optional_bands(inputs.resurvey_predictors)
        try:
            tables = (as_table(path, "the survey") for path in (source.path, inputs.resurvey))
            records = [read_survey(table, fields, self.species, quiet) for table in tables]
            test = score_resurvey(records, model, layers, settings, quiet)
        except InputError as error:
            self.progress.warn(f"It has no test of change. {error}")
            return []
        return [{"forecast": name} | scores.row() for name, scores in test.scores.items()]

    def run(self) -> Tables:
        study, progress = self.study, self.progress
        numbers = range(1, Sampling.among(study.settings).draws + 1)
        trainings, withheld = zip(*map(self._training, numbers), strict=True)
        for note in (*trainings[0].dropped, *trainings[0].notes, *trainings[0].cautions):
            progress.log(f"{self.species}: {note}")
        stacks = self._stacks(trainings[0]) if self.inputs.bands else []
        decisions = study.decisions
        levels = list(product([self.resolution], decisions.predictors, decisions.collinearity))
        share = (0.5 if stacks else 1) / len(levels) / len(trainings)
        steps = (progress.part(done * share, (done + 1) * share) for done in count())
        tables: Tables = {"accuracy": [], "variables": [], "models": []}
        tables["citations"] = [{"citation": text} for text in trainings[0].citations]
        origin, ensembles = origin_of_others(self.inputs), {}
        for stem, level in zip(ensemble_names(levels), levels, strict=True):
            keys = {"species": self.species} | dict(zip(ENSEMBLE_COLUMNS, level, strict=True))
            draws = [self._fit(keys, k, trainings[k - 1], next(steps)) for k in numbers]
            ensemble = Ensemble.of(study, trainings[0].sample, draws, progress)
            for name, rows in self._rows(keys, draws, ensemble, withheld[0]).items():
                tables[name] += rows
            if study.inputs.resurvey:
                tables.setdefault("resurveys", []).extend(
                    keys | r for r in self._resurvey(ensemble)
                )
            for row in model_rows(ensemble, draws, origin, withheld[0]):
                name, model = f"{stem}_draw{row['draw']}.sdmz", ensemble.models.get(row["draw"])
                if model:
                    write_model(model, self.folder / name)
                file = species_file(self.species, name) if model else ""
                tables["models"].append(keys | {"file": file} | row)
            ensembles[stem] = keys, ensemble
        if stacks:
            step = progress.part(0.5, 1)
            surveyed = origin in (RECORDS, RANGE_MAP) and not trainings[0].sample.background
            run = self.folder, step, self.threads
            tables |= project_all(study, ensembles, stacks, surveyed, *run)
        return tables

    def traits(self) -> Row:
        """Measure the traits against a plain random background; any other distorts the region."""
        settings, quiet = _without_background_choices(self._settings(1)), self.progress.quiet()
        sample = self.inputs.assemble(settings | {"region": "layers"}, (), quiet).sample
        heights = None
        if self.study.inputs.elevation and sample.points is not None:
            stack = stack_of([single_band(self.study.inputs.elevation)], quiet)
            heights = stack.at(sample.points, quiet, self.threads)[:, 0].astype(np.float64)
        return {"species": self.species, **species_traits(sample, heights)}


def _without_background_choices(settings: dict[str, Value]) -> dict[str, Value]:
    choices = Sampling.settings().keys() - {"categorical", "background_points", "zeros", "region"}
    return {name: value for name, value in settings.items() if name not in choices}
