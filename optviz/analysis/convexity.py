"""Whether the function minimised is convex."""

from dataclasses import dataclass
from typing import Literal

from optviz.problems.problem import Problem


@dataclass(frozen=True, eq=False)
class Convexity:
    verdict: Literal["convex", "not convex", "unknown"]
    reason: str


def judge_convexity(problem: Problem) -> Convexity:
    return Convexity("convex" if problem.is_convex else "unknown", "")
