"""Pairing the variables that are wanted with the names on offer, for every tool."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, product

from sdm_engine.base import names
from sdm_engine.base.errors import InputError, listing
from sdm_engine.base.options import option

# For each variable, the other names that the user says it has.
HandPairs = dict[str, list[str]]
# The places among the offered names of those that mean each variable.
Matches = list[list[int]]

_LONGEST = 120
_PATHWAY = re.compile(r"ssp|rcp")


def pairs_option() -> str:
    return option(
        "",
        "Variables under other names",
        "Each variable and its name in the other layers, such as: bio1 = temp, bio12 = rain",
        advanced=True,
    )


def read_pairs(text: str, variables: Sequence[str]) -> HandPairs:
    pairs: HandPairs = {}
    for item in names.split_list(text):
        name, _, other = (side.strip() for side in item.partition("="))
        if not name or not other:
            raise InputError(f"Cannot read the pair '{item}'; write it like 'bio1 = temp'.")
        remedy = "put one of these before the ="
        index = names.require(name, variables, "the variables to pair", remedy)
        pairs.setdefault(variables[index], []).append(other)
    return pairs


def match(
    wanted: Sequence[str],
    offered: Sequence[str],
    by_hand: HandPairs | None = None,
    second_names: Sequence[str] = (),
    numbered: Sequence[int] = (),
) -> Matches:
    """Match by the surest rule that finds anything. Order never counts.

    `second_names`, such as those of files, stand in for offered names that match nothing. The
    names at the places `numbered` only count a file's bands, so they must match as they are.
    """
    spellings = [offered, second_names] if second_names else [offered]
    matches: Matches = []
    for name in wanted:
        others = (by_hand or {}).get(name, [])
        places = (
            _spelt_like(other, spellings, set()) or _holding(other, offered) for other in others
        )
        matches.append(sorted({place for each in places for place in each}))
    paired = {place for places in matches for place in places}
    matches = [m or _spelt_like(n, [offered], paired) for n, m in zip(wanted, matches, strict=True)]

    def add(found: Matches) -> None:
        taken = {place for places in matches for place in places}
        for index, places in enumerate(found):
            matches[index] = matches[index] or [place for place in places if place not in taken]

    if second_names:
        add([_spelt_like(name, [second_names], set()) for name in wanted])
    for rule, texts in product((_by_bioclim_number, _by_rest, _within_scenario_name), spellings):
        if not all(matches):
            add(rule(wanted, ["" if i in numbered else text for i, text in enumerate(texts)]))
    return matches


def _spelt_like(name: str, spellings: Sequence[Sequence[str]], taken: set[int]) -> list[int]:
    for texts in spellings:
        if places := names.alike(name, ["" if i in taken else t for i, t in enumerate(texts)]):
            return places
    return []


def _holding(name: str, offered: Sequence[str]) -> list[int]:
    return [place for place, other in enumerate(offered) if name_in(other, [name])[0]]


def _where(
    wanted: Sequence[str], offered: Sequence[str], same: Callable[[str, str], object]
) -> Matches:
    return [[i for i, other in enumerate(offered) if same(name, other)] for name in wanted]


def _by_bioclim_number(wanted: Sequence[str], offered: Sequence[str]) -> Matches:
    key = names.bioclim_within
    return _where(wanted, offered, lambda name, other: key(name) and key(name) == key(other))


def _within_scenario_name(wanted: Sequence[str], offered: Sequence[str]) -> Matches:
    """`forest` is in `MIROC6_ssp245_forest`, unless a longer variable's name is there too."""
    held = {other: name_in(other, wanted) for other in offered if _PATHWAY.search(other.lower())}
    return _where(wanted, offered, lambda name, other: held.get(other, ("", ""))[0] == name)


def name_in(text: str, variables: Sequence[str]) -> tuple[str, str]:
    """The longest variable whose words are in the text, and the text without them."""
    for name in sorted(variables, key=len, reverse=True):
        words = r"[ _.-]*".join(map(re.escape, re.findall(r"[^\W_]+", name)))
        if words and (found := re.search(rf"(?<![^\W_]){words}(?![^\W_])", text, re.IGNORECASE)):
            rest = f"{text[: found.start()]}/{text[found.end() :]}"
            if not names.statistics_in(rest):
                return name, rest
    return "", text


@dataclass(frozen=True)
class _Spelling:
    """A name's letters and numbers run together, and the places where its words meet."""

    text: str
    joints: frozenset[int]

    @classmethod
    def of(cls, name: str) -> "_Spelling":
        words = names.tokens(name[:_LONGEST])
        return cls("".join(words), frozenset(accumulate(map(len, words), initial=0)))

    def can_part(self, at: int) -> bool:
        return at in self.joints or not self.text[at].isdigit()

    def words(self, start: int, end: int) -> str:
        return "".join(" " * (i in self.joints) + self.text[i] for i in range(start, end))

    def around(self, start: int, end: int) -> tuple[str, str]:
        return self.words(0, start).strip(), self.words(end, len(self.text)).strip()


def _cores(wanted: Sequence[str]) -> Iterator[tuple[int, _Spelling, int, int]]:
    """Each span that is left of a name without a start and an end that half of the names share."""
    spelt = [_Spelling.of(name) for name in wanted]
    starts = Counter(s.text[:at] for s in spelt for at in range(1, len(s.text)))
    ends = Counter(s.text[at:] for s in spelt for at in range(1, len(s.text)))
    enough = max(2, len(wanted) / 2)
    for index, own in enumerate(spelt):
        cuts = [at for at in range(1, len(own.text)) if own.can_part(at)]
        firsts = [0, *(at for at in cuts if starts[own.text[:at]] >= enough)]
        lasts = [len(own.text), *(at for at in cuts if ends[own.text[at:]] >= enough)]
        for start, end in product(firsts, lasts):
            # A bare number would match by position.
            if sum(map(str.isalpha, own.text[start:end])) >= 2:
                yield index, own, start, end


def distinctive_parts(wanted: Sequence[str]) -> list[str]:
    """What may be left of the variables' names in other layers, the longest first."""
    parts = {own.text[start:end] for _, own, start, end in _cores(wanted)}
    return sorted((part for part in parts if len(part) > 2), key=lambda part: (-len(part), part))


def _by_rest(wanted: Sequence[str], offered: Sequence[str]) -> Matches:
    """Ignore what the names of each set share: `Mheat`, `Mrain` are `Gheat`, `Grain`.

    One exchange of starts and ends must pair at least two names, and more than any other does.
    """
    others = [_Spelling.of(name) for name in offered]
    exchanges: dict[tuple[str, ...], dict[tuple[int, int], tuple[str, bool]]] = defaultdict(dict)
    for index, own, start, end in _cores(wanted):
        core = own.text[start:end]
        for place, other in enumerate(others):
            first = other.text.find(core)
            last = first + len(core)
            if first < 0 or not (other.can_part(first) and other.can_part(last)):
                continue
            whole = {start, end} <= own.joints and {first, last} <= other.joints
            exchange = *own.around(start, end), *other.around(first, last)
            exchanges[exchange][index, place] = re.sub(r"\d", "", core), whole

    def is_sound(exchange: tuple[str, ...]) -> bool:
        pairs = exchanges[exchange]
        letters, whole = zip(*pairs.values(), strict=True)
        meanings = [(names.meaning(wanted[i]), names.meaning(offered[k])) for i, k in pairs]
        return (
            len({index for index, _ in pairs}) > 1
            # Part of one word is no evidence: pet_1 and pet_2 are not aet_1 and aet_2.
            and (all(whole) or (len(set(letters)) > 1 and min(map(len, letters)) > 2))
            and names.meaning(" ".join(exchange[:2])) == names.meaning(" ".join(exchange[2:]))
            and all(ours == theirs or not (ours and theirs) for ours, theirs in meanings)
        )

    sound = [set(exchanges[exchange]) for exchange in exchanges if is_sound(exchange)]
    most = max(map(len, sound), default=0)
    best = {pair for pairs in sound if len(pairs) == most for pair in pairs}
    return [sorted(k for i, k in best if i == index) for index in range(len(wanted))]


def only_matches(
    wanted: Sequence[str], matches: Matches, shown: Sequence[str], where: str
) -> list[int | None]:
    """The one place of each variable, if it has any. `shown` describes each offered name."""
    twice = [
        f"'{name}' occurs more than once in {where} ({listing(shown[i] for i in places)})"
        for name, places in zip(wanted, matches, strict=True)
        if len(places) > 1
    ]
    if twice:
        raise InputError(f"{listing(twice, 4)}; remove or rename all but one.")
    pairs = zip(wanted, matches, strict=True)
    if shared := [name for name, places in pairs if places and matches.count(places) > 1]:
        raise InputError(
            f"The variables {listing(shared)} match the same layer or column in {where}; give "
            "each its own, named as in the model."
        )
    return [places[0] if places else None for places in matches]


def unmatched_error(
    lacking: Sequence[str], offered: Sequence[str], where: str, remedy: str
) -> InputError:
    """Name every variable that is lacking, with the ways to supply it."""
    quoted = listing((f"'{name}'" for name in lacking), 40)
    return InputError(
        f"There is no {quoted} in {where} (found: {listing(dict.fromkeys(offered), 25)}); "
        f"{remedy}, or if it has another name, write '{lacking[0]} = that name' in "
        "'Variables under other names' (name_pairs)."
    )
