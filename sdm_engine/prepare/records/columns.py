"""Which columns could hold a response or a species, judged by what they hold."""

import re

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.arrays import Flags, Floats
from sdm_engine.base.errors import InputError
from sdm_engine.data.delimited import is_download
from sdm_engine.data.tables import Table, Usual
from sdm_engine.prepare.records.dates import YEARS
from sdm_engine.prepare.records.faults import are_slips
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.locating import COORDINATE_NAMES

_SPECIES = (
    ("species",),
    ("scientificname", "speciesname", "taxon", "taxonname", "sp", "spp", "spid"),
    ("espece", "especie", "specie"),
)
_SPECIES_LABEL = re.compile(
    r"(species|taxon|spp?)(id|code|key|name)|(sci|scientific|latin|common|vernacular)name|binomial"
)
PRESENT = ("present", "presence", "detected")
ABSENT = ("absent", "absence", "not detected", "background")
_YES = (*PRESENT, "x", "p", "yes", "y", "true", "t")
_NO = (*ABSENT, "a", "no", "n", "false", "f")
# A column with such a word in its name tells where, when, how or by whom a record was made.
_CIRCUMSTANCES = re.compile(
    r"coord\w*|geo\w+|uncertain\w*|accuracy|precision|elev\w*|alt(itude)?|depth|distance|"
    r"year|month|day|hours?|minutes?|time|date|season|period|duration|effort|"
    r"site|plot|station|transect|locality|location|place|country|state|province|county|region|"
    r"habitat|observers?|collector|recorder|by|user|source|dataset|institution|basis|method|"
    r"protocol|survey|visit|identification|verified|approved|reviewed|quality|issues?|media|"
    r"captive|sex|age|stage|notes?|remarks|comments?|licen[cs]e|fold|draw|reason|verbatim"
)
_IDS = {"id", "fid", "objectid", "key", "code", "index"}
_FLAG_NAME = re.compile(r"(is|has|in) .*|.*(ed|flag|valid|ok)")
_LATIN_NAME = re.compile(
    r"[A-Z]([a-z]+|\.)[ _.][a-z-]{2,}([aeiox]|[aeiouy]s|[an]s|ps|um|on|[aeo]r)\b.*"
)
_RESPONSE_NAME = re.compile(r"(?i:pb|y|resp\b.*|response)|[A-Z][a-z]+([ ._][a-z]|[A-Z])[a-z]{2,}")
_SCREENED_ROWS = 200
# Of the rows: the zeros of a count that could be a survey's, and of a column that plainly is one.
_SOME_ZEROS, _MANY_ZEROS = 0.1, 1 / 3
_ROWS_FOR_A_LABEL = 5
_LEAST_VARIABLES = 6


def usual_column(table: Table, fields: Fields, named: str, groups: Usual, role: str) -> int | None:
    """The column that was named, or else the one with a usual name that is not ignored."""
    ignored = {names.plain(name) for name in table.columns if fields.ignores(name)}
    return table.find(named, tuple(tuple(set(group) - ignored) for group in groups), role)


def named_species(table: Table, fields: Fields) -> int | None:
    """The column whose name says that it holds the species. Names go before codes."""
    column = usual_column(table, fields, fields.species_field, _SPECIES, "species")
    if column is not None:
        return column
    labels = [
        index
        for index, name in enumerate(table.columns)
        if _SPECIES_LABEL.fullmatch(names.plain(name)) and not fields.ignores(name)
    ]
    return min(labels, key=lambda i: "name" not in names.plain(table.columns[i]), default=None)


def presence_of(table: Table, column: int) -> tuple[Floats, Flags]:
    """1, 0 or NaN for each row, and the rows that are neither empty nor understood."""
    return _read(table, column)[:2]


def _read(table: Table, column: int) -> tuple[Floats, Flags, Floats]:
    """The rows' presence, those not understood, and their numbers. Each value is read once."""
    import pandas as pd

    codes = pd.factorize(table.frame.iloc[:, column], use_na_sentinel=False)[0]
    values = table.only([column]).take(np.unique(codes, return_index=True)[1])
    numbers, unread = values.parsed(0)
    response = np.where(numbers >= 0, numbers > 0, np.nan)
    if unread.any():
        words = values.texts(0).str.casefold()
        response[words.isin(_YES).to_numpy(bool)] = 1
        response[words.isin(_NO).to_numpy(bool)] = 0
    unread = (unread | (numbers < 0)) & np.isnan(response)
    return response[codes], unread[codes], numbers[codes]


def possible_responses(table: Table, fields: Fields) -> list[int]:
    """The columns of no usual name that may tell presences from other rows."""
    strict = is_download(table.columns) or table.shapes is not None
    screened, columns = _screened(table), []
    for column in _unexplained(table, fields):
        words = _words(table.columns[column])
        if words[-1] in _IDS or (strict and _FLAG_NAME.fullmatch(" ".join(words))):
            continue
        try:
            if _may_divide(screened, column) and _divides(table, column, strict):
                columns.append(column)
        except InputError:  # its commas may mark decimals or thousands
            continue
    return columns


def _may_divide(screened: Table, column: int) -> bool:
    """A quick test: most of what is filled in is a number or a word for yes or no."""
    codes, texts = screened.distinct(column)
    other = [bool(re.search(r"[^\W\d_]", t)) and t.casefold() not in _YES + _NO for t in texts]
    return bool(
        2 * np.array(other, bool)[codes].sum()
        <= np.array(list(map(bool, texts)), bool)[codes].sum()
    )


def _divides(table: Table, column: int, strict: bool) -> bool:
    """Whether a column divides the rows as a response does. `strict` takes only 0 and 1."""
    response, unread, numbers = _read(table, column)
    found, zeros, empty = response == 1, response == 0, np.isnan(response) & ~unread
    # In two rows, 0 and 1 only number them.
    if len(table) < 3 or not found.any() or not are_slips(unread):
        return False
    if ((numbers > 0) & (numbers != 1)).any():
        return not strict and zeros.sum() >= max(2, _SOME_ZEROS * len(table))
    if strict:
        return bool((numbers == 0).any())
    return bool(zeros.any() or empty.mean() >= _MANY_ZEROS)


def plain_response(table: Table, fields: Fields, possible: list[int]) -> int | None:
    """The one of the `possible` columns that can only be the response, if there is one.

    It says present and absent, or it is biomod2's: ones among zeros or gaps, beside coordinates.
    """
    said = [column for column in possible if _labels(table, column) <= {*PRESENT, *ABSENT}]
    if len(said) == 1:
        return said[0]
    if len(possible) != 1 or named_species(table, fields) is not None:
        return None
    column = possible[0]
    numbers, unread = table.parsed(column)
    is_binary = are_slips(unread) and set(np.unique(numbers[~np.isnan(numbers)])) in ({0, 1}, {1})
    # A short code could as well be `juvenile`, so only a name that says more goes unasked.
    name = table.columns[column]
    is_named = _RESPONSE_NAME.fullmatch(name) or names.plain(name) == names.plain(fields.species)
    is_alone = _without_row_names(table, _unexplained(table, fields)) == [column]
    plain = is_binary and is_alone and is_named and (numbers != 1).mean() >= _MANY_ZEROS
    return column if plain else None


def possible_species(table: Table, fields: Fields, responses: list[int]) -> list[int]:
    """The columns of no usual name that may hold several species.

    They hold Latin names, or are a table's only unexplained column and repeat a few labels.
    """
    others = [column for column in _unexplained(table, fields) if column not in responses]
    screened, latin = _screened(table), []
    for column in others:
        texts = list(filter(None, screened.distinct(column)[1]))
        if 2 * sum(bool(_LATIN_NAME.fullmatch(text)) for text in texts) > len(texts):
            latin += [column] * (len(_labels(table, column)) > 1)
    others = _without_row_names(table, others)
    if latin or len(others) != 1 or is_download(table.columns):
        return latin
    labels = _labels(table, others[0])
    is_coded = _words(table.columns[others[0]])[-1] in _IDS
    is_text = all(re.search(r"[^\W\d_e]", label) for label in labels)
    repeats = 1 < len(labels) <= len(table) / _ROWS_FOR_A_LABEL
    return others if repeats and (is_coded or is_text) and not labels <= {*_YES, *_NO} else []


def holds_variables(table: Table, fields: Fields) -> bool:
    """Whether a table has so many unexplained columns that they must be predictors."""
    return len(_unexplained(table, fields)) >= _LEAST_VARIABLES and not is_download(table.columns)


def _unexplained(table: Table, fields: Fields) -> list[int]:
    """The columns for which neither their names nor the settings give another use."""
    given = map(names.plain, (fields.x_field, fields.y_field, fields.response_field))
    known, species = {*COORDINATE_NAMES, *YEARS[1], *given}, named_species(table, fields)
    return [
        index
        for index, name in enumerate(table.columns)
        if index != species and names.plain(name) not in known and not fields.ignores(name)
        if not any(map(_CIRCUMSTANCES.fullmatch, _words(name)))
        if not (names.bioclim_key(name) or names.monthly_key(name))
    ]


def _without_row_names(table: Table, columns: list[int]) -> list[int]:
    """Leave out the columns that only number the rows, or are the same in all of them."""
    counts = {column: table.frame.iloc[:, column].nunique(dropna=False) for column in columns}
    return [column for column, count in counts.items() if 1 < count < max(len(table), 3)]


def _screened(table: Table) -> Table:
    """Rows spread through the table, which rule out most columns cheaply."""
    return table.take(np.arange(0, len(table), len(table) // _SCREENED_ROWS + 1))


def _labels(table: Table, column: int) -> set[str]:
    return {text.casefold() for text in table.distinct(column)[1] if text}


def _words(name: str) -> list[str]:
    """The words of a name such as `coordinateUncertainty` or `HAS MEDIA`, in lower case."""
    return re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).casefold()) or [""]
