"""The settings that say how to read a table of records."""

from dataclasses import dataclass, replace
from functools import lru_cache

from sdm_engine.base import names
from sdm_engine.base.options import Options, option
from sdm_engine.data.sample import PRESENCE, RESPONSE_TYPES

# Downloaded records say in this column how they are to be cited.
CITATION_COLUMN = "sdm_citation"


@dataclass(frozen=True)
class Fields(Options):
    """How to read a table of records. Whatever is left empty is found by its usual name."""

    response_field: str = option(
        "",
        "Response field",
        "1 or a count for a presence, 0 for an absence. Leave it empty for presence-only records.",
    )
    response_type: str = option(
        PRESENCE,
        "Type of response",
        "presence: any value above 0 is a presence; count: individuals; ordinal: ordered classes, "
        "as whole numbers; continuous: any measurement. Not every algorithm takes the last three.",
        choices=RESPONSE_TYPES,
    )
    species_field: str = option("", "Species field", "The column that names each row's species.")
    species: str = option("", "Species", "Which one to use, if the records hold several.")
    ignored_fields: str = option(
        "",
        "Ignored fields",
        "Columns that are neither the response nor the species, though they look like one. "
        "Separate them with commas.",
        advanced=True,
    )
    x_field: str = option("", "X or longitude field", "Usual names are found.", advanced=True)
    y_field: str = option("", "Y or latitude field", "Usual names are found.", advanced=True)
    crs: str = option(
        "",
        "CRS of the coordinates",
        "For a table or a layer with no CRS. Longitude and latitude are taken as EPSG:4326.",
        advanced=True,
    )
    clean: bool = option(
        True,
        "Clean the records",
        "Leaves out fossils, captive or cultivated organisms, zero coordinates, centroids, "
        "wrong countries, and places that are far vaguer than a cell.",
        advanced=True,
    )
    uncertainty_limit_m: float = option(
        0.0,
        "Uncertainty limit (m)",
        "Cleaning leaves out records that state more. 0 takes 10 km, but at least 1.5 cells and "
        "at most 15.",
        low=0,
        advanced=True,
    )
    left_out_places: str = option(
        "",
        "Places to leave out",
        "The records at these coordinates, as their own table gives them, are not used. Write X "
        "and Y with a space between, and a semicolon between places: -3.5 40.25; 12 47.",
        advanced=True,
    )
    allow_loss: bool = option(
        False,
        "Go on when most records are left out",
        "For layers that are meant to cover only some of the records.",
        advanced=True,
    )

    def ignoring(self, *columns: str) -> "Fields":
        """These settings, for a table in which some more columns have another use."""
        return replace(self, ignored_fields=",".join([self.ignored_fields, *columns]))

    def ignores(self, column: str) -> bool:
        # Compared as lists, because a column's own name may hold a comma.
        return bool(self.ignored_fields) and _as_list(column) in _as_list(self.ignored_fields)


@lru_cache(maxsize=1024)
def _as_list(text: str) -> str:
    return f",{','.join(map(names.plain, names.split_list(text)))},"
