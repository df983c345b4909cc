"""SPSA on a noisy valley, through `optviz.run`, against noisyopt and JAX."""

import random

import jax
import jax.numpy as jnp
import numpy as np
from noisyopt import minimizeSPSA

import optviz
from tests.benchmarks.timing import nanoseconds_per_step

jax.config.update("jax_enable_x64", True)

START, NOISE = (-1.0, 1.0), 0.1
GAIN, DELAY, WIDTH = 0.05, 20, 0.1


def valley(x, y):
    return (1 - x) ** 2 + 5 * (y - x**2) ** 2


def with_optviz(replicates, steps):
    problem = {"objective": "(1 - x)^2 + 5(y - x^2)^2", "noise": NOISE}
    run = {"method": "spsa", "step": f"{GAIN}/(t + {DELAY})^0.602", "iterations": steps}
    content = {
        "problem": problem | {"start": dict(zip("xy", START, strict=True))},
        "run": [run | {"perturbation": f"{WIDTH}/t^0.101", "replicates": replicates}],
    }

    def solve():
        (result,) = optviz.run(optviz.Experiment.of(content)).runs
        return result.ensemble.x if result.ensemble else result.x[None]

    return solve


def with_jax(replicates, steps):
    """`jit` of `scan`, with every random number drawn in bulk, and replicate 0's path kept."""

    @jax.jit
    def solve(key):
        signs_key, noise_key = jax.random.split(key)
        t = jnp.arange(1, steps + 1, dtype=jnp.float64)
        signs = jax.random.rademacher(signs_key, (steps, 2, replicates), dtype=jnp.int8)
        noise = NOISE * jax.random.normal(noise_key, (steps, 2, replicates))

        def update(x, inputs):
            step, width, delta, errors = inputs
            rise = (
                valley(*(x + width * delta)) + errors[0] - valley(*(x - width * delta)) - errors[1]
            )
            x = x - step * rise / (2 * width) * delta
            return x, x[:, 0]

        gains = GAIN / (t + DELAY) ** 0.602, WIDTH / t**0.101
        start = jnp.tile(jnp.array(START)[:, None], (1, replicates))
        return jax.lax.scan(update, start, (*gains, signs, noise))

    return lambda: np.asarray(solve(jax.random.key(0))[0]).T


def with_noisyopt(steps):
    def reading(point):
        x, y = point.tolist()
        return valley(x, y) + random.gauss(0, NOISE)

    return lambda: (
        minimizeSPSA(reading, np.array(START), niter=steps, paired=False, a=GAIN, c=WIDTH).x
    )


def row(work, ours, peer, theirs, target):
    return (
        work,
        f"{ours:.1f} ns a step",
        f"{peer}: {theirs:,.1f} ns",
        f"{theirs / ours:.1f}×",
        target,
    )


def rows():
    long, short = 10**6, 20_000
    ours, noisyopt, scan = nanoseconds_per_step(
        [(with_optviz(1, long), long), (with_noisyopt(short), short), (with_jax(1, long), long)]
    )
    yield row("SPSA, one run of 10⁶ steps", ours, "noisyopt", noisyopt, "≥ 200×")
    yield row("The same", ours, "JAX", scan, "")

    solvers = with_optviz(1000, 2000), with_jax(1000, 2000)
    ends = [solve() for solve in solvers]
    gap = np.abs(ends[0].mean(0) - ends[1].mean(0)) / (ends[0].std(0) * np.sqrt(2 / 1000))
    if gap.max() > 5:
        raise SystemExit("optviz and JAX end in different places, so they did different work")
    ours, scan = nanoseconds_per_step([(solve, 1000 * 2000) for solve in solvers])
    yield row("SPSA, 1000 replicates × 2000 steps", ours, "JAX", scan, "≥ 2×")
