"""Units in which a badly scaled constrained problem can be searched and judged."""

from dataclasses import replace

import numpy as np

from optviz.problems.feasible import FeasibleSet
from optviz.problems.problem import Problem

_UNEVEN = 1e6  # the ratio of two variables' natural lengths at which projections lose one of them
_MOST_VARIABLES = 200


@np.errstate(all="ignore")
def balanced(problem: Problem) -> Problem:
    """The problem as it is, unless f and a constraint agree that its units are wildly uneven."""
    feasible = problem.feasible
    if feasible is None or feasible.is_box or problem.is_drift:
        return problem
    normals = np.abs(feasible.constraints.rows)
    if feasible.constraints.curves:
        nearby = problem.start + feasible.size * problem.scale
        normals = np.vstack([normals, np.abs(feasible.curve_readings(nearby)[1])])
    normals = np.nan_to_num(normals, posinf=0) * problem.scale
    uneven = normals.max(1) > _UNEVEN * np.where(normals > 0, normals, np.inf).min(1)
    if not uneven.any() or problem.dimension > _MOST_VARIABLES:
        return problem
    slopes = np.abs(problem.gradients(problem.start))
    bends = np.abs(problem.hessian(problem.start).diagonal()) / problem.scale**2
    fall = np.nan_to_num(slopes**2 / bends, posinf=0).max()
    lengths = np.sqrt(fall / bends)
    known = np.isfinite(lengths) & (lengths > 0)
    ratios = (lengths / problem.scale)[known]
    if not len(ratios) or ratios.max() < _UNEVEN * ratios.min():
        return problem
    scale = np.where(known, lengths, problem.scale)
    return replace(
        problem, scale=scale, feasible=FeasibleSet(feasible.constraints, scale, problem.start)
    )
