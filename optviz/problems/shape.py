"""What f looks like around a point, and along the way that a point ran off."""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from optviz.arrays import Floats
from optviz.engine.layout import FAR, ROUNDING
from optviz.problems.descent import MAX_NEWTON, polish
from optviz.problems.problem import Problem

MAX_DENSE = 2000  # variables for which a Hessian is held whole
_MOST_AXES = 48
_MIXTURES = 24


class Shape(Enum):
    MINIMUM = auto()
    SADDLE = auto()
    MAXIMUM = auto()
    PLATEAU = auto()  # flat here, lower elsewhere
    LEVELS_OFF = auto()  # falls for ever toward a value that it never takes
    UNBOUNDED = auto()
    OTHER = auto()


class Quadratic(NamedTuple):
    step: Floats  # to the nearest stationary point
    axes: Floats  # the Hessian's, from the most negative curvature up
    valley: Floats | None  # an axis with next to no curvature, beside others that have some


def extent(problem: Problem, points: Floats) -> Floats:
    """The larger of the start's size and each point's, in units of x/scale."""
    return np.asarray(np.maximum(np.abs(points / problem.scale).max(-1), problem.size))


def blur(problem: Problem, points: Floats) -> Floats:
    """How much f changes between points too close to tell apart: its rounding error, measured."""
    nudges = 1e-11 * np.random.default_rng(0).uniform(-1, 1, (8, problem.dimension))
    values, centres = problem.values(points), points[..., None, :]
    sizes = np.maximum(np.abs(centres), problem.size * problem.scale)
    nearby = problem.values(centres + sizes * nudges)
    # At the edge of the domain f can be too steep for that, as √x is at 0.
    on_edge = np.isnan(nearby).any(-1, keepdims=True)
    if on_edge.any():
        nearby = np.where(on_edge, problem.values(centres * (1 + nudges)), nearby)
    with np.errstate(invalid="ignore"):
        changes = np.abs(nearby - values[..., None])
    return np.asarray(4 * np.nan_to_num(changes, posinf=0).max(-1) + 8 * ROUNDING * np.abs(values))


def local_model(problem: Problem, x: Floats) -> Quadratic:
    dimension = problem.dimension
    if dimension > MAX_DENSE:
        return Quadratic(np.zeros(dimension), np.eye(_MOST_AXES, dimension), None)
    hessian = np.nan_to_num(problem.hessian(x), posinf=0, neginf=0)
    curvatures, axes = np.linalg.eigh(hessian)
    slopes = np.nan_to_num(problem.gradients(x) * problem.scale, posinf=0, neginf=0) @ axes
    curved = np.abs(curvatures) > 1e-14 * np.abs(curvatures).max()
    with np.errstate(over="ignore"):
        step = -axes[:, curved] @ (slopes[curved] / curvatures[curved])
    sizes = np.abs(curvatures)
    valley = axes[:, sizes.argmin()] if sizes.min() < 1e-8 * sizes.max() else None
    return Quadratic(step, axes.T[:_MOST_AXES], valley)


@np.errstate(all="ignore")
def shape_at(problem: Problem, x: Floats, start: Floats) -> Shape:
    """What kind of place a stationary point or a kink is, for a run that came from `start`."""
    model = local_model(problem, x)
    shape = _probe(problem, x, start, model)
    if shape in (Shape.MINIMUM, Shape.SADDLE) and _valley_falls(problem, x, model):
        far = extent(problem, x) > 30 * max(problem.size, 1)
        return Shape.LEVELS_OFF if far else Shape.SADDLE
    return shape


def _valley_falls(problem: Problem, x: Floats, model: Quadratic) -> bool:
    """Straight probes climb the walls of a curved valley, so step along it and drop to its floor."""
    if model.valley is None or not problem.is_smooth or problem.dimension > MAX_NEWTON:
        return False
    along = 0.01 * extent(problem, x) * problem.scale * model.valley
    starts = np.array([x, x + along, x - along])
    floors = polish(problem, starts[np.isfinite(problem.values(starts))], iterations=10).points
    values, blurs = problem.values(floors), blur(problem, floors)
    nearby = np.abs((floors - x) / problem.scale).max(1) < 0.5 * extent(problem, x)
    unsure = 10 * abs(problem.gradients(x) * problem.scale @ model.step) + blurs[0]
    return bool((nearby & (values + blurs < values[0] - unsure)).any())


def _probe(problem: Problem, x: Floats, start: Floats, model: Quadratic) -> Shape:
    """Probe outward until f clearly rises or falls each way."""
    step, axes = model.step, model.axes
    size, value = float(extent(problem, x)), problem.value(x)
    unsure = float(blur(problem, x))
    if problem.is_smooth and np.abs(step).max() < 1e-3 * size:
        # x is only near the stationary point, so the probes start well past it.
        radius = max(100 * float(np.linalg.norm(step)), 1e-9 * size)
        unsure += 10 * abs(np.nan_to_num(problem.gradients(x) * problem.scale @ step))
    else:
        radius = 1e-5 * min(size, 1) + 1e-9 * size
    rng = np.random.default_rng(0)
    flattest = [rng.standard_normal((_MIXTURES, k)) @ axes[:k] for k in (2, 3) if k <= len(axes)]
    ways = np.vstack([axes, *flattest, rng.standard_normal((_MIXTURES, problem.dimension))])
    ways *= problem.scale / np.linalg.norm(ways, axis=1, keepdims=True)
    ways = np.vstack([ways, -ways])
    trend, reached = np.zeros(len(ways)), np.zeros(len(ways))
    while radius < 40 * max(size, 1) and not trend.all():
        open_ = trend == 0
        change = np.nan_to_num(problem.values(x + radius * ways[open_]) - value, nan=np.inf)
        trend[open_], reached[open_] = np.sign(change) * (np.abs(change) > unsure), radius
        radius *= 4
    fall = problem.value(start) - value
    if not (trend < 0).any():
        opposite = np.roll(np.arange(len(ways)), len(ways) // 2)
        behind = opposite[(trend == 0) & (trend[opposite] > 0)][:4]
        faded = any(_fades(problem, x, reached[k] * ways[k]) for k in behind)
        return Shape.LEVELS_OFF if faded else Shape.MINIMUM
    down = np.flatnonzero(trend < 0)
    down = down[np.argsort(reached[down], kind="stable")]
    for way in ways[np.union1d(down[:4], down[down % (len(ways) // 2) == 0])]:
        onward = value - problem.values(x + size * np.geomspace(1, 100, 5)[:, None] * way)
        if (onward > 0).all() and onward.max() < 1e-6 * fall:
            return Shape.LEVELS_OFF
    if not problem.gradients(x + reached[down[0]] / 16 * ways[down[0]]).any():
        return Shape.PLATEAU
    return Shape.SADDLE if (trend > 0).any() else Shape.MAXIMUM


def _fades(problem: Problem, x: Floats, back: Floats) -> bool:
    """f is flat ahead of x and rises behind it. Is that a flat piece, or a slope that underflows?"""
    if not problem.is_piecewise:
        return True
    flat, sloped, slope = -10.0, 1.0, 1.0
    if problem.gradients(x + flat * back) @ back > 0:
        return True
    for _ in range(60):
        middle = (flat + sloped) / 2
        here = abs(problem.gradients(x + middle * back) @ back)
        flat, sloped, slope = (middle, sloped, slope) if here == 0 else (flat, middle, here)
    return bool(slope < 1e-200)


def rounded(problem: Problem, x: Floats, digits: int = 11) -> Floats:
    """The nearby round numbers: 0, not 3e-17."""
    unit = 10.0 ** np.ceil(np.log10(extent(problem, x) * problem.scale))
    return np.array([float(f"{v:.{digits + 1}g}") for v in np.round(x / unit, digits) * unit])


def blocked(problem: Problem, x: Floats) -> Floats:
    """The coordinates that cannot move downhill, because the domain ends right beside x."""
    nudge = -1e-9 * extent(problem, x) * problem.scale * np.sign(problem.gradients(x))
    if problem.dimension > MAX_DENSE or not np.isnan(problem.value(x + nudge)):
        return np.zeros(problem.dimension, dtype=bool)
    return np.isnan(problem.values(x + np.diag(nudge)))


def is_pole(problem: Problem, x: Floats) -> bool:
    """Whether f plunges beside x, as log x does at 0."""
    here, at_start = np.abs(problem.gradients(np.array([x, problem.start]))).max(1)
    lower = problem.value(x) < problem.value(problem.start)
    return bool(
        lower and here > 1e9 * at_start and not np.isfinite(problem.value(rounded(problem, x)))
    )


@np.errstate(all="ignore")
def shape_beyond(problem: Problem, start: Floats, x: Floats) -> Shape:
    """Follow on from `start` through x: is f unbounded that way, or does it level off?"""
    way = x - start
    sizes = np.abs(way / problem.scale)
    way = np.where(sizes > 1e-6 * sizes.max(), way, 0)
    doublings = 2.0 ** np.arange(-1, 40)
    doublings = doublings[doublings * np.abs(way).max() < FAR * 1e6]
    values = problem.values(x + (doublings[:, None] - 1) * way)
    overflowed = np.flatnonzero(np.abs(values) == np.inf)
    falls = -np.diff(values[: overflowed[0] if len(overflowed) else None])
    if not (falls >= 0).all() or not problem.value(x) < problem.value(start):
        return Shape.OTHER
    if len(overflowed):
        # Opposite infinities cancel to +inf, so a long fall that ends in either is unbounded.
        steep = values[overflowed[0]] < 0 or values[max(overflowed[0] - 1, 0)] < -FAR
        return Shape.UNBOUNDED if steep else Shape.OTHER
    if len(falls) < 2:
        return Shape.OTHER
    return Shape.UNBOUNDED if falls[-1] > 0.99 * falls[-2] > 0 else Shape.LEVELS_OFF
