"""Putting the bands that match a model's variables on one grid, in its units."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from sdm_engine.base.progress import Progress
from sdm_engine.climate.units import converted
from sdm_engine.prepare.training import Training
from sdm_engine.raster.band import Band
from sdm_engine.raster.stack import Stack, stack_of, stack_on
from sdm_engine.scenarios.conversions import BASELINE, SCENARIOS, UnitOptions
from sdm_engine.scenarios.faults import Review
from sdm_engine.scenarios.trained_layers import check_unchanged, is_trained_on
from sdm_engine.scenarios.values import checked_stack


def lined_up(
    training: Training,
    found: Mapping[str, Band],
    static: Collection[str],
    options: UnitOptions,
    review: Review,
    progress: Progress,
    threads: int,
    onto: Stack | None,
) -> Stack:
    """The variables that were `found`, in the model's order. Their faults go to the `review`."""
    wanted = training.sample.names
    places = [index for index, name in enumerate(wanted) if name in found]
    trained = [name for name in found if is_trained_on(training, found[name])]
    # Beside scenarios, the static variables are the baseline's, and are checked with it.
    borrowed = static if SCENARIOS in review.scopes else [n for n in static if n in trained]
    if SCENARIOS not in review.scopes:
        with review.noting_faults():
            used = trained if BASELINE in review.scopes else borrowed
            check_unchanged(
                training, [n for n in used if not found[n].coordinate], progress, threads
            )
    sample, bands = training.sample.select(places), []
    for index, variable in zip(places, sample.variables, strict=True):
        name, band = variable.name, found[variable.name]
        if variable.labels:
            review.faults.append(
                f"The classes of '{name}' were fitted as text, which a raster cannot hold; fit "
                "the model with the raster's class numbers."
            )
        scopes = Review.of_baseline(name in trained).scopes if name in borrowed else review.scopes
        conversion = options.conversions_of(wanted, scopes)[index]
        if name not in borrowed:
            review.needs[name] = conversion
        band = converted(band, conversion.factor, conversion.shift, band.units)
        bands.append(replace(band, categorical=variable.categorical))
    named = list(zip(sample.names, bands, strict=True))
    progress.log(f"Variables: {'; '.join(f'{n} = {b.name} in {b.file_name}' for n, b in named)}.")
    changing = [i for i, (n, band) in enumerate(named) if n not in static and not band.coordinate]
    if onto is None:
        stack = stack_of(bands, progress, leading=[bands[index] for index in changing])
    else:
        stack = stack_on(onto.grid, "the baseline", bands, progress)
    climate = [index for index in changing if not bands[index].categorical]
    training = replace(training, sample=sample)
    checking = options.check_units
    return checked_stack(training, stack, climate, checking, review, progress, threads)
