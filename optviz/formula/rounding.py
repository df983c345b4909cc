"""How far rounding error could have moved a formula's value."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from optviz.arrays import Floats
from optviz.formula.graph import SOURCES, Node, ordered
from optviz.formula.primitives import PRIMITIVES

_TRIALS = 8
_SHAKE, _UNDERFLOW = 3e-14, 1e-305
_EXACT = ("lt", "le", "eq", "select", "abs", "neg", "hold", "floor")
_GROWING = ("exp", "mul", "pow", "cosh", "sinh")


def shaken(outputs: Sequence[Node], inputs: Mapping[str, Any], count: int) -> list[Floats]:
    """The outputs at `count` points, several times over, as (trials, count).

    Each operation is made to err by a hundred roundings, so cancellation shows as scatter.
    What has overflowed on the way is NaN.
    """
    shakes = np.random.default_rng(0).uniform(-1, 1, (61, _TRIALS, count))
    shakes[:, 0] = 0  # the first trial is the value as computed
    factors, specks = 1 + _SHAKE * shakes, _UNDERFLOW * np.abs(shakes)
    values: dict[Node, Any] = {}
    with np.errstate(all="ignore"):
        for place, node in enumerate(ordered(outputs)):
            if node.op == "constant":
                value: Any = np.float64(node.value)
            elif node.op in SOURCES:
                value = inputs[node.op][int(node.value)]
            else:
                value = PRIMITIVES[node.op].array(*[values[arg] for arg in node.args])
            if node.reads("point") and node.op not in _EXACT:
                value = value * factors[place % len(factors)]
                if node.op == "exp":
                    value += specks[place % len(specks)]
                if node.op in _GROWING:
                    value[np.isinf(value)] = np.nan
            values[node] = value
    return [np.broadcast_to(values[node], (_TRIALS, count)) for node in outputs]
