"""Measures what gains depend on: slope, noise, curvature, and the way to the bottom."""

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from optviz.arrays import Floats
from optviz.engine.layout import Estimator
from optviz.problems.problem import Problem
from optviz.solving.gauge import Gauge, OutOfReadings

_SECANTS = 4  # the directions in which curvature is measured
_MAX_AXES = 300


@dataclass
class Terrain:
    """In units of x/scale. What could not be measured stays 0."""

    length: float  # how far the run may have to go
    steepness: float = 0.0
    noise: float = 0.0  # the root mean square error of one reading of the whole gradient
    descent: float = 0.0  # the distance downhill to where f turns up
    bottom: float = 0.0  # the curvature there
    largest: float = 0.0  # curvatures at the start
    smallest: float = 0.0
    trace: float = 0.0


def has_sharp_bottom(problem: Problem) -> bool:
    """Whether f has kinks that no random variable smooths."""
    return not problem.is_smooth and not len(problem.laws)


def measure(gauge: Gauge) -> Terrain:
    surveyor = _Surveyor(gauge)
    with suppress(OutOfReadings), np.errstate(all="ignore"):
        downhill = surveyor.read_start()
        surveyor.walk_down(downhill)
        if surveyor.basis is None:
            surveyor.read_curvature(downhill)
        else:
            surveyor.read_trace()
    return surveyor.terrain


class _Surveyor:
    """Where a whole gradient costs too many readings, it works in a few random directions."""

    def __init__(self, gauge: Gauge) -> None:
        problem, method = gauge.problem, gauge.plan.method
        self.gauge, self.dimension = gauge, problem.dimension
        self.size = float(np.linalg.norm(problem.start / problem.scale)) or 1.0
        self.terrain = Terrain(self.size)
        left = max(gauge.allowance - gauge.spent, 1)
        count = self.dimension
        along_axes = method.estimator == Estimator.AXIS_DIFFERENCES and count <= _MAX_AXES
        if method.reads_values and not (along_axes and 20 * count <= left):
            count = min(count, _SECANTS if left > 60 else 2)
        self.basis: Floats | None = None
        if count < self.dimension:
            self.basis = np.linalg.qr(gauge.rng.standard_normal((self.dimension, count)))[0].T
        self.count, self.share = count, count / self.dimension
        reading = 2 if method.reads_values else 1
        whole = reading * count if method.reads_values else 1
        secants = min(count, _SECANTS) if self.basis is None else 1
        once = whole * (2 + 2 * secants) + 5 * reading
        self.noisy = not method.is_exact and bool(
            len(problem.laws)
            or (problem.noise if method.reads_values else problem.gradient_noise.any())
        )
        self.repeats = int(np.clip(left // once, 1, 32)) if self.noisy else 1
        self.start_slope = 0.0

    def _outward(self, way: Floats) -> Floats:
        return way if self.basis is None else way @ self.basis

    def _error(self) -> float:
        """The standard error of a mean slope along one direction."""
        return self.terrain.noise / math.sqrt(self.dimension * self.repeats)

    def read_start(self) -> Floats:
        origin, repeats = np.zeros((1, self.dimension)), self.repeats * (1 + self.noisy)
        samples = np.nan_to_num(
            self.gauge.slopes(origin, self.basis, repeats)[:, 0], posinf=0, neginf=0
        )
        mean = samples.mean(0)
        self.start_slope = float(np.hypot.reduce(np.abs(mean)))
        self.terrain.steepness = self.start_slope / math.sqrt(self.share)
        if self.noisy:
            spread = float(np.hypot.reduce(np.abs(samples - mean).ravel()))
            self.terrain.noise = spread / math.sqrt((repeats - 1) * self.share)
        way = -mean if self.start_slope else self.gauge.rng.standard_normal(self.count)
        return np.asarray(way / np.hypot.reduce(np.abs(way)))

    def walk_down(self, downhill: Floats) -> None:
        """Find where the slope clearly turns upward, and how sharply."""
        way, terrain = self._outward(downhill)[None], self.terrain
        unheard = self.noisy and not terrain.noise  # yes-or-no readings can all agree at the start

        def slope(distance: float) -> float:
            samples = self.gauge.slopes(distance * way, way, self.repeats)
            if unheard:
                spread = float(np.nan_to_num(samples.std())) * math.sqrt(self.dimension)
                terrain.noise = max(terrain.noise, spread)
            return float(np.nan_to_num(samples.mean(), nan=np.inf, posinf=np.inf))

        low, low_slope = 0.0, -self.start_slope
        high = 0.3 * self.size * math.sqrt(self.share)
        for _ in range(20):
            if (high_slope := slope(high)) > 2 * self._error():
                break
            low, low_slope, high = high, high_slope, 3 * high
        else:
            return
        for _ in range(12):
            secant = (high_slope - low_slope) / (high - low)
            if secant < np.inf:
                terrain.bottom = secant
            terrain.descent = high / math.sqrt(self.share)
            terrain.length = max(terrain.descent, min(self.size, 10 * terrain.descent))
            middle = (low + high) / 2 if low else high / 4
            kinked = has_sharp_bottom(self.gauge.problem) and low > 0 and secant < np.inf
            if kinked or high_slope - low_slope < 8 * self._error():
                return
            middle_slope = slope(middle)
            expected = low_slope + secant * (middle - low)
            straight = (
                abs(middle_slope - expected) < 0.1 * (high_slope - low_slope) + 2 * self._error()
            )
            if straight and secant < np.inf and (low or middle_slope <= 2 * self._error()):
                return
            if middle_slope > 2 * self._error():
                high, high_slope = middle, middle_slope
            else:
                low, low_slope = middle, middle_slope

    def read_curvature(self, downhill: Floats) -> None:
        """Secants along a Krylov sequence, which finds the steepest curvature in a few steps."""
        terrain = self.terrain
        width = 0.3 * (terrain.descent or self.size)
        if terrain.bottom:  # wide enough to stand above the noise
            width = min(max(width, 4 * self._error() / terrain.bottom), 3 * width)
        ways: list[Floats] = [downhill]
        secants: list[Floats] = []
        for _ in range(3 * _SECANTS):
            offset = width * ways[-1]
            sides = self.gauge.slopes(np.array([offset, -offset]), None, self.repeats).mean(0)
            if not np.isfinite(sides).all():
                width /= 4
                continue
            secants.append((sides[0] - sides[1]) / (2 * width))
            sizes = np.linalg.svd(secants, compute_uv=False)
            terrain.largest = max(terrain.largest, sizes[0])
            seen = self.dimension / len(secants)
            terrain.trace = float(sizes.sum() * seen)
            if len(secants) == self.dimension and sizes[-1] > 2 * self._error() / width:
                terrain.smallest = sizes[-1]
            if self.dimension == 1:  # what counts in the end is the curvature at the bottom
                terrain.smallest = terrain.bottom
            if len(secants) == min(self.count, _SECANTS):
                break
            bent = secants[-1] / (sizes[0] or 1) + 1e-6 * self.gauge.rng.standard_normal(self.count)
            ways.append(np.linalg.qr(np.array([*ways, bent]).T)[0][:, -1])

    def read_trace(self) -> None:
        """Hutchinson's estimate: a second difference along a random ±1 direction has mean tr ∇²f."""
        gauge, terrain = self.gauge, self.terrain
        width = max(gauge.width, 0.3 * (terrain.descent or self.size) / math.sqrt(self.dimension))
        count = int(np.clip(gauge.allowance // 12, 2, 16))
        for _ in range(6):
            ways = gauge.rng.choice([-1.0, 1.0], (count, 1, self.dimension))
            forms = gauge.values(width * ways * np.array([[-1], [0], [1]])) @ [1, -2, 1] / width**2
            if np.isfinite(forms).all():
                terrain.trace = float(np.abs(forms).mean())
                # Their spread is √2 times the norm of the Hessian's off-diagonal part.
                terrain.largest = float(np.ptp(forms)) / 2 + terrain.trace / self.dimension
                if gauge.plan.method.estimator == Estimator.AXIS_DIFFERENCES:
                    terrain.largest = terrain.trace  # all of it may lie along one axis
                return
            width /= 4
