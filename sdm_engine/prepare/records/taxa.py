"""Which spellings name one species. Names are compared as text; no synonym is resolved."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.arrays import Flags, Integers
from sdm_engine.base.errors import listing
from sdm_engine.base.progress import Progress
from sdm_engine.data.tables import Table

_RANKS = {"subsp", "ssp", "var", "subvar", "f", "fo", "forma", "subspecies", "variety"}
_PARTICLES = {"de", "del", "da", "du", "van", "von", "der", "den", "la", "le", "ex", "et", "in"}
# Doubtful names, hybrids and groups are taxa of their own.
_QUALIFIED = re.compile(
    r"[×?/]|\bs\. ?l\.|\s(x|(?i:spp?|cf|aff|nr|agg|complex|group|hybrid|sensu|auct|non))\b|\sX\s"
)
_BINOMIAL = re.compile(
    r"([^\W\d]{2,}|[A-Z]\.) (?:\([A-Z][a-z]+\) )?([^\W\d][^\W\d-]*-?[^\W\d]+)( .*)?"
)
_YEAR = re.compile(r"\b(1[789]|20)\d\d\b")


class _Name(NamedTuple):
    """A parsed name. It is `formal` if it looks scientific, and not like a common name."""

    whole: str
    binomial: str = ""
    below: str = ""
    formal: bool = False


def _parse_name(text: str) -> _Name:
    text = " ".join(text.replace("_", " ").split())
    whole = names.plain(text.replace("×", " x ").replace("?", " cf "))
    match = _BINOMIAL.fullmatch(text)
    if not match or _QUALIFIED.search(text):
        return _Name(whole)
    tail = match[3] or ""
    words, below = tail.split(), []
    if re.search(r"\d", _YEAR.sub("", tail)) or (len(words) == 1 and len(words[0]) == 1):
        return _Name(whole)
    for before, word in zip(["", *words], words, strict=False):
        follows_rank = not before or before.rstrip(".") in _RANKS
        is_epithet = word.replace("-", "").isalpha() and word.islower()
        if follows_rank and is_epithet and word not in _PARTICLES | _RANKS:
            below.append(word)
    formal = not tail or bool(re.search(r"[.,&]|\d{4}", tail))
    return _Name(whole, f"{match[1]} {match[2]}", names.plain(" ".join(below)), formal)


@dataclass(frozen=True, eq=False)
class Taxa:
    """A column's species: `codes` gives each row's spelling, `groups` each spelling's species.

    A row with no name has the species "".
    """

    codes: Integers
    spellings: Sequence[str]
    groups: Integers
    species: Sequence[str]

    @classmethod
    def of(cls, table: Table, column: int) -> "Taxa":
        codes, spellings = table.distinct(column)
        # GBIF leaves `species` empty for a record that is named only to its genus.
        for other in names.positions_named(("scientificname",), table.columns)[:1]:
            if other != column and "" in spellings:
                blank = np.array([not text for text in spellings])[codes]
                more, texts = table.only([other]).take(blank).distinct(0)
                codes[blank], spellings = more + len(spellings), spellings + texts
        counts = np.bincount(codes, minlength=len(spellings))
        parsed = [_parse_name(text) for text in spellings]
        formal = {names.plain(name.binomial) for name in parsed if name.formal}
        places: dict[str, int] = {}
        species: list[str] = []
        groups = np.zeros(len(spellings), np.int64)
        for index in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]:
            name, label = parsed[index], " ".join(spellings[index].split())
            key = names.plain(name.binomial)
            if key not in formal:
                key = name.whole
            elif name.whole != key:
                label = name.binomial.capitalize()
            if key not in places:
                places[key] = len(species)
                species.append(label)
            groups[index] = places[key]
        return cls(codes, spellings, groups, species)

    @property
    def of_rows(self) -> Integers:
        return self.groups[self.codes]

    @property
    def named(self) -> list[str]:
        return sorted(filter(None, self.species))

    def rows_of(self, wanted: str) -> tuple[Flags, str]:
        """The rows of a species with its subspecies, or of one subspecies; and its name."""
        name, keys = _parse_name(wanted), [_parse_name(text).whole for text in self.species]
        for key in filter(None, (name.whole, names.plain(name.binomial))):
            if key in keys:
                chosen, label = self.groups == keys.index(key), self.species[keys.index(key)]
                if name.below and key != name.whole:
                    chosen &= [_parse_name(text).below == name.below for text in self.spellings]
                    label = " ".join(wanted.split())
                return chosen[self.codes], label
        return np.zeros(len(self.codes), bool), wanted

    def report(self, progress: Progress, rows: Flags | None = None) -> None:
        """Say which names were joined, unless they differ only in case, spaces or punctuation."""
        counts = np.bincount(self.codes if rows is None else self.codes[rows])
        joined: dict[int, dict[str, str]] = defaultdict(dict)
        for index in np.flatnonzero(counts).tolist():
            text = self.spellings[index]
            joined[self.groups[index]].setdefault(_parse_name(text).whole, f"'{text}'")
        notes = [
            f"{self.species[group]} stands for {listing(texts.values())}"
            for group, texts in joined.items()
            if len(texts) > 1
        ]
        for note in notes[:20]:
            progress.warn(f"{note}; to use one subspecies alone, give it as the species.")
        if len(notes) > 20:
            progress.warn(f"Names were joined likewise for {len(notes) - 20:,} more species.")
