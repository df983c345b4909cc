"""The loop that every method runs in."""

import math
from typing import Annotated, NamedTuple

import numpy as np
from numba import int64, uint64

from optviz.arrays import Ints
from optviz.engine.bfgs import bfgs_direction
from optviz.engine.estimators import estimate
from optviz.engine.jit import Kernel, part, section
from optviz.engine.layout import (
    FAR,
    Estimator,
    Lapack,
    Oracle,
    Recipe,
    Search,
    States,
    Stop,
    Update,
    Walk,
    Work,
)
from optviz.engine.linesearch import search
from optviz.engine.moves import place, scheduled_move
from optviz.engine.newton import newton_direction
from optviz.engine.pointers import Vector, shifted
from optviz.engine.readings import can_afford, exact_gradient
from optviz.engine.stopping import has_arrived
from optviz.engine.updates import steer, steer_downhill
from optviz.engine.vectors import clear, copy, length

_OVERFLOWING = FAR**2  # an infinite slope below this value of f is a cusp, not an overflow
_VANISHED = 1e-300  # a smaller gradient has lost its digits to underflow


class Replicates(NamedTuple):
    """The state of every replicate, one row each."""

    states: States
    starts: Vector
    points: Vector
    reported: Vector
    memories: Vector
    memory_size: int


class Leg(NamedTuple):
    """A stretch of the run: updates `first` + 1 to `last`, with their gains."""

    first: int
    last: int
    steps: Vector
    widths: Vector


class Log(NamedTuple):
    """Where the iterates numbered in `marks` are written. `marks` ends with one never reached."""

    marks: Annotated[Ints, int64[::1]]
    points: Vector  # (replicates, rows, dimension)
    notes: Vector  # (replicates, rows, 2): readings so far, and the step
    rows: int
    first_row: int
    first_replicate: int


class Thread(NamedTuple):
    work: Work
    lapack: Lapack
    rng: np.random.Generator
    stream: Annotated[Ints, uint64[::1]]  # the generator's own state


@Kernel
def advance(
    oracle: Oracle,
    recipe: Recipe,
    replicates: Replicates,
    share: Annotated[Ints, int64[::1]],
    leg: Leg,
    log: Log,
    thread: Thread,
) -> None:
    """Take the replicates from `share[0]` up to `share[1]` through one leg."""
    dimension = oracle.dimension
    for r in range(share[0], share[1]):
        state = replicates.states[r]
        if state.stop != Stop.RUNNING:
            continue
        walk = Walk(
            oracle,
            recipe,
            thread.lapack,
            thread.work,
            thread.rng,
            state,
            shifted(replicates.starts, r * dimension),
            shifted(replicates.points, r * dimension),
            shifted(replicates.reported, r * dimension),
            shifted(replicates.memories, r * replicates.memory_size),
        )
        for word in range(4):
            thread.stream[word] = state.stream[word]
        row, marked = (r - log.first_replicate) * log.rows + log.first_row, 0
        for k in range(leg.last - leg.first):
            stop = _update(walk, leg.steps[k], leg.widths[k])
            if stop != Stop.RUNNING:
                state.stop = stop.value
                break
            if state.t == log.marks[marked]:
                copy(walk.reported, shifted(log.points, row * dimension), dimension)
                log.notes[2 * row] = state.nfev + state.njev + state.nhev
                log.notes[2 * row + 1] = state.step
                row, marked = row + 1, marked + 1
        for word in range(4):
            state.stream[word] = thread.stream[word]


@section
def _update(walk: Walk, step: float, width: float) -> Stop:
    recipe = walk.recipe
    within_budget = walk.state.t < recipe.iterations and can_afford(walk, recipe.cost)
    if recipe.estimator < Estimator.SAMPLED_GRADIENT:
        stop = _exact_update(walk, step, within_budget)
    elif not within_budget:
        stop = Stop.BUDGET
    else:
        stop = estimate(walk, width)
        if stop == Stop.RUNNING:
            steer(walk)
            stop = scheduled_move(walk, step, False)
    if stop == Stop.RUNNING:
        _commit(walk)
    return stop


@section
def _exact_update(walk: Walk, step: float, within_budget: bool) -> Stop:
    recipe, state, dimension = walk.recipe, walk.state, walk.oracle.dimension
    stop = _examine(walk)
    if not within_budget:
        return stop if stop == Stop.STATIONARY else Stop.BUDGET
    state.njev += 1
    state.nhev += recipe.estimator == Estimator.NEWTON
    if stop != Stop.RUNNING:
        return stop
    if recipe.estimator == Estimator.BFGS:
        bfgs_direction(walk)
    elif recipe.estimator != Estimator.NEWTON:
        if recipe.search == Search.NONE:
            steer(walk)
        else:
            steer_downhill(walk)
    stop = scheduled_move(walk, step, True) if recipe.search == Search.NONE else search(walk)
    if stop != Stop.STALLED:
        state.idle = 0
        return stop
    # Another coordinate, or fading momentum, may yet move it.
    patience = (dimension - 1) * (recipe.estimator == Estimator.COORDINATE)
    state.idle += 1
    if recipe.tolerance != 0 and state.idle > patience + (recipe.update != Update.PLAIN):
        return Stop.STALLED
    place(walk, 0.0)
    state.step = step if recipe.search == Search.NONE else 0.0
    return Stop.RUNNING


@section
def _examine(walk: Walk) -> Stop:
    """Read the exact derivatives at the iterate, and decide whether to go on from it."""
    walk.state.value = exact_gradient(walk, walk.x, walk.work.gradient)
    steepness = length(walk.work.gradient, walk.oracle.dimension)
    if steepness == math.inf:
        return Stop.STALLED if abs(walk.state.value) < _OVERFLOWING else Stop.DIVERGED
    if steepness < _VANISHED:
        clear(walk.work.gradient, walk.oracle.dimension)
        clear(walk.work.direction, walk.oracle.dimension)
        return Stop.STATIONARY if walk.recipe.tolerance != 0 else Stop.RUNNING
    if walk.recipe.estimator == Estimator.NEWTON:
        return newton_direction(walk)
    return Stop.STATIONARY if has_arrived(walk, steepness) else Stop.RUNNING


@part
def _commit(walk: Walk) -> None:
    state, trial, average_from = walk.state, walk.work.trial, walk.recipe.average_from
    if state.t == 0:
        for i in range(walk.oracle.dimension):
            moved = abs(trial[i] - walk.x[i]) / walk.oracle.scale[i]
            state.first_move = max(state.first_move, moved)
    state.t += 1
    averaging = 0 <= average_from < state.t
    weight = 1 / (state.t - average_from + 1) if averaging else 0.0
    for i in range(walk.oracle.dimension):
        walk.x[i] = new = trial[i]
        walk.reported[i] = (
            walk.reported[i] + (new - walk.reported[i]) * weight if averaging else new
        )
