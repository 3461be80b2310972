"""From a typed name to the taxon that GBIF files its records under."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from sdm_engine.base.errors import InputError, known, listing
from sdm_engine.data.tables import as_seen
from sdm_engine.sources.gbif.service import Gbif

_SPECIES_RANKS = ("SPECIES", "SUBSPECIES", "VARIETY", "SUBVARIETY", "FORM", "INFRASPECIFIC_NAME")
_MATCHES = ("EXACT", "VARIANT", "FUZZY", "CANONICAL")
_LONGEST_NAME = 200


class Taxon(NamedTuple):
    key: str
    name: str
    rank: str

    def __str__(self) -> str:
        return f"the {self.rank.lower().replace('_', ' ')} {self.name}"


@dataclass(frozen=True)
class Match:
    """`found` is the name that the text matched, and `accepted` the one that it stands for."""

    typed: str
    kind: str
    found: Taxon | None
    accepted: Taxon | None
    parents: dict[str, Taxon]
    alternatives: list[str]

    @property
    def is_respelt(self) -> bool:
        # The typed name may have an author, or a rank such as "subsp.".
        return not set(known(self.found).name.casefold().split()) <= set(
            self.typed.casefold().split()
        )

    @property
    def is_as_typed(self) -> bool:
        return self.found == self.accepted and not self.is_respelt

    @property
    def sentence(self) -> str:
        above = [self.parents[rank].name for rank in ("FAMILY", "KINGDOM") if rank in self.parents]
        text = f"{self.accepted} ({', '.join(above)})" if above else str(self.accepted)
        if self.found != self.accepted:
            text = f"{known(self.found).name}, a synonym of {text}"
        if self.is_respelt:
            return f"GBIF has no '{self.typed}'; the closest spelling is {text}."
        return f"'{self.typed}' matched {text}."


def match_species(gbif: Gbif, typed: str) -> tuple[Taxon, Match]:
    """The species or subspecies that a name stands for. Any wider taxon is refused."""
    match = _match(gbif, typed)
    taxon = match.accepted
    if taxon is None or match.kind not in _MATCHES or taxon.rank not in _SPECIES_RANKS:
        raise _refusal(match, "species", "give the scientific name, such as Lynx pardinus")
    return taxon, match


def match_group(gbif: Gbif, typed: str) -> Taxon:
    match = _match(gbif, typed)
    # GBIF reports some names of classes as a match at a higher rank, though they are exact.
    if match.accepted is None or match.is_respelt or len(match.typed.split()) > 1:
        raise _refusal(match, "group", "give one scientific name, such as Odonata")
    return match.accepted


def _refusal(match: Match, wanted: str, remedy: str) -> InputError:
    only = f", only {match.accepted}" if match.accepted else ""
    similar = f" Similar names: {listing(match.alternatives, 6)}." if match.alternatives else ""
    return InputError(
        f"GBIF finds no single {wanted} for '{match.typed}'{only}; check the spelling, and "
        f"{remedy}.{similar}"
    )


def _match(gbif: Gbif, typed: str) -> Match:
    typed = as_seen(typed.replace("_", " "))
    if not 0 < len(typed) <= _LONGEST_NAME:
        raise InputError("Give one scientific name, such as Lynx pardinus.")

    def read(answer: Any) -> Match:
        found, diagnostics = _taxon(answer.get("usage")), answer["diagnostics"]
        parents = filter(None, map(_taxon, answer.get("classification", [])))
        others = [str(item["usage"]["name"]) for item in diagnostics.get("alternatives", [])]
        return Match(
            typed=typed,
            kind=diagnostics["matchType"],
            found=found,
            accepted=_taxon(answer.get("acceptedUsage")) or found,
            parents={taxon.rank: taxon for taxon in parents},
            alternatives=list(dict.fromkeys(others)),
        )

    name = typed[0].upper() + typed[1:]
    return gbif.ask("/v2/species/match", {"scientificName": name, "verbose": "true"}, read)


def _taxon(usage: Any) -> Taxon | None:
    if not usage:
        return None
    name = usage.get("canonicalName") or usage["name"]
    return Taxon(str(usage["key"]), str(name), str(usage["rank"]))
