"""What staying feasible adds to a step, with the constraints pressed against all the way."""

import optviz
from tests.benchmarks.timing import nanoseconds_per_step

STEPS = 10**6
PENTAGON = ["x + y <= 1", "x - y <= 1", "-x + 2y <= 4", "-2x - y <= 3", "x + 3y >= -4"]
SETS = [
    ("bounds", ["-2 <= x <= 0.5", "-2 <= y <= 2"], "≤ 1.3×"),
    ("a pentagon, on an edge", PENTAGON, "≤ 3×"),
    ("a pentagon, at a corner", [*PENTAGON[:-1], "x - 2y <= -0.8"], "≤ 3×"),
    ("a disc", ["x^2 + y^2 <= 1"], ""),
]


def solver(method, constraints):
    problem = {"objective": "(1 - x)^2 + 5(y - x^2)^2", "noise": 0.1, "start": {"x": 0.4, "y": 0.6}}
    run = {"method": method, "step": "0.05/(t + 20)^0.602", "iterations": STEPS}
    content = {"problem": problem | {"subject_to": constraints}, "run": [run]}
    return lambda: optviz.run(optviz.Experiment.of(content))


def rows():
    for method in ("spsa", "sgd"):
        free, *held = nanoseconds_per_step(
            [(solver(method, constraints), STEPS) for constraints in ([], *(s[1] for s in SETS))]
        )
        for (name, _, target), taken in zip(SETS, held, strict=True):
            yield (
                f"{method.upper()} within {name}",
                f"{taken:.1f} ns a step",
                f"unconstrained: {free:.1f} ns",
                f"costs {taken / free:.2f}×",
                target,
            )
