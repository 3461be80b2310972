"""Reporting all the faults of a table of records at once."""

from collections.abc import Iterator
from contextlib import contextmanager

from sdm_engine.base.arrays import Flags
from sdm_engine.base.errors import InputError

_FEW_SHARE = 0.1


class Faults:
    """Gathers the refusals of checks that do not depend on each other."""

    def __init__(self) -> None:
        self._errors: dict[str, InputError] = {}

    @contextmanager
    def noting(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._errors.setdefault(str(error), error)

    def refuse_any(self) -> None:
        if len(self._errors) > 1:
            raise InputError("\n".join(self._errors))
        for error in self._errors.values():
            raise error


def are_slips(bad: Flags) -> bool:
    """Whether bad cells are few enough to cost only their rows. More mean a misread column."""
    return bool(bad.sum() <= _FEW_SHARE * len(bad))
