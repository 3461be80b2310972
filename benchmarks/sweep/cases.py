"""What each tool is given. A case is written once, as its Processing parameters."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from benchmarks.sweep.downloads import cached_download, cached_name, cached_records
from benchmarks.sweep.inputs import Region
from sdm_engine import ALGORITHMS

CELLS, SITES, RECORDS = 100_000, 500, 20_000
MAP, TABLE, MODEL, REPORT = "out.tif", "out.gpkg", "out.sdmz", "out.html"


@dataclass(frozen=True)
class Case:
    """`parameters` takes a region and a count of `unit`. With a `usual` of 0 there is no size."""

    tool: str
    region: str
    usual: int
    unit: str
    parameters: Callable[[Region, int], dict[str, Any]]

    @property
    def name(self) -> str:
        return f"{self.tool} ({self.region}, {self.unit})"


def _cases(
    tools: str, regions: str, usual: int, unit: str, given: Callable[..., dict], **fixed: Any
) -> Iterator[Case]:
    for tool in tools.split():
        for region in regions.split():
            yield Case(tool, region, usual, unit, lambda r, n: given(r, n) | fixed)


def _kinds(region: Region) -> dict[str, Any]:
    return {name.upper(): value for name, value in region.kinds.items()}


def _layers(region: Region, cells: int) -> dict[str, Any]:
    return {"PREDICTORS": [region.layers(cells)]}


def _model(region: Region, sites: int = SITES, algorithm: str = "") -> dict[str, Any]:
    return {"MODEL": region.model(sites, algorithm)}


def _mapped(region: Region, cells: int, algorithm: str = "") -> dict[str, Any]:
    return _model(region, SITES, algorithm) | _layers(region, cells)


def _at_points(region: Region, count: int, algorithm: str = "") -> dict[str, Any]:
    return _mapped(region, CELLS, algorithm) | {"INPUT": region.points(count)}


def _points(region: Region, count: int) -> dict[str, Any]:
    return {"INPUT": region.points(count, 20)} | _layers(region, CELLS)


def _surveyed(region: Region, sites: int) -> dict[str, Any]:
    return {"OCCURRENCES": region.survey(sites)} | _layers(region, CELLS) | _kinds(region)


def _recorded(region: Region, count: int = SITES, cells: int = CELLS) -> dict[str, Any]:
    return {"OCCURRENCES": region.records(count)} | _layers(region, cells) | _kinds(region)


def _monthly(region: Region, cells: int) -> dict[str, Any]:
    return {"PREDICTORS": [region.monthly(cells)], "OUTPUT": MODEL, "MAP": MAP}


def _change(region: Region, cells: int, futures: int = 2) -> dict[str, Any]:
    return {"CURRENT": region.suitability(cells), "FUTURES": region.maps(futures, cells)}


def _forecast(region: Region, scenarios: int, cells: int) -> dict[str, Any]:
    files = {"BASELINE": [region.layers(cells)], "SCENARIOS": region.scenarios(scenarios, cells)}
    return _model(region) | files | {"OUTPUT": "out"} | ({"STATIC": "soil"} if region.kinds else {})


def _workflow(region: Region, cells: int) -> dict[str, Any]:
    return {"OCCURRENCES": region.points(300), "CURRENT": [region.layers(cells)], "model": MODEL}


def _fits() -> Iterator[Case]:
    """The algorithms take turns at the regions that they can use."""
    for turn, (name, kind) in enumerate(ALGORITHMS.items()):
        regions = ["tiled", "globe", *["rough"] * kind.accepts_categorical]
        fixed: dict[str, Any] = {"OUTPUT": MODEL}
        if "presence" not in kind.response_types:
            fixed |= {"RESPONSE_FIELD": "mass", "RESPONSE_TYPE": "continuous"}
        region, sites = regions[turn % len(regions)], 250 if name == "gls" else SITES
        yield from _cases(f"fit{name}", region, sites, "sites", _surveyed, **fixed)


CASES = (
    # Nothing is missing in this environment, so only its self-test runs.
    *_cases("installdependencies", "tiled", 0, "once", lambda r, n: {}),
    *_cases("diagnostic", "tiled", 0, "once", lambda r, n: {}, OUTPUT="diagnostic.txt"),
    *_cases("downloadoccurrences", "tiled", 5000, "records", cached_records, OUTPUT=TABLE),
    *_cases("samplesize", "tiled", 0, "once", lambda r, n: {"TARGET_SE": 0.02}),
    *_cases(
        "createexample", "tiled", 300, "rows", lambda r, n: {"ROWS": n}, COLUMNS=120, OUTPUT="out"
    ),
    # Records
    *_cases(
        "importoccurrences",
        "tiled",
        RECORDS,
        "records",
        lambda r, n: {"INPUT": r.records(n, 20)},
        OUTPUT=TABLE,
    ),
    *_cases(
        "cleanoccurrences", "sea", RECORDS, "records", _points, OUTPUT=TABLE, REJECTED="others.gpkg"
    ),
    *_cases("thinoccurrences", "rough", RECORDS, "records", _points, OUTPUT=TABLE),
    *_cases("extractvalues", "wide sea", RECORDS, "records", _points, OUTPUT=TABLE),
    *_cases(
        "extractvalues",
        "rough",
        CELLS,
        "cells",
        lambda r, n: _points(r, SITES) | _layers(r, n),
        OUTPUT=TABLE,
    ),
    *_cases(
        "studyarea",
        "tiled",
        2000,
        "records",
        lambda r, n: {"OCCURRENCES": r.points(n)},
        METHOD="buffer",
        DISTANCE_KM=20,
        OUTPUT="out.geojson",
    ),
    *_cases(
        "background",
        "sea",
        10_000,
        "points",
        lambda r, n: {"BACKGROUND_POINTS": n} | _layers(r, 3_000_000),
        OUTPUT=TABLE,
    ),
    *_cases(
        "biassurface surveygaps",
        "globe",
        CELLS,
        "cells",
        lambda r, n: {"INPUT": r.points(SITES)} | _layers(r, n),
        OUTPUT=MAP,
    ),
    *_cases(
        "surveydesign",
        "rough",
        100,
        "sites",
        lambda r, n: {"SITES": n} | _layers(r, CELLS) | _kinds(r),
        OUTPUT=TABLE,
    ),
    # Layers
    *_cases(
        "climatevariables",
        "globe",
        CELLS,
        "cells",
        lambda r, n: {"INPUT": [r.monthly(n)]},
        WATER=True,
        OUTPUT=MAP,
    ),
    *_cases(
        "summariseyears",
        "tiled",
        10,
        "years",
        lambda r, n: {"INPUT": [r.years(max(n, 2), CELLS)]},
        OUTPUT=MAP,
    ),
    *_cases(
        "alignlayers",
        "rough",
        CELLS,
        "cells",
        lambda r, n: {"INPUT": [r.layers(n)], "TEMPLATE": r.classes(n // 3)} | _kinds(r),
        OUTPUT=MAP,
    ),
    *_cases("downloadclimate", "tiled", 0, "once", lambda r, n: cached_download(r), OUTPUT="out"),
    *_cases(
        "downscale",
        "globe",
        CELLS,
        "cells",
        lambda r, n: {
            "BASELINE": [r.monthly(n)],
            "COARSE_BASELINE": [r.monthly(2000)],
            "SCENARIO": [r.monthly(2000, 3)],
        },
        OUTPUT=MAP,
    ),
    *_cases("collinearity", "wide", CELLS, "cells", _layers, OUTPUT=TABLE),
    # Fitting
    *_fits(),
    *_cases("fitensemble", "tiled", 300, "records", _recorded, OUTPUT=MODEL, REPORT=REPORT),
    *_cases("fitensemble", "wide rough", 300, "sites", _surveyed, OUTPUT=MODEL),
    *_cases("fitmaxent", "sea", 300_000, "cells", lambda r, n: _recorded(r, 300, n), OUTPUT=MODEL),
    *_cases(
        "fitcandidates",
        "tiled",
        SITES,
        "sites",
        _surveyed,
        SUBSETS="v1 + v1^2 + v2 + v2^2 + v3",
        OUTPUT=MODEL,
    ),
    *_cases(
        "occupancy",
        "tiled",
        SITES,
        "sites",
        _surveyed,
        VISIT_FIELDS=["visit1", "visit2", "visit3"],
        OUTPUT=MODEL,
    ),
    *_cases("climex stash", "globe", CELLS, "cells", _monthly),
    *_cases(
        "florida matchclimates",
        "globe",
        CELLS,
        "cells",
        lambda r, n: _monthly(r, n) | {"OCCURRENCES": r.records(20)},
    ),
    *_cases(
        "equation",
        "wide",
        CELLS,
        "cells",
        _layers,
        EQUATION="logistic(v1 - v2^2 + v3 * v40)",
        OUTPUT=MODEL,
        MAP=MAP,
    ),
    *_cases(
        "importmaxent",
        "tiled",
        CELLS,
        "cells",
        lambda r, n: {"INPUT": r.lambdas()} | _layers(r, n),
        OUTPUT=MODEL,
        MAP=MAP,
    ),
    # Evaluation
    *_cases(
        "learningcurve", "tiled", SITES, "sites", lambda r, n: _model(r, n, "glm"), OUTPUT=TABLE
    ),
    *_cases(
        "nullmodels",
        "tiled",
        SITES,
        "sites",
        lambda r, n: _model(r, n, "glm"),
        REPLICATES=19,
        OUTPUT=TABLE,
    ),
    *_cases(
        "evaluate",
        "rough",
        5000,
        "sites",
        lambda r, n: _mapped(r, CELLS) | {"OCCURRENCES": r.survey(n)},
        OUTPUT=TABLE,
        REPORT=REPORT,
    ),
    *_cases(
        "evaluatemap",
        "sea",
        5000,
        "sites",
        lambda r, n: {"INPUT": r.suitability(CELLS), "OCCURRENCES": r.survey(n)},
        OUTPUT=TABLE,
    ),
    *_cases(
        "evaluatechange",
        "sea",
        5000,
        "sites",
        lambda r, n: (
            dict.fromkeys(("SURVEY", "RESURVEY"), r.survey(n))
            | dict.fromkeys(("CURRENT", "FUTURE"), r.suitability(CELLS))
        ),
        OUTPUT=TABLE,
    ),
    *_cases("folds", "tiled", SITES, "sites", _model, OUTPUT=TABLE),
    *_cases("explain", "tiled", 200, "sites", _model, RESAMPLES=40, JACKKNIFE=False, OUTPUT=TABLE),
    *_cases(
        "threshold",
        "tiled",
        CELLS,
        "cells",
        lambda r, n: _model(r) | {"INPUT": r.suitability(n)},
        OUTPUT=MAP,
    ),
    *_cases(
        "autocorrelation",
        "globe",
        5000,
        "sites",
        lambda r, n: {"INPUT": r.survey(n)},
        FIELD="mass",
        OUTPUT=TABLE,
    ),
    *_cases("limitingfactor", "sea", CELLS, "cells", _mapped, OUTPUT=MAP),
    *_cases("contributions", "tiled", 50, "records", _at_points, OUTPUT=TABLE),
    *_cases(
        "partition",
        "tiled",
        SITES,
        "sites",
        _surveyed,
        GROUPS="a: v1, v2; b: v3, v4, v5; c: v6, v7, v8",
        OUTPUT=TABLE,
    ),
    *_cases(
        "nicheoverlap",
        "tiled",
        SITES,
        "records",
        lambda region, n: _recorded(region, n) | {"SECOND_OCCURRENCES": region.records(n // 2)},
        OUTPUT=TABLE,
        REPORT=REPORT,
    ),
    *_cases(
        "pathanalysis",
        "tiled",
        SITES,
        "sites",
        _surveyed,
        DIAGRAM="v3 -> v1, v2; v1, v2 -> presence",
        OUTPUT=TABLE,
    ),
    *_cases("confidence", "rough", CELLS, "cells", lambda r, n: _mapped(r, n, "glm"), OUTPUT=MAP),
    *_cases(
        "confidenceatpoints",
        "tiled",
        RECORDS,
        "records",
        lambda r, n: _at_points(r, n, "glm"),
        OUTPUT=TABLE,
    ),
    *_cases("sensitivity", "sea", CELLS, "cells", _mapped, ERRORS="v1 = 0.2, v2 = 0.1", OUTPUT=MAP),
    # Maps
    *_cases(
        "project",
        "tiled wide sea rough",
        CELLS,
        "cells",
        _mapped,
        OUTPUT=MAP,
        NOVELTY="novelty.tif",
    ),
    *_cases("predict", "rough", RECORDS, "records", _at_points, OUTPUT=TABLE),
    *_cases(
        "projectscenarios",
        "globe",
        4,
        "scenarios",
        lambda r, n: _forecast(r, n, 30_000),
        REPORT=REPORT,
    ),
    *_cases("projectscenarios", "rough sea", 30_000, "cells", lambda r, n: _forecast(r, 2, n)),
    *_cases(
        "combinemodels",
        "tiled",
        SITES,
        "sites",
        lambda r, n: {"MODELS": [r.model(n, "glm"), r.model(n, "rf")]},
        OUTPUT=MODEL,
    ),
    *_cases("novelty", "wide", CELLS, "cells", _mapped, OUTPUT=MAP, EXTRAPOLATION="other.tif"),
    *_cases(
        "consensus",
        "rough",
        10,
        "maps",
        lambda r, n: {"INPUT": r.maps(max(n, 2), CELLS)},
        METHOD="median",
        OUTPUT=MAP,
    ),
    *_cases(
        "uncertainty", "tiled", CELLS, "cells", lambda r, n: {"INPUT": r.maps(6, n)}, OUTPUT=MAP
    ),
    *_cases(
        "comparemaps",
        "globe",
        CELLS,
        "cells",
        lambda r, n: {"INPUT": r.maps(4, n)},
        THRESHOLD=0.4,
        OUTPUT=TABLE,
    ),
    *_cases(
        "richness",
        "rough",
        10,
        "species",
        lambda r, n: {"CURRENT": r.maps(max(n, 2), CELLS)},
        THRESHOLD=0.4,
        OUTPUT=MAP,
    ),
    *_cases("agreement", "sea", CELLS, "cells", _change, THRESHOLD=0.4, OUTPUT=MAP),
    *_cases(
        "dispersal",
        "tiled",
        CELLS,
        "cells",
        _change,
        THRESHOLD=0.4,
        YEARS=[2050, 2090],
        KM_PER_DECADE=10,
        OUTPUT=MAP,
    ),
    *_cases(
        "rangechange",
        "globe",
        CELLS,
        "cells",
        lambda r, n: {"CURRENT": r.suitability(n), "FUTURE": r.suitability(n, 1)},
        THRESHOLD=0.4,
        OUTPUT=MAP,
    ),
    *_cases(
        "habitatfilter",
        "rough",
        CELLS,
        "cells",
        lambda r, n: {"INPUT": r.suitability(n), "HABITAT": r.classes(n)},
        HABITAT_CLASSES="1, 2",
        OUTPUT=MAP,
    ),
    # Studies and workflows
    *_cases(
        "createstudy",
        "globe",
        20,
        "species",
        lambda r, n: {"OCCURRENCES": r.records(500 * n, n)} | _layers(r, CELLS),
        OUTPUT="out.toml",
    ),
    *_cases("runstudy", "globe", 1, "species", lambda r, n: {"STUDY": r.study(n)}, OUTPUT="out"),
    *_cases(
        "analysestudy", "globe", 20, "species", lambda r, n: {"INPUT": r.results(n)}, OUTPUT="out"
    ),
    *_cases(
        "recordstomap", "globe", 30_000, "cells", _workflow, suitability=MAP, records_used=TABLE
    ),
    *_cases(
        "nametoforecast",
        "tiled",
        0,
        "once",
        lambda r, n: cached_name(r),
        records=TABLE,
        climate_folder="climate",
        model="model.sdmz",
        output_folder="out",
    ),
    *_cases(
        "surveytest",
        "globe",
        30_000,
        "cells",
        lambda r, n: _workflow(r, n) | {"SURVEY": r.survey(SITES)},
        suitability=MAP,
        scores=TABLE,
    ),
    *_cases(
        "forecast",
        "globe",
        30_000,
        "cells",
        lambda r, n: _workflow(r, n) | {f"FUTURE_{k}": [r.layers(n, k)] for k in (1, 2)},
        suitability_now=MAP,
        suitability_in_future="future.tif",
        range_now="range.tif",
        range_change="change.tif",
        scores=TABLE,
    ),
    *_cases(
        "forecastscenarios",
        "globe",
        30_000,
        "cells",
        lambda r, n: _workflow(r, n) | {"SCENARIOS": r.scenarios(2, n)},
        output_folder="out",
    ),
)
