"""The reference optimum, found apart from the runs."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from optviz.arrays import Floats
from optviz.engine.layout import Stop
from optviz.problems.descent import MAX_NEWTON, Ends, crawl, descend, polish
from optviz.problems.problem import Problem
from optviz.problems.roots import find_roots
from optviz.problems.scatter import MOST_TIES, distinct, nearest_first, scatter
from optviz.problems.shape import (
    MAX_DENSE,
    Shape,
    blocked,
    blur,
    extent,
    is_pole,
    rounded,
    shape_at,
    shape_beyond,
)

_OPERATIONS = 2e8  # a search's rough allowance: a few tenths of a second at most
_COARSE_ROWS = 128
_HOPS = 8


@dataclass(frozen=True, eq=False)
class Optimum:
    points: Floats  # every tie found, the nearest to the start first
    f: float  # with the user's sign
    source: Literal["given", "exact", "numerical"]
    is_estimate: bool = False
    flat: Floats | None = None  # orthonormal directions in which every point is as good
    doubt: str = ""  # why a given optimum looks wrong

    @property
    def x(self) -> Floats:
        return np.asarray(self.points[0])

    def distance(self, points: Floats) -> Floats:
        """From each point to the nearest known minimiser."""
        nearest = np.full(points.shape[:-1], np.inf)
        for minimiser in self.points:
            offsets = points - minimiser
            if self.flat is not None:
                offsets -= offsets @ self.flat.T @ self.flat
            nearest = np.minimum(nearest, np.einsum("...i,...i->...", offsets, offsets))
        return np.sqrt(nearest)


@dataclass(frozen=True)
class NoOptimum:
    reason: str


def find_optimum(problem: Problem) -> Optimum | NoOptimum:
    if problem.given_optimum is not None:
        given = _found(problem, problem.given_optimum[None], "given")
        return replace(given, doubt=_doubt(problem, given.x))
    if problem.is_drift:
        roots = find_roots(problem)
        return _found(problem, roots) if len(roots) else NoOptimum("no root was found")
    if problem.is_quadratic and problem.dimension <= MAX_DENSE:
        return _solve_quadratic(problem)
    with np.errstate(all="ignore"):
        return _choose(problem, _explore(problem))


def including(problem: Problem, optimum: Optimum, x: Floats) -> Optimum:
    """The optimum with one more tie, if x lies in the basin of one that the search did not meet."""
    if optimum.source != "numerical" or not problem.is_smooth or problem.dimension > MAX_NEWTON:
        return optimum
    ends = polish(problem, x[None], iterations=100)
    both = np.vstack([optimum.x, ends.points])
    if ends.stops[0] != Stop.STATIONARY or not _ties(problem, both).all():
        return optimum
    points = np.vstack([optimum.points, ends.points])
    return replace(optimum, points=points[distinct(problem, points, 1e-7, MOST_TIES + 1)])


def _doubt(problem: Problem, x: Floats) -> str:
    """A given optimum may be rounded, but is wrong if much of the way down is still left."""
    value, at_start = problem.value(x), problem.value(problem.start)
    lowest = 0.0
    if not problem.is_drift:
        coarse = problem.coarsened(8 * _COARSE_ROWS)
        lowest = problem.value(descend(coarse, x[None], 100).points[0])
    if value - lowest <= 1e-2 * abs(at_start - value) + 1e-9 * abs(value):
        return ""
    return f"the given optimum is not one: f reaches {problem.sign * lowest:.6g} elsewhere"


def _found(
    problem: Problem, points: Floats, source: Literal["given", "exact", "numerical"] = "numerical"
) -> Optimum:
    value = 0.0 if problem.is_drift else problem.sign * problem.value(points[0]) + 0.0
    return Optimum(points + 0.0, value, source, problem.is_estimated)


def _none(problem: Problem, shape: Shape) -> NoOptimum:
    side, best = ("above", "maximum") if problem.sign < 0 else ("below", "minimum")
    return NoOptimum(
        {
            Shape.UNBOUNDED: f"f is unbounded {side}",
            Shape.LEVELS_OFF: f"f levels off without reaching a {best}",
        }.get(shape, f"no {best} could be established")
    )


def _solve_quadratic(problem: Problem) -> Optimum | NoOptimum:
    hessian = problem.hessian(problem.start) / np.outer(problem.scale, problem.scale)
    if not np.isfinite(hessian).all():
        return _none(problem, Shape.OTHER)
    # A unit diagonal keeps a badly scaled variable from passing for a flat direction.
    units = np.sqrt(np.abs(hessian.diagonal()))
    units[units == 0] = 1
    curvatures, axes = np.linalg.eigh(hessian / np.outer(units, units))
    rounding = 1e-15 * len(units) * np.abs(curvatures).max()
    curved = curvatures > rounding
    slopes = problem.gradients(np.zeros_like(units)) / units @ axes
    tilted = np.abs(slopes[~curved]).max(initial=0) > 1e-12 * np.abs(slopes).max()
    if curvatures[0] < -rounding or tilted:
        return _none(problem, Shape.UNBOUNDED)
    bases = axes[:, curved] / units[:, None]
    x = np.zeros_like(units)
    for _ in range(3):  # the later rounds mend the first one's rounding
        x = x - bases @ (problem.gradients(x) @ bases / curvatures[curved])
    flat = None if curved.all() else np.linalg.qr(axes[:, ~curved] / units[:, None])[0].T
    if flat is not None:
        x = x + (problem.start - x) @ flat.T @ flat
    source: Literal["exact", "numerical"] = "numerical" if problem.is_estimated else "exact"
    return replace(_found(problem, x[None], source), flat=flat)


def _explore(problem: Problem) -> Ends:
    """Descend from the start and from many other points, then hop on from the lowest ends."""
    coarse, dimension = problem.coarsened(_COARSE_ROWS), problem.dimension
    iterations = min(200 + 30 * dimension, 5000) * (1 if problem.is_smooth else 3)
    per_start = (30 + 3 * dimension) * (8 * coarse.cost + 2 * min(dimension, 300) ** 2)
    count = int(np.clip(_OPERATIONS / 4 / per_start, 1, 120))
    rng = np.random.default_rng(0)

    def from_around(centres: Floats, also: Floats) -> Ends:
        points = scatter(problem, centres, 10 * count, rng)
        points = points[np.isfinite(values := coarse.values(points))]
        lowest = points[np.argsort(values[np.isfinite(values)])[: count // 3]]
        starts = np.vstack([also, lowest, points[: count - count // 3]])
        return descend(coarse, starts[np.isfinite(coarse.values(starts))], iterations)

    centres = np.array([problem.start, np.zeros(dimension)])
    ends = from_around(centres, also=centres)
    for _ in range(_HOPS):
        values = coarse.values(ends.points)
        best = ends.points[[values.argmin()]]
        if (ends.stops == Stop.UNBOUNDED).any():
            break
        more = from_around(best, also=best)
        ends = Ends(*map(np.concatenate, zip(ends, more, strict=True)))
        if not coarse.values(more.points).min() < values.min() - blur(coarse, best)[0]:
            break
    return ends


def _choose(problem: Problem, ends: Ends) -> Optimum | NoOptimum:
    """Refine the lowest ends, and keep those that tie and are true minima."""
    if (ends.stops == Stop.UNBOUNDED).any():
        return _none(problem, Shape.UNBOUNDED)
    coarse = problem.coarsened(_COARSE_ROWS)
    tied = _ties(coarse, ends.points)
    ranks = np.where(tied, -np.inf, coarse.values(ends.points))
    points = ends.points[np.lexsort((np.linalg.norm(ends.points - problem.start, axis=1), ranks))]
    most = int(np.clip(_OPERATIONS / (100 * problem.cost + 5 * problem.dimension**3), 2, MOST_TIES))
    points = points[distinct(problem, points, 1e-4, min(most, int(tied.sum()) + 4))]
    points = points[np.isfinite(problem.values(points))]
    if not len(points):
        return _none(problem, Shape.OTHER)
    points, stops = _refine(problem, points)
    if (stops == Stop.UNBOUNDED).any():
        return _none(problem, Shape.UNBOUNDED)
    tied = _ties(problem, points)
    order = np.argsort(np.linalg.norm(points - problem.start, axis=1), kind="stable")
    minima, verdict = [], Shape.OTHER
    for row in order[tied[order]]:
        shape = _judge(problem, points[row], Stop(stops[row]))
        if shape is Shape.MINIMUM:
            minima.append(_tidied(problem, points[row]))
        elif verdict is not Shape.UNBOUNDED and shape in (Shape.UNBOUNDED, Shape.LEVELS_OFF):
            verdict = shape
    if not minima or verdict is Shape.UNBOUNDED:
        return _none(problem, verdict)
    found = nearest_first(problem, np.array(minima))
    return _found(problem, found[distinct(problem, found, 1e-4)])


def _refine(problem: Problem, points: Floats) -> Ends:
    cheap = problem.cost < 10_000
    if problem.is_smooth and problem.dimension <= MAX_NEWTON:
        points, stops = polish(problem, points, 2000 if cheap else 100)
        # Where cancellation blinds a line search, the gradient can still be driven to 0.
        finer = polish(problem, points, 5, pure=True)
        close = np.abs((finer.points - points) / problem.scale).max(1) < 1e-6 * extent(
            problem, points
        )
        better = close & (stops == Stop.STALLED) & (finer.stops == Stop.STATIONARY)
        points[better] = finer.points[better]
    else:
        points, stops = descend(problem, points, 2000 if cheap else 200)
    for row in np.argsort(problem.values(points), kind="stable")[:2]:
        x = _tidied(problem, points[row])
        held = blocked(problem, x)
        if stops[row] not in (Stop.DIVERGED, Stop.UNBOUNDED) and (
            problem.sample_jumps or held.any()
        ):
            free = ~held if not held.all() else held  # a slanting edge blocks every coordinate
            points[row] = crawl(problem, x, free, 0.1 * float(extent(problem, x)))
    return Ends(points, stops)


def _ties(problem: Problem, points: Floats) -> Floats:
    """Which points are as low as the lowest, as far as rounding lets one tell."""
    values, blurs = problem.values(points), blur(problem, points)
    best = np.argmin(values + blurs)
    margin = 10 * blurs[best] + 1e-12 * abs(values[best])
    ties = (values <= values[best] + margin + np.minimum(blurs, 1e3 * margin)) & (
        values >= values[best] - 1e4 * margin
    )
    return np.asarray(ties)


def _judge(problem: Problem, x: Floats, stop: Stop) -> Shape:
    if stop == Stop.DIVERGED or extent(problem, x) > 1e30 * max(problem.size, 1):
        return shape_beyond(problem, problem.start, x)
    if problem.sample_jumps and problem.is_estimated:  # a staircase, which probes cannot judge
        return Shape.MINIMUM
    return Shape.UNBOUNDED if is_pole(problem, x) else shape_at(problem, x, problem.start)


def _tidied(problem: Problem, x: Floats) -> Floats:
    """The nearby round numbers, if f is at least as good and as flat there."""
    both = np.array([rounded(problem, x), x])
    values, steepness = problem.values(both), np.abs(problem.gradients(both)).max(1)
    better = values[0] < values[1] or (values[0] == values[1] and steepness[0] <= steepness[1])
    return np.asarray(both[0 if better else 1])
