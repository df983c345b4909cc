"""Times several solvers side by side."""

import statistics
import time

REPEATS = 9


def nanoseconds_per_step(solvers):
    """Medians over turns, so that a busy moment hits every contestant. Compiling is not counted."""
    times = [[] for _ in solvers]
    for _ in range(REPEATS + 1):
        for (solve, steps), taken in zip(solvers, times, strict=True):
            time.sleep(0.05)  # so that the last contestant's threads have stopped spinning
            began = time.perf_counter()
            solve()
            taken.append((time.perf_counter() - began) / steps * 1e9)
    return [statistics.median(taken[1:]) for taken in times]
