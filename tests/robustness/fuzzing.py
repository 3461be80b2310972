"""Seeded mutation. A run is short; for a long one, set SDM_FUZZ_SECONDS and SDM_FUZZ_SEED.

Kernels check no bounds, so give long runs NUMBA_BOUNDSCHECK=1 and a NUMBA_CACHE_DIR of their own.
"""

import os
import random
import re
import time
import traceback

import sdm_engine as sdm

SECONDS = float(os.environ.get("SDM_FUZZ_SECONDS", 0))
PIECES = (
    *"()[]{},;:.-+*/^=<>'\"`\\_ \t\n\r\0#%$|?°²½−×İßﬁ٣\u200b\ufeff\U0001f332",
    *("0", "-1", "1e308", "1e-320", "1e37", "nan", "inf", "9" * 30, "9" * 5000, "a" * 300, ".."),
)


def fuzz(attempt, rounds):
    """Call `attempt(rng)` many times. It may return, or raise one of our own errors."""
    first, end = int(os.environ.get("SDM_FUZZ_SEED", 0)) * 10**7, time.monotonic() + SECONDS
    faults, refused, done = {}, 0, 0
    while done < rounds or time.monotonic() < end:
        try:
            attempt(random.Random(first + done))
        except sdm.SdmError:
            refused += 1
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            ours = [frame for frame in frames if "sdm_engine" in frame.filename] or frames
            place = f"{os.path.basename(ours[-1].filename)}:{ours[-1].lineno}"
            notes = getattr(error, "__notes__", "")
            faults.setdefault(place, f"{place}, seed {first + done}: {error!r:.150} {notes!s:.200}")
        done += 1
    assert not faults, "\n".join(["", *faults.values()])
    assert 0 < refused < done, f"{refused} of {done} were refused, so one outcome went untried"


def mutated(text, rng, words=()):
    """The text with a few of its words or marks replaced, dropped, repeated or added to."""
    parts = re.findall(r"\w+|.", text, re.DOTALL)
    for _ in range(rng.choice((1, 1, 1, 2, 4))):
        at, new = rng.randrange(len(parts)), rng.choice(rng.choice((PIECES, words or parts, parts)))
        parts[at] = rng.choice((new, new, "", parts[at] + new, parts[at] * rng.choice((2, 60))))
    return "".join(parts)
