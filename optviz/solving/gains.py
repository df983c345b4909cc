"""What `auto` chooses where no line search is possible: schedules calibrated at the start.

Every rule is a ratio of measured quantities, so none depends on the scale of f.
"""

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from optviz.engine.layout import Estimator, Recipe, Update
from optviz.problems.problem import Problem
from optviz.solving.gauge import Gauge, OutOfReadings
from optviz.solving.plan import Plan
from optviz.solving.schedule import Schedule
from optviz.solving.terrain import Terrain, has_sharp_bottom, measure

_WIDTH_DECAY = 0.101  # Spall (1998)
_SLOWEST_FADE = 1 / 11  # (1 + A)/(T + A) with his A = T/10


@dataclass(frozen=True)
class Gains:
    recipe: Recipe
    step: Schedule
    perturbation: Schedule
    readings: int  # spent on calibration
    chosen: dict[str, str]  # the keys that were calibrated, as a file would give them


def calibrate(problem: Problem, plan: Plan) -> Gains:
    recipe, step, perturbation, chosen = plan.recipe, plan.step, plan.perturbation, {}
    if (step and perturbation) or plan.horizon == 0:
        return Gains(recipe, step or Schedule(1), perturbation or Schedule(1), 0, {})
    gauge = Gauge(problem, plan)
    if perturbation is None:
        chosen["perturbation"] = f"{_width(gauge):.3g}/t^{_WIDTH_DECAY}"
        perturbation = Schedule(chosen["perturbation"])
        recipe = recipe._replace(retreat_probe=True)
    if step is None:
        gauge.width = float(perturbation.at(np.array([1]))[0])
        terrain = measure(gauge)
        updates = max(min(plan.horizon, (recipe.evaluations - gauge.spent) // recipe.cost), 1)
        chosen["step"] = _formula(
            *_end_steps(terrain, problem, plan, updates), updates, plan.method.decay
        )
        step = Schedule(chosen["step"])
        typical = math.hypot(terrain.steepness, terrain.noise)
        recipe = recipe._replace(retreat_step=True, epsilon=recipe.epsilon * (typical or 1))
        if recipe.max_move == np.inf:  # curvature away from the start may be far higher
            chosen["max_move"] = f"{terrain.length / 2:.3g}"
            recipe = recipe._replace(max_move=float(chosen["max_move"]))
    return Gains(recipe, step, perturbation, gauge.spent, chosen)


def _end_steps(terrain: Terrain, problem: Problem, plan: Plan, updates: int) -> tuple[float, float]:
    """The first step, as long as is stable, and the last, as short as the noise calls for."""
    recipe, length, dimension = plan.recipe, terrain.length, problem.dimension
    if recipe.estimator == Estimator.COORDINATE:
        updates = max(updates // dimension, 1)
    if recipe.update >= Update.ADAGRAD:  # these move about one step along each axis
        share = 0.5 if recipe.update == Update.ADAGRAD else float(np.clip(3 / updates, 0.1, 0.5))
        first = share * length / math.sqrt(dimension)
        return first, first if recipe.update == Update.ADAGRAD else min(
            first, 5 * first / math.sqrt(updates) / 3
        )
    noise = terrain.noise * (2 if recipe.one_sided else 1) / math.sqrt(recipe.batch)
    curvature, typical = terrain.largest, terrain.steepness
    bottom = terrain.bottom
    if terrain.descent and not has_sharp_bottom(problem):  # a far bottom must still be reached
        bottom = min(bottom, typical / terrain.descent * max(updates / 10, 10))
    curvature = max(curvature, bottom)
    if recipe.estimator == Estimator.RANDOM_DIFFERENCE and dimension > 1:
        # A random direction feels every curvature at once, and mistakes the gradient likewise.
        trace = max(terrain.trace, curvature) if terrain.trace else 2 * dimension * curvature
        curvature += trace / recipe.batch
        typical *= math.sqrt(1 + (dimension - 1) / recipe.batch)
    first = 1 / curvature if curvature else length / 10 / (typical or 1)
    if not problem.is_smooth:  # at a kink the gradient never fades, and acts as noise does
        noise = math.hypot(noise, typical)
    last = first
    if noise:
        first = min(first, 0.5 * length / noise)
        last = 0.5 * length / (noise * math.sqrt(updates))
        if terrain.smallest:  # c/t with c a few times 1/μ is best, unless noise hardly matters
            quiet = 2 * terrain.smallest * (1e-3 * length / noise) ** 2
            least = (
                min(terrain.smallest, 3 * typical / terrain.descent)
                if terrain.descent and typical
                else terrain.smallest
            )
            last = min(last, max(3 / (least * updates), quiet))
    damping = 1.0
    if recipe.update != Update.PLAIN:
        steady = not noise and recipe.estimator != Estimator.RANDOM_DIFFERENCE
        damping = 0.5 if steady else max(1 - recipe.momentum, 1e-3)
    return damping * first, damping * last


def _formula(first: float, last: float, updates: int, decay: float) -> str:
    """a/(t + A)^decay, from about `first` down to at most `last`."""
    fade = min(min(last / first, 1) ** (1 / decay), _SLOWEST_FADE)
    delay = float(f"{max((fade * updates - 1) / (1 - fade), 0):.2g}") // 1
    gain = min(first * (1 + delay) ** decay, last * (updates + delay) ** decay)
    clock = f"(t + {delay:.0f})" if delay else "t"
    return f"{np.clip(gain, 1e-300, 1e300):.3g}/{clock}" + (f"^{decay}" if decay != 1 else "")


def _width(gauge: Gauge) -> float:
    """The half-width that balances a difference's bias against its noise over the whole run."""
    problem, plan = gauge.problem, gauge.plan
    typical = np.linalg.norm(problem.start / problem.scale) / math.sqrt(problem.dimension)
    span = 0.2 * (float(typical) or 1.0)
    noisy = bool(problem.noise or len(problem.laws))
    if not noisy and not problem.sample_jumps and not plan.recipe.one_sided:
        return 1e-3 * span
    count = min(problem.dimension, 2 if gauge.allowance < 400 else 4)
    ways = gauge.rng.choice([-1.0, 1.0], (count, problem.dimension))
    if plan.recipe.estimator == Estimator.AXIS_DIFFERENCES:
        ways *= (
            np.arange(problem.dimension) == gauge.rng.permutation(problem.dimension)[:count, None]
        )
    repeats = int(np.clip(gauge.allowance // (40 * count), 2, 8))
    stencil = np.broadcast_to(
        ways[:, None] * np.array([[-2], [-1], [1], [2]]), (repeats, count, 4, problem.dimension)
    )
    fresh_noise = bool(problem.noise) or not plan.recipe.paired  # a wider difference drowns it
    width, rounds, narrowed = span / 2, 0, False
    with suppress(OutOfReadings), np.errstate(all="ignore"):
        while rounds < 10 and (
            rounds == 0 or gauge.spent + stencil[..., 0].size <= gauge.allowance
        ):
            rounds += 1
            values = gauge.values(span * stencil)
            values -= values.mean(-1, keepdims=True)  # a shared draw cancels in a difference
            values /= float(np.abs(values).max()) or 1.0
            noise = math.sqrt(values.var(0, ddof=1).mean() * 4 / 3)
            shape, error = values.mean(0), noise / math.sqrt(repeats)
            signal, second, third = (
                float(np.sqrt(np.mean(part**2)))
                for part in (shape, shape @ [1, -1, -1, 1] / 3, shape @ [-1, 2, -2, 1] / 2)
            )
            if not math.isfinite(signal) or third > 0.8 * signal + 5 * error:
                span, narrowed = span / 4, True
                width = min(width, span) if rounds > 1 else span / 2
                continue
            averaged = noise / math.sqrt(plan.horizon * plan.recipe.batch)
            share = 1.5 * (3 * averaged / max(third, error, 1e-300)) ** (1 / 3)
            if plan.recipe.one_sided:
                share = min(share, 1.5 * math.sqrt(2 * averaged / max(second, error, 1e-300)))
            width = span * float(np.clip(share, 0.5 if problem.sample_jumps else 1e-3, 2))
            # Widen until the bend of f stands clear of the noise, or bias begins to show.
            drowned = fresh_noise and second < 10 * noise and third < 3.5 * error and rounds < 6
            if narrowed or not (drowned or signal <= 2 * error):
                break
            span *= 3 if signal > 2 * error else 6
    return width
