"""The settings that say how to read a table of records."""

from dataclasses import dataclass

from sdm_engine.base.options import Options, option
from sdm_engine.data.sample import PRESENCE, RESPONSE_TYPES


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
    x_field: str = option("", "X or longitude field", "Usual names are found.", advanced=True)
    y_field: str = option("", "Y or latitude field", "Usual names are found.", advanced=True)
    crs: str = option(
        "",
        "CRS of the coordinates",
        "For a table or a layer with no CRS. Longitude and latitude are taken as EPSG:4326.",
        advanced=True,
    )
