"""Tells a formula that jumps from one whose branches meet, as in `if(x > 0, x, 0)`."""

from collections.abc import Sequence

import numpy as np

from optviz.arrays import Floats
from optviz.formula.graph import Node, evaluate, ordered

_PAIRS = 96
_HALVINGS = 60
_MOST_SWITCHES = 32
_OPERATIONS = 100_000


def jumps(
    value: Node,
    undefined: Node,
    switches: Sequence[Node],
    around: Floats,
    draws: Floats,
    parameters: Floats,
) -> bool:
    """Whether the value differs on the two sides of a place where one of the tests changes.

    Pairs of points near and far from `around` are bisected onto such places, each pair with its
    own row of `draws`.
    """
    affordable = _OPERATIONS // (_HALVINGS * len(ordered([value]))) + 1
    tests = list(dict.fromkeys(switches))
    tests = tests[:: -(-len(tests) // min(_MOST_SWITCHES, affordable)) or 1]
    rng = np.random.default_rng(0)
    reach = np.maximum(np.abs(around), 1)[:, None] * np.geomspace(1e-3, 1e6, _PAIRS)
    offsets = reach * rng.standard_normal(reach.shape)
    rows = draws[rng.integers(len(draws), size=_PAIRS)].T

    def at(nodes: Sequence[Node], points: Floats) -> Floats:
        inputs = {"point": points, "draw": rows, "parameter": parameters}
        return np.array([np.broadcast_to(result, _PAIRS) for result in evaluate(nodes, inputs)])

    for test in tests:
        for far in (around[:, None] + offsets, around[:, None] * rng.random(reach.shape) ** 8):
            low, high = np.broadcast_to(around[:, None], far.shape), far
            side = at([test], low)
            crossed = (side != at([test], high))[0]
            if not crossed.any():
                continue
            for _ in range(_HALVINGS):
                middle = (low + high) / 2
                same = at([test], middle) == side
                low, high = np.where(same, middle, low), np.where(same, high, middle)
            # Over a gap a million times wider, a slope changes far more and a jump no more.
            margin = (high - low) * 1e6
            values, outside = np.stack(
                [at([value, undefined], p) for p in (low - margin, low, high, high + margin)], 1
            )
            with np.errstate(invalid="ignore"):
                gap, wide = np.abs(values[2] - values[1]), np.abs(values[3] - values[0])
                jumped = gap > np.maximum(wide / 10, 1e-9 * np.abs(values).max(0))
            if (jumped & crossed & ~outside.any(0)).any():
                return True
    return False
