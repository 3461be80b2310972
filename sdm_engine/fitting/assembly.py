"""From opened inputs to the rows of a fit, in one way for every tool and for studies."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.errors import InputError, listing
from sdm_engine.base.progress import Progress
from sdm_engine.data.delimited import TableLike, as_table
from sdm_engine.data.sample import Dropped, Sample
from sdm_engine.models.member import varying
from sdm_engine.prepare.background.sources import BackgroundSources, BackgroundTable
from sdm_engine.prepare.folds.groups import with_groups
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.species import Records
from sdm_engine.prepare.region.study_area import AreaLike, as_study_area
from sdm_engine.prepare.training import Sampling, Training, training_in_columns, training_on_rasters
from sdm_engine.raster.band import Band, LayerLike, single_band
from sdm_engine.raster.inputs import paths_of


@dataclass(frozen=True, eq=False)
class Assembly:
    """A species' records and their predictors: the `bands`, or without any the `columns`."""

    records: Records
    bands: Sequence[Band]
    columns: Sequence[str]
    sources: BackgroundSources
    fields: Fields

    def training(
        self, sampling: Sampling, seed: int, progress: Progress, threads: int = 0
    ) -> Training:
        shared = self.sources, self.fields, sampling, seed
        if self.bands:
            return training_on_rasters(self.records, self.bands, *shared, progress, threads)
        return training_in_columns(self.records, self.columns, *shared)

    def grouped(self, sample: Sample, field: str) -> Sample:
        """With each row's value of a column of the records, if one is named."""
        others = self.sources.points_table.table if self.sources.points_table else None
        return with_groups(sample, field, self.records.table, others) if field else sample


def check_one_kind(layers: object, columns: Sequence[str]) -> None:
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
    points_table = None if points is None else BackgroundTable(as_table(points, "the background"))
    random_table = None
    if target_group is not None:
        random_table, points_table = (
            points_table,
            BackgroundTable(as_table(target_group, "the target group"), True),
        )
    area = None if study_area is None else as_study_area(study_area, fields.crs)
    return BackgroundSources(
        points_table, area, None if bias is None else single_band(bias), random_table
    )


def ground_paths(sources: BackgroundSources) -> list[str]:
    tables = [
        item.table for item in (sources.points_table, sources.random_table) if item is not None
    ]
    return paths_of(*tables, sources.area and sources.area.path, sources.bias)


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
    """For an analysis that takes no study area, bias or background of the user's.

    It holds the variables that vary, in order of name. Whatever is left out is logged.
    """
    check_one_kind(bands, columns)
    assembly = Assembly(
        records, bands, columns, open_background_sources(None, None, None, None, fields), fields
    )
    found = assembly.training(sampling, seed, progress, threads)
    sample, dropped = found.sample, found.dropped
    if (constant := np.array(sample.names)[~varying(sample)]).size == len(sample.names):
        raise InputError(f"{listing(constant)} is the same in every row; add other predictors.")
    if constant.size:
        dropped += (Dropped("variables", constant.size, "no variation", listing(constant)),)
    for item in dropped:
        progress.log(str(item))
    kept = np.flatnonzero(varying(sample)).tolist()
    kept.sort(key=lambda index: names.natural_order(sample.names[index]))
    return replace(found, sample=sample.select(kept), dropped=dropped)
