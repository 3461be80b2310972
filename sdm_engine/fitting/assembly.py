"""Assembling the sample of a fit, in one way for the tools, the panel's check and studies."""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import asdict, dataclass, replace

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Value
from sdm_engine.base.progress import Progress
from sdm_engine.data.delimited import TableLike, as_table
from sdm_engine.data.sample import Dropped, Sample
from sdm_engine.data.tables import Table
from sdm_engine.fitting.options import Fitting
from sdm_engine.models.member import varying
from sdm_engine.prepare.background.sources import BackgroundSources, BackgroundTable
from sdm_engine.prepare.folds.groups import with_groups
from sdm_engine.prepare.records.faults import Faults, are_slips
from sdm_engine.prepare.records.fields import CITATION_COLUMN, Fields
from sdm_engine.prepare.records.locating import locate, locate_on
from sdm_engine.prepare.records.ranges import RangeOptions, records_of
from sdm_engine.prepare.records.screening import without_bad_cells
from sdm_engine.prepare.records.species import Records
from sdm_engine.prepare.region.study_area import AreaLike, as_study_area
from sdm_engine.prepare.training import Sampling, Training, training_in_columns, training_on_rasters
from sdm_engine.prepare.values.choice import VariableChoice
from sdm_engine.prepare.values.dating import Dating, donors_of
from sdm_engine.raster import tags
from sdm_engine.raster.band import Band, LayerLike, single_band
from sdm_engine.raster.inputs import paths_of

_MOST_CITATIONS = 20


@dataclass(frozen=True, eq=False)
class FitInputs:
    """A species' records and their predictors: the `bands`, or without any the `columns`."""

    records: Records
    bands: Sequence[Band]
    columns: Sequence[str]
    sources: BackgroundSources

    @classmethod
    def read(
        cls,
        occurrences: Table | Band,
        bands: Sequence[Band],
        columns: Sequence[str],
        sources: BackgroundSources,
        settings: Mapping[str, Value],
        progress: Progress,
    ) -> "FitInputs":
        """Read the records of the species that the settings name, or refuse with every fault."""
        labels, faults = label_fields(settings), Faults()
        columns, dating = () if bands else columns, Dating.among(settings)
        joined = dating.variables_of(bands)
        bands = joined if len(joined) < len(bands) and dating.finds_years(occurrences) else bands
        bands = VariableChoice.among(settings).used(bands)
        fields = Fields.among(settings).ignoring(*columns, *labels)
        ranges, seed = RangeOptions.among(settings), Fitting.among(settings).seed
        classes = names.split_list(Sampling.among(settings).categorical)
        numeric = [name for name in columns if names.find(name, classes, "the classes") is None]
        table = None
        if isinstance(occurrences, Table) and occurrences.shapes is None:
            table = occurrences
        with faults.noting():
            records = records_of(occurrences, bands, fields, ranges, seed, progress)
            table = None if table is None else records.table
        if table is not None:
            with faults.noting():
                _ = locate_on(table, fields, bands[0].grid.crs) if bands else locate(table, fields)
            for name in (*columns, *labels):
                with faults.noting():
                    column = table.position(name)
                    if name in numeric and not are_slips(table.parsed(column)[1]):
                        table.numbers(column, "correct that, or list the variable as categorical")
        faults.refuse_any()
        if table is not None:
            records = without_bad_cells(records, numeric, labels)
        return cls(records, bands, columns, sources)

    def assemble(
        self, settings: Mapping[str, Value], algorithms: Sized | None, progress: Progress
    ) -> Training:
        """Extract the records' values and add background, for these algorithms or the default."""
        sampling, options = Sampling.among(settings), Fitting.among(settings)
        if algorithms is None or len(algorithms) > 1:
            sampling = sampling.for_ensemble()
        shared = self.sources, Fields.among(settings), sampling, options.seed
        if self.bands:
            run = progress, options.threads, Dating.among(settings)
            training = training_on_rasters(self.records, self.bands, *shared, *run)
        else:
            needs_places = settings.get("design") not in ("random", "repeated")
            training = training_in_columns(self.records, self.columns, *shared, needs_places)
        field = str(settings.get("fold_field", ""))
        sample = self.with_groups(training.sample, field)
        return replace(training, sample=sample, citations=self._citations())

    def _citations(self) -> tuple[str, ...]:
        group = self.sources.points_table
        texts = []
        for table in self.records.table, *([group.table] if group else []):
            for column in names.positions_named((names.plain(CITATION_COLUMN),), table.columns):
                texts += table.distinct(column)[1][:_MOST_CITATIONS]
        texts += [band.tags.get(tags.CITATION, "") for band in self.bands]
        return tuple(dict.fromkeys(filter(None, texts)))

    def with_groups(self, sample: Sample, field: str) -> Sample:
        """Give each row its value of a column of the records, if one is named."""
        others = self.sources.points_table.table if self.sources.points_table else None
        if not field:
            return sample
        sample = with_groups(sample, field, self.records.table, others)
        if any(band.series for band in self.bands) and sample.groups is not None:
            # Drawn background goes with the presence whose years it has.
            groups, count = sample.groups.copy(), len(sample) - sample.n_presences
            if (sample.ids[~sample.present] == 0).all():
                groups[~sample.present] = groups[donors_of(sample, count)]
            sample = replace(sample, groups=groups)
        return sample


def label_fields(settings: Mapping[str, Value]) -> list[str]:
    """The columns that divide the rows for a test."""
    return [str(settings[key]) for key in ("fold_field", "holdout_field") if settings.get(key)]


def check_layers_or_fields(layers: object, columns: Sequence[str]) -> None:
    """Refuse predictors that are given both as layers and as fields, or as neither."""
    if bool(layers) == bool(columns):
        both = ", not both" if layers else ""
        raise InputError(f"Give either predictor layers or predictor fields{both}.")


def open_background_sources(
    points: TableLike | None,
    target_group: TableLike | None,
    study_area: AreaLike | None,
    bias: LayerLike | None,
    fields: Fields,
) -> BackgroundSources:
    table = None if points is None else BackgroundTable(as_table(points, "the background"))
    area = None if study_area is None else as_study_area(study_area, fields.crs)
    effort = None if bias is None else single_band(bias)
    if target_group is None:
        return BackgroundSources(table, area, effort)
    group = BackgroundTable(as_table(target_group, "the target group"), distinct=True)
    return BackgroundSources(group, area, effort, random_table=table)


def background_paths(sources: BackgroundSources) -> list[str]:
    """The files that the background comes from."""
    tables = [item.table for item in (sources.points_table, sources.random_table) if item]
    return paths_of(*tables, sources.area and sources.area.path, sources.bias)


def with_usable_variables(training: Training) -> Training:
    """Drop constant variables and sort the rest, so that the order of the inputs cannot matter."""
    sample = training.sample
    varies = varying(sample)
    if not varies.any():
        raise InputError("No variable varies between the rows; add other predictors.")
    dropped = [
        Dropped("variables", 1, "the same value in every row", name)
        for name in np.array(sample.names)[~varies].tolist()
    ]
    order = np.flatnonzero(varies).tolist()
    order.sort(key=lambda index: names.natural_order(sample.names[index]))
    return replace(training, sample=sample.select(order), dropped=(*training.dropped, *dropped))


def plain_training(
    records: Records,
    bands: Sequence[Band],
    columns: Sequence[str],
    fields: Fields,
    sampling: Sampling,
    seed: int,
    progress: Progress,
    threads: int = 0,
) -> Training:
    """Assemble a sample for an analysis that takes no sources of background, and log its losses."""
    check_layers_or_fields(bands, columns)
    settings = asdict(fields) | asdict(sampling) | {"seed": seed, "threads": threads}
    settings["design"] = "random"  # these analyses can do without coordinates
    inputs = FitInputs(records, bands, columns, BackgroundSources())
    training = with_usable_variables(inputs.assemble(settings, (), progress))
    for item in training.dropped:
        progress.log(str(item))
    return training
