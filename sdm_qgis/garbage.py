"""Running the garbage collector less often, since each pass searches all of QGIS's objects."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

# New objects between collections; Python's own number is 700 or 2,000.
_RARELY = 200_000


@contextmanager
def rare_collections() -> Iterator[None]:
    """Raise the garbage collector's threshold for the length of a block.

    Of overlapping uses, only the first sets the threshold and puts it back.
    """
    before = gc.get_threshold()
    if not 0 < before[0] < _RARELY:
        yield
        return
    gc.set_threshold(_RARELY)
    try:
        yield
    finally:
        gc.set_threshold(*before)
