"""What the landscape and the graph say about themselves."""

import math
from collections.abc import Sequence

from optviz.scenes.axes import number
from optviz.scenes.paths import MOST_CLOUD_POINTS
from optviz.scenes.plane import Plane, visible
from optviz.scenes.shapes import Changes
from optviz.solving.results import RunResult, Solution


def sublevel_label(solution: Solution, run: RunResult | None) -> str:
    level, sign = solution.experiment.view.level, "≥" if solution.problem.sign < 0 else "≤"
    if level is not None:
        return f"f {sign} {number(level, 5)}"
    return f"f {sign} f(xₜ)" if run else f"f {sign} f(start)"


def level_change(level: float) -> Changes:
    return {("view", "level"): float(f"{level:.6g}")} if math.isfinite(level) else {}


def caption(solution: Solution, plane: Plane, remarks: Sequence[str]) -> str:
    problem, optimum = solution.problem, solution.optimum
    clouds = [run.ensemble.replicates for run in visible(solution) if run.ensemble]
    shown = f"the first {MOST_CLOUD_POINTS:,} " * (max(clouds, default=0) > MOST_CLOUD_POINTS)
    parts = [
        f"slice through the {plane.through}, with the paths projected onto it" * plane.is_slice,
        f"{'the mean drift' if problem.is_drift else 'f'} is estimated" * problem.is_estimated,
        f"dots are {shown}replicates" * bool(clouds),
        optimum.doubt if optimum else "",
    ]
    return sentence([*parts, *remarks])


def sentence(parts: list[str]) -> str:
    text = "; ".join(filter(None, parts))
    return text if text.startswith("f ") else text[:1].upper() + text[1:]
