"""All that a study asks of one species."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from sdm_engine.base import names, seeds
from sdm_engine.base.options import Value
from sdm_engine.base.outputs import safe_names
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.base.threads import in_parallel
from sdm_engine.data.sample import Sample
from sdm_engine.fitting.assembly import Assembly, open_background_sources
from sdm_engine.fitting.ensemble import with_usable_variables
from sdm_engine.maps.files import write_variables
from sdm_engine.models.model_file import write_model
from sdm_engine.prepare.background.options import RANDOM
from sdm_engine.prepare.background.sources import BackgroundSources
from sdm_engine.prepare.collinearity import Collinearity, reduce
from sdm_engine.prepare.folds.designs import FoldOptions, make_splits
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.ranges import RangeOptions, open_occurrences, records_of
from sdm_engine.prepare.records.species import Records
from sdm_engine.prepare.training import (
    Sampling,
    Training,
    training_stack,
)
from sdm_engine.projection.forecast import joined
from sdm_engine.raster.band import Band, single_band
from sdm_engine.raster.stack import Stack, open_bands, stack_of
from sdm_engine.raster.writer import Content
from sdm_engine.scenarios.files import find_scenarios
from sdm_engine.scenarios.matching import Matching, scenario_stacks
from sdm_engine.study.bouts import Row, fit_draw
from sdm_engine.study.ensemble import Ensemble
from sdm_engine.study.outcomes import project_all
from sdm_engine.study.spec import Study, bands_used
from sdm_engine.study.traits import species_traits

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
            job = _Job(study, species, resolution, folder, step, threads)
            found = job.run() | ({} if place else {"traits": [job.traits()]})
            job.scratch.unlink(missing_ok=True)
            for name, rows in found.items():
                if name != "climates" or not place:
                    tables.setdefault(name, []).extend(rows)
    progress.update(1)
    return {
        name: {column: [row[column] for row in rows] for column in rows[0]}
        for name, rows in tables.items()
        if rows
    }


@dataclass(frozen=True, eq=False)
class _Job:
    """A species on one grid. Every predictor set gets the same rows, splits and cells."""

    study: Study
    species: str
    resolution: int
    folder: Path
    progress: Progress
    threads: int

    @property
    def scratch(self) -> Path:
        return self.folder / "coarse_predictors.tif"

    @cached_property
    def fields(self) -> Fields:
        own = self.study.sources[self.species].name
        return Fields.among({**self.study.settings, "species": own})

    @cached_property
    def sampling(self) -> Sampling:
        """Records with absences need no background, and a draw then only gives more splits."""
        own = Sampling.among({**self.study.settings, "draws": 1})
        own = own.for_ensemble() if len(self.study.decisions.algorithms) > 1 else own
        if self.records.response is None or self.ground.points_table or not own.in_use(None):
            return own
        self.progress.warn(f"{self.species} has absences, so no background is drawn.")
        return Sampling(own.categorical, zeros=own.zeros)

    @property
    def categorical(self) -> str:
        return str(self.study.settings.get("categorical", ""))

    @cached_property
    def bands(self) -> list[Band]:
        bands, factor, quiet = bands_used(self.study.inputs), self.resolution, self.progress.quiet()
        if factor == 1:
            return bands
        stack = training_stack(bands, self.categorical, quiet, self.threads)[0]
        grid = replace(
            stack.grid,
            cell_width=stack.grid.cell_width * factor,
            cell_height=stack.grid.cell_height * factor,
            width=-(-stack.grid.width // factor),
            height=-(-stack.grid.height // factor),
        )
        coarse, content = replace(stack, grid=grid), Content(stack.names)
        write_variables(coarse, self.scratch, content, lambda _, v: (v, None), quiet, self.threads)
        return open_bands(self.scratch)

    @cached_property
    def ground(self) -> BackgroundSources:
        own = self.study.inputs
        return open_background_sources(
            own.background, own.target_group, own.study_area, own.bias, self.fields
        )

    @cached_property
    def records(self) -> Records:
        source = open_occurrences(self.study.sources[self.species].path)
        ranges, quiet = RangeOptions.among(self.study.settings), self.progress.quiet()
        found = records_of(source, self.bands, self.fields, ranges, self._seed(1), quiet)
        return replace(found, species=self.species)

    def _seed(self, draw: int) -> int:
        """The first draw is that of a single fit with the study's seed."""
        seed = int(self.study.settings.get("seed", 0))
        return seed if draw == 1 else seeds.library_seed(seeds.generator(seed, "draw", draw))

    @cached_property
    def assembly(self) -> Assembly:
        columns = self.study.inputs.variables
        return Assembly(self.records, self.bands, columns, self.ground, self.fields)

    def _training(self, draw: int, sampling: Sampling) -> Training:
        step = self.progress.part(0, 0)
        return self.assembly.training(sampling, self._seed(draw), step, self.threads)

    def _divided(self, draw: int) -> tuple[Training, Sample | None]:
        """The rows to fit to, and any that are withheld for the extrapolation test."""
        training, settings = self._training(draw, self.sampling), self.study.settings
        sample, withheld = training.sample, None
        if field := self.study.options.holdout_field:
            folding = FoldOptions("holdout", fold_field=field, holdout=str(settings["holdout"]))
            rng = seeds.generator(self._seed(draw), "holdout")
            for split in make_splits(self.assembly.grouped(sample, field), folding, rng).splits[:1]:
                sample, withheld = sample.take(split.train), sample.take(split.test)
        sample = self.assembly.grouped(sample, str(settings.get("fold_field", "")))
        return replace(training, sample=sample), withheld

    def _climates(self, training: Training) -> Stack:
        inputs, quiet = self.study.inputs, self.progress.quiet()
        matching, originals = Matching.among(self.study.settings), bands_used(inputs)
        stacks = [training_stack(self.bands, self.categorical, quiet, self.threads)[0]]
        if inputs.scenarios:
            progress = replace(quiet, warn=self.progress.warn)
            found = find_scenarios(inputs.scenarios, inputs.variables, originals, quiet)
            stacks += scenario_stacks(
                training, found, self.bands, matching, progress, self.threads, stacks[0]
            )
        return joined(stacks)

    def _fitted(
        self, about: Row, trainings: Sequence[Training], progress: Progress
    ) -> tuple[Ensemble, list[Row]]:
        """An ensemble, and which variables its collinearity level keeps on all the rows."""
        decided = self.study.decisions
        variables, draws = decided.predictors[about["predictors"]], []
        settings: dict[str, Value] = {**self.study.settings}
        settings |= decided.collinearity[about["collinearity"]]
        protected = names.split_list(str(settings.get("protected", "")))
        layers = tuple(dict.fromkeys(band.layer for band in bands_used(self.study.inputs)))
        for number, whole in enumerate(trainings, 1):
            places = [names.require(name, whole.sample.names, "the rows") for name in variables]
            own = with_usable_variables(
                replace(whole, sample=whole.sample.select(places), layers=layers)
            )
            among = [n for n in protected if names.find(n, own.sample.names, "the set") is not None]
            used = dict(settings, seed=self._seed(number), protected=", ".join(among))
            step = progress.part((number - 1) / len(trainings), number / len(trainings))
            draws.append(fit_draw(number, own, decided.algorithms, used, step, self.threads))
        first = draws[0]
        reduction = reduce(first.sample, Collinearity.among(first.settings))
        kept = {names.plain(first.sample.names[index]) for index in reduction.kept}
        rows = [about | {"variable": n, "kept": int(names.plain(n) in kept)} for n in variables]
        return Ensemble.of(about, draws, decided, settings, progress), rows

    def run(self) -> Tables:
        decided, progress = self.study.decisions, self.progress
        count = Sampling.among(self.study.settings).draws
        trainings, withheld = zip(*(self._divided(k + 1) for k in range(count)), strict=True)
        for note in (*trainings[0].dropped, *trainings[0].notes, *trainings[0].cautions):
            progress.log(f"{self.species}: {note}")
        climates = self._climates(trainings[0]) if self.bands else None
        levels = list(product(decided.predictors, decided.collinearity))
        stems = safe_names(f"x{self.resolution}_{name}_{level}" for name, level in levels)
        tables: Tables = {"accuracy": [], "variables": []}
        ensembles, fitting = {}, progress.part(0, 0.5 if climates else 1)
        for place, (stem, (name, level)) in enumerate(zip(stems, levels, strict=True)):
            about = {"species": self.species, "resolution": self.resolution, "predictors": name}
            step = fitting.part(place / len(levels), (place + 1) / len(levels))
            ensembles[stem], kept = self._fitted(about | {"collinearity": level}, trainings, step)
            tables["variables"] += kept
            tables["accuracy"] += ensembles[stem].accuracy(withheld[0])
            for number, model in ensembles[stem].models():
                write_model(model, self.folder / f"{stem}_draw{number}.sdmz")
        if climates:
            rest = trainings[0].sample.names, self.folder, progress.part(0.5, 1), self.threads
            tables |= project_all(self.study, ensembles, climates, *rest)
        return tables

    def traits(self) -> Row:
        """Against a plain random background, since any other misrepresents the region."""
        own = self.sampling
        plain = Sampling(own.categorical, own.background_points, RANDOM, zeros=own.zeros)
        sample, heights = self._training(1, plain).sample, None
        if self.study.inputs.elevation and sample.points is not None:
            quiet = self.progress.quiet()
            stack = stack_of([single_band(self.study.inputs.elevation)], quiet)
            heights = stack.at(sample.points, quiet, self.threads)[:, 0].astype(np.float64)
        return {"species": self.species, **species_traits(sample, heights)}
