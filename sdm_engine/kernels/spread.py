"""The shortest ways across a grid, around barriers."""

import heapq

import numpy as np

from sdm_engine.base.arrays import Flags, Singles
from sdm_engine.kernels.compiler import kernel

# With a knight's moves as well, a path is at most 2.8% longer than the straight line.
_STEPS = np.array([(y, x) for y in range(-2, 3) for x in range(-2, 3) if np.gcd(y, x) == 1])


@kernel
def spread(left: Singles, open_cells: Flags, places: Singles, wraps: bool) -> None:
    """Carry the distance that is `left` to travel outwards, by Dijkstra's algorithm, in place.

    `left` (height, width) is negative where nothing has arrived. `places` (height, width, 3) are
    positions between which steps are straight lines. `wraps` joins the first column to the last.
    """
    height, width = left.shape
    queue = [(np.float32(0), 0)][:0]
    for cell in range(height * width):
        if left[cell // width, cell % width] > 0:
            queue.append((-left[cell // width, cell % width], cell))
    heapq.heapify(queue)
    while queue:
        negated, cell = heapq.heappop(queue)
        row, column = cell // width, cell % width
        if -negated < left[row, column]:
            continue
        for step in range(len(_STEPS)):
            down, across = _STEPS[step, 0], _STEPS[step, 1]
            y, x = row + down, column + across
            if not 0 <= y < height or not (wraps or 0 <= x < width):
                continue
            x %= width
            if not open_cells[y, x] or left[y, x] >= -negated:
                continue
            if down and across:
                # The two cells that the step passes between or through.
                half_down, half_across = int(down / 2), int(across / 2)
                if abs(down) == abs(across):
                    if not (open_cells[row, x] or open_cells[y, column]):
                        continue
                elif not (
                    open_cells[row + half_down, (column + half_across) % width]
                    and open_cells[y - half_down, (x - half_across) % width]
                ):
                    continue
            squares = 0.0
            for axis in range(3):
                squares += (places[y, x, axis] - places[row, column, axis]) ** 2
            remaining = np.float32(-negated - np.sqrt(squares))
            if remaining >= 0 and remaining > left[y, x]:
                left[y, x] = remaining
                heapq.heappush(queue, (-remaining, y * width + x))
