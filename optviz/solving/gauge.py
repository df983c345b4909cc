"""The readings that calibration takes: of the kind the method itself reads, and all counted."""

import numpy as np

from optviz.arrays import Floats
from optviz.engine.ensemble import Stream, seeds
from optviz.problems.problem import Problem
from optviz.solving.plan import Plan


class OutOfReadings(Exception):
    """The run's budget allows calibration no more."""


class Gauge:
    """Offsets, directions and slopes are in units of x/scale, and offsets are from the start."""

    def __init__(self, problem: Problem, plan: Plan) -> None:
        self.problem, self.plan = problem, plan
        self.rng = np.random.Generator(np.random.SFC64(seeds(plan.seed, Stream.CALIBRATION)))
        self.spent = 0
        self.width = 0.0  # of the differences that stand in for slopes
        recipe = plan.recipe
        self._limit = min(recipe.evaluations // 2, recipe.evaluations - recipe.cost)
        # What it aims to stay within: a tenth of the run, but enough to learn something.
        self.allowance = min(max(plan.horizon * recipe.cost // 10, 200), recipe.evaluations // 5)

    def _spend(self, readings: int) -> None:
        if self.spent + readings > self._limit:
            raise OutOfReadings
        self.spent += readings

    def values(self, offsets: Floats) -> Floats:
        """Noisy values at (..., group, dimension). A group shares its draws if the run is paired."""
        sharing = offsets.shape[-2] if self.plan.recipe.paired else 1
        return self._read(offsets, sharing, slopes=False).reshape(offsets.shape[:-1])

    def _read(self, offsets: Floats, sharing: int, slopes: bool) -> Floats:
        points = (
            self.problem.start + offsets.reshape(-1, self.problem.dimension) * self.problem.scale
        )
        self._spend(len(points))
        if self.plan.method.is_exact:
            return self.problem.gradients(points) * self.problem.scale
        return self.problem.read(points, self.rng, sharing, slopes)

    def slopes(self, offsets: Floats, directions: Floats | None, repeats: int) -> Floats:
        """(repeats, offsets, directions) estimates of the slope. `None` stands for the axes."""
        if not self.plan.method.reads_values:
            repeated = np.broadcast_to(offsets, (repeats, *offsets.shape))
            gradients = self._read(repeated, len(offsets), slopes=True).reshape(repeated.shape)
            return gradients if directions is None else gradients @ directions.T
        ways = np.eye(self.problem.dimension) if directions is None else directions
        reach = self.width * ways[:, None]
        probes = np.concatenate([offsets + reach, offsets - reach], axis=1)
        values = self.values(np.broadcast_to(probes, (repeats, *probes.shape)))
        differences = values[..., : len(offsets)] - values[..., len(offsets) :]
        return differences.swapaxes(1, 2) / (2 * self.width)
