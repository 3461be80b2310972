"""Choosing points that keep their distance, through a hash table of cubes."""

import numpy as np

from sdm_engine.base.arrays import Flags, Floats, Integers
from sdm_engine.kernels.compiler import kernel


@kernel
def keep_apart(
    places: Floats,
    groups: Integers,
    start: int,
    stop: int,
    heads: Integers,
    links: Integers,
    kept: Flags,
) -> None:
    """Keep each row from `start` to `stop` unless a kept one of its group is nearer than 1.

    `places` has 3 columns or more, of which the first 3 are hashed. `heads`, whose length is a
    power of 2, starts as -1; with `links` it chains the kept rows of each slot.
    """
    for row in range(start, stop):
        x, y, z = np.floor(places[row, 0]), np.floor(places[row, 1]), np.floor(places[row, 2])
        free, home = True, 0
        for step in range(27):
            # The row's own cube comes first, being the likeliest to hold a neighbour.
            cube = (step + 13) % 27
            key = int(x + cube % 3) * 73856093 + int(y + cube // 3 % 3) * 19349663
            key += int(z + cube // 9) * 83492791 + groups[row] * 2654435761
            slot = (key ^ (key >> 23)) & (len(heads) - 1)
            home = slot if step == 0 else home
            other = heads[slot]
            while free and other >= 0:
                squared = 0.0
                for axis in range(places.shape[1]):
                    squared += (places[row, axis] - places[other, axis]) ** 2
                free = squared >= 1 or groups[other] != groups[row]
                other = links[other]
            if not free:
                break
        if free:
            kept[row], links[row], heads[home] = True, heads[home], row
