"""Finds the roots of a mean drift, which may be a staircase when it is estimated."""

import numpy as np

from optviz.arrays import Floats
from optviz.problems.problem import Problem
from optviz.problems.scatter import distinct, nearest_first, scatter
from optviz.problems.shape import MAX_DENSE, extent

_LENGTHS = np.array([4, 1, 0.5, 0.2, 0.03, 1e-3])
_COARSE_ROWS = 256
_OPERATIONS = 3e8


@np.errstate(all="ignore")
def find_roots(problem: Problem) -> Floats:
    """(count, dimension), the nearest to the start first."""
    if problem.dimension > MAX_DENSE:
        return np.empty((0, problem.dimension))
    coarse = problem.coarsened(_COARSE_ROWS)
    per_start = 30 * (coarse.cost * (2 * problem.dimension + 6) + 10 * problem.dimension**3)
    count = int(np.clip(_OPERATIONS / per_start, 0, 60))
    others = scatter(problem, problem.start[None], count, np.random.default_rng(0))
    points = _newton(coarse, np.vstack([problem.start, others]))
    stepped = problem.is_estimated and problem.is_piecewise
    if coarse is not problem:
        points = nearest_first(
            problem, points[_are_roots(coarse, points, 0.2 if stepped else 1e-7)]
        )
        points = _newton(problem, points[distinct(problem, points, 0.05, most=8)])
    closeness = 3e-3 if stepped else 1e-7
    points = nearest_first(problem, points[_are_roots(problem, points, closeness)])
    return points[distinct(problem, points, 10 * closeness)]


def _around(problem: Problem, points: Floats, widths: Floats) -> tuple[Floats, Floats]:
    """The drift one width to each side along each axis, as (points, axis, component)."""
    offsets = widths[:, None, None] * np.diag(problem.scale)
    centres = points[:, None]
    return problem.gradients(centres + offsets), problem.gradients(centres - offsets)


def _newton(problem: Problem, points: Floats) -> Floats:
    """Damped Newton on differences as wide as the last move, which see across the stairs."""
    points = points[np.isfinite(problem.values(points))]
    residuals, widths = problem.values(points), 0.05 * extent(problem, points)
    failures = np.zeros(len(points))
    for _ in range(80):
        rows = np.flatnonzero((failures < 6) & (residuals > 0))
        if not len(rows):
            break
        x, size = points[rows], extent(problem, points[rows])
        above, below = _around(problem, x, widths[rows])
        jacobians = np.nan_to_num(
            (above - below) / (2 * widths[rows, None, None]), posinf=0, neginf=0
        )
        steps = -np.einsum("pc,pca->pa", problem.gradients(x), np.linalg.pinv(jacobians))
        trials = x[:, None] + _LENGTHS[:, None] * (steps * problem.scale)[:, None]
        values = np.nan_to_num(problem.values(trials), nan=np.inf, posinf=np.inf)
        best = values.argmin(1)
        better = values.min(1) < residuals[rows]
        points[rows[better]] = trials[better, best[better]]
        residuals[rows[better]] = values.min(1)[better]
        # After a failure, try a wider and a narrower difference by turns.
        failures[rows] = np.where(better, 0, failures[rows] + 1)
        retry = widths[rows] * 6.0 ** (failures[rows] * (-1) ** (failures[rows] + 1))
        moved = np.abs(steps).max(1) * _LENGTHS[best]
        widths[rows] = np.clip(np.where(better, moved / 2, retry), 1e-7 * size, 2 * size)
    return points


def _are_roots(problem: Problem, points: Floats, closeness: float) -> Floats:
    """Whether each component is smaller than its change over a very short way."""
    drifts = problem.gradients(points)
    sides = np.hstack(_around(problem, points, closeness * extent(problem, points)))
    changes = np.nan_to_num(np.abs(sides - drifts[:, None])).max(1, initial=0)
    return np.asarray((np.abs(drifts) <= changes).all(1) & (changes > 1e-200).any(1))
