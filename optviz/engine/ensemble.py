"""Drives the loop from Python: holds the replicates, and spreads each leg over threads."""

import ctypes
import os
from concurrent.futures import ThreadPoolExecutor
from enum import IntEnum
from functools import cache
from typing import Any

import numpy as np

from optviz.arrays import Floats
from optviz.engine.layout import STATE, Estimator, Lapack, Oracle, Recipe, Stop, Update, Work
from optviz.engine.linear import SCRATCH_PER_ROW, lapack
from optviz.engine.loop import Leg, Log, Replicates, Thread, advance
from optviz.engine.pointers import Vector

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_SHARED_WORK = 4000  # below this many coordinate updates, another thread costs more than it saves
_CACHE_LINE = 16  # numbers; keeps threads' scratch space apart


class Stream(IntEnum):
    """What a seed's independent streams are for."""

    PATHS = 0
    STARTS = 1
    CALIBRATION = 2


def seeds(seed: int, stream: Stream) -> np.random.SeedSequence:
    return np.random.SeedSequence(seed, spawn_key=(stream,))


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool to a process: a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(CORES, thread_name_prefix="optviz-engine")


def memory_size(recipe: Recipe, dimension: int) -> int:
    if recipe.estimator == Estimator.BFGS:
        return dimension * (2 + dimension)
    remembers = recipe.update != Update.PLAIN or recipe.estimator == Estimator.COORDINATE
    return 3 * dimension * remembers


class Ensemble:
    """The replicates of one recipe. Each has its own random stream, picked by its number."""

    def __init__(self, oracle: Oracle, recipe: Recipe, starts: Floats, seed: int = 0) -> None:
        self.oracle, self.recipe, self.starts = oracle, recipe, starts
        self.count = count = len(starts)
        self.states: np.ndarray[Any, Any] = np.zeros(count, STATE)
        streams = seeds(seed, Stream.PATHS).generate_state(4 * count, np.uint64)
        self.states["stream"] = streams.reshape(count, 4)
        self.states["first_decay"] = self.states["second_decay"] = 1
        self.points = np.array(starts, dtype=float, order="C")
        size = memory_size(recipe, oracle.dimension)
        self._replicates = Replicates(
            self.states,
            Vector(starts),
            Vector(self.points.copy()),
            Vector(self.points),
            Vector(np.zeros((count, size))),
            size,
        )
        self._threads: list[Thread] = []

    @property
    def is_running(self) -> bool:
        return bool((self.states["stop"] == Stop.RUNNING).any())

    def advance(self, leg: Leg, log: Log, first: int, last: int) -> None:
        """Take replicates `first` to `last` − 1 through a leg."""
        work = (last - first) * (leg.last - leg.first) * self.oracle.dimension
        if self.recipe.estimator < Estimator.SAMPLED_GRADIENT:
            work *= self.oracle.row_count
        shares = min(CORES, last - first, 1 + work // _SHARED_WORK)
        while len(self._threads) < shares:
            self._threads.append(self._new_thread())
        edges = first + (last - first) * np.arange(shares + 1) // max(shares, 1)

        def take(share: int) -> None:
            bounds, thread = edges[share : share + 2], self._threads[share]
            advance(self.oracle, self.recipe, self._replicates, bounds, leg, log, thread)

        others = [_pool(os.getpid()).submit(take, share) for share in range(1, shares)]
        if shares:
            take(0)
        for other in others:
            other.result()

    def finish(self) -> None:
        """Run a recipe with a line search to its end, keeping only the last points."""
        unused = Vector(np.ones(self.recipe.iterations + 1))
        log = Log(np.array([-1]), unused, unused, 0, 0, 0)
        self.advance(Leg(0, self.recipe.iterations + 1, unused, unused), log, 0, self.count)

    def _new_thread(self) -> Thread:
        dimension = self.oracle.dimension
        newton = self.recipe.estimator == Estimator.NEWTON
        sizes = dict.fromkeys(Work._fields, dimension) | {
            "draw": self.oracle.draw_count,
            "matrix": dimension**2 * newton,
            "lapack": dimension * SCRATCH_PER_ROW * newton,
        }
        ends = np.cumsum([_CACHE_LINE, *sizes.values()])
        work = Work(*map(Vector, np.split(np.zeros(ends[-1] + _CACHE_LINE), ends)[1:-1]))
        bits = np.random.SFC64(0)
        stream = np.ctypeslib.as_array(
            (ctypes.c_uint64 * 4).from_address(bits.ctypes.state_address)
        )
        return Thread(work, lapack() if newton else Lapack(), np.random.Generator(bits), stream)
