"""Local searches to full accuracy, for finding optima and for judging where a run ended."""

from typing import NamedTuple

import numpy as np

from optviz.arrays import Floats, Ints
from optviz.engine.ensemble import Ensemble
from optviz.engine.layout import Estimator, Recipe, Search, Stop
from optviz.problems.problem import Problem

_MAX_BFGS = 300  # variables, above which its dense matrix is slower than a limited memory
MAX_NEWTON = 500
_MAX_SIMPLEX = 12
_ACCURACY = 1e-12


class Ends(NamedTuple):
    points: Floats
    stops: Ints


def descend(problem: Problem, starts: Floats, iterations: int) -> Ends:
    """BFGS from each start. It follows ridges well enough to serve where f has kinks."""
    if problem.dimension > _MAX_BFGS:
        points = np.array([_limited_memory(problem, start, iterations) for start in starts])
        return Ends(points, np.full(len(starts), Stop.STALLED))
    recipe = Recipe(Estimator.BFGS, Search.ADAPTIVE, iterations=iterations, armijo=1e-4)
    return _ends(problem, recipe, starts)


def polish(problem: Problem, starts: Floats, iterations: int = 2000, pure: bool = False) -> Ends:
    """Newton from each start. Pure Newton goes to the nearest stationary point of any kind."""
    search = Search.NONE if pure else Search.BACKTRACKING
    recipe = Recipe(Estimator.NEWTON, search, iterations=iterations, pure=pure, armijo=1e-4)
    return _ends(problem, recipe, starts)


def _ends(problem: Problem, recipe: Recipe, starts: Floats) -> Ends:
    accuracy = 1e-9 if recipe.pure else _ACCURACY
    ensemble = Ensemble(problem.oracle(derivatives=2), recipe._replace(accuracy=accuracy), starts)
    ensemble.finish()
    return Ends(ensemble.points, ensemble.states["stop"])


def _limited_memory(problem: Problem, start: Floats, iterations: int) -> Floats:
    from scipy.optimize import minimize  # slow to import, and rarely needed

    unit = float(np.linalg.norm(problem.gradients(start) * problem.scale)) or 1.0

    def read(z: Floats) -> tuple[float, Floats]:
        x = z * problem.scale
        value = np.nan_to_num(problem.value(x) / unit, nan=1e300, posinf=1e300, neginf=-1e300)
        return float(value), np.nan_to_num(problem.gradients(x) * problem.scale / unit)

    options = {"maxiter": iterations, "maxfun": 2 * iterations, "ftol": 0, "gtol": 1e-14}
    found = minimize(read, start / problem.scale, jac=True, method="L-BFGS-B", options=options)  # type: ignore[call-overload]
    return np.asarray(found.x * problem.scale)


def crawl(problem: Problem, x: Floats, free: Floats, width: float) -> Floats:
    """Nelder–Mead in the `free` coordinates, for jumps and edges, where gradients mislead."""
    count = int(free.sum())
    if not 0 < count <= _MAX_SIMPLEX:
        return x
    from scipy.optimize import minimize  # slow to import, and rarely needed

    axes, z = np.diag(problem.scale)[free], np.zeros(count)

    def read(offset: Floats) -> float:
        value = problem.value(x + offset @ axes)
        return min(value, 1e300) if value > -np.inf else 1e300

    for _ in range(4):
        simplex = np.vstack([z, z + width * np.eye(count)])
        options = {
            "initial_simplex": simplex,
            "xatol": 1e-12 * width,
            "fatol": np.inf,
            "adaptive": count > 2,
        }
        found = minimize(read, z, method="Nelder-Mead", options=options)  # type: ignore[call-overload]
        if not found.fun < read(z) - 1e-13 * abs(found.fun):
            break
        z, width = found.x, width / 4
    return np.asarray(x + z @ axes)
