"""Results: of one run, of its replicates, and of a whole experiment."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from optviz.analysis.convexity import Convexity, judge_convexity
from optviz.analysis.sets import Geometry
from optviz.arrays import Floats, Ints, Mask
from optviz.errors import InputError
from optviz.experiment.model import Experiment
from optviz.problems.optimum import Optimum
from optviz.problems.problem import Problem
from optviz.solving.status import Status
from optviz.solving.trace import Trace


@dataclass(frozen=True, eq=False)
class EnsembleResult:
    """A run's replicates. Statistics are of the last points of those that did not fail."""

    first: Trace
    checkpoint_t: Ints
    checkpoint_x: Floats  # (replicates − 1, checkpoints, dimension); valid up to each one's end
    checkpoint_notes: Floats
    x: Floats  # (replicates, dimension): the last points
    states: Any
    failures: Mask

    @property
    def replicates(self) -> int:
        return len(self.x)

    @property
    def failed(self) -> int:
        return int(self.failures.sum())

    @cached_property
    def _survivors(self) -> Floats:
        return np.asarray(self.x[~self.failures])

    @property
    def mean(self) -> Floats | None:
        return self._survivors.mean(0) if len(self._survivors) else None

    @property
    def cov(self) -> Floats | None:
        return np.atleast_2d(np.cov(self._survivors.T)) if len(self._survivors) > 1 else None

    @property
    def mse(self) -> float | None:
        optimum = self.first.optimum
        if optimum is None or not len(self._survivors):
            return None
        return float(np.mean(optimum.distance(self._survivors) ** 2))

    def at(self, checkpoint: int, most: int | None = None) -> Floats:
        """Where the replicates are at a checkpoint. One that has ended stays where it did."""
        t, others = self.checkpoint_t[checkpoint], slice(1, most)
        ended = (self.states["t"][others] < t)[:, None]
        points = np.where(ended, self.x[others], self.checkpoint_x[: len(ended), checkpoint])
        return np.vstack([self.first.x[self.first.row_at(t)], points])

    def traces(self) -> Iterator[Trace]:
        """Each replicate's trace: the first in full, the others at checkpoints and their end."""
        yield self.first
        for r, state in enumerate(self.states[1:]):
            rows = self.checkpoint_t < state["t"]
            readings = state["nfev"] + state["njev"] + state["nhev"]
            yield Trace(
                self.first.problem,
                self.first.optimum,
                np.append(self.checkpoint_t[rows], state["t"]),
                np.append(self.checkpoint_notes[r, rows, 0], readings),
                np.append(
                    self.checkpoint_notes[r, rows, 1], state["step"] if state["t"] else np.nan
                ),
                np.vstack([self.checkpoint_x[r, rows], self.x[r + 1]]),
            )


@dataclass(frozen=True, eq=False)
class RunResult:
    """One run, under SciPy's names. All but `ensemble` is of replicate 0."""

    index: int  # among the experiment's runs
    label: str
    method: str
    status: Status
    message: str
    nit: int
    nfev: int
    njev: int
    nhev: int
    trace: Trace
    ensemble: EnsembleResult | None
    chosen: dict[str, str]  # what `auto` chose
    horizon: int  # the most updates that its budget allows
    thinned: int  # the trace holds every iterate whose number is a multiple of this

    @property
    def x(self) -> Floats:
        return np.asarray(self.trace.x[-1])

    @property
    def fun(self) -> float:
        return self.trace.problem.sign * self.trace.problem.value(self.x) + 0.0


@dataclass(frozen=True, eq=False)
class Solution:
    """An experiment's results, so far or in the end. It never changes."""

    experiment: Experiment
    problem: Problem
    optimum: Optimum | None
    why_no_optimum: str
    runs: tuple[RunResult, ...]
    refused: dict[int, InputError]  # by the run's index
    progress: float  # 1 once everything has ended
    is_searching: bool  # for the optimum
    geometry: Geometry  # the sets

    @property
    def convexity(self) -> Convexity:
        return judge_convexity(self.problem)

    @property
    def variables(self) -> tuple[str, ...]:
        return self.problem.variables
