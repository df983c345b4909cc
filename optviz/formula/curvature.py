"""Proves a formula convex by the rules of composition, on a box of its variables.

A function that the rules cannot prove convex may be convex all the same. Random variables count as
constants of unknown sign, so a proof holds for every draw, and so for the mean.
"""

import math
from collections.abc import Sequence
from contextlib import suppress

from optviz.formula.algebra import Affine, Product, as_power, as_product, as_sum, is_semidefinite
from optviz.formula.graph import Node, Sign
from optviz.formula.ranges import Ranges

CONVEX, CONCAVE = 1, -1
_RISES, _FALLS, _TURNS = 1, -1, 0
# How an outer function bends, and how it moves with each argument.
Outer = tuple[int, list[tuple[Node, int]]]
_UNKNOWN: Outer = (0, [])
_RISING = {
    **dict.fromkeys(("exp", "max", "relu", "softplus", "logsumexp"), CONVEX),
    **dict.fromkeys(("log", "log10", "min", "geomean"), CONCAVE),
}
_ONE = Affine({}, 1.0)


class Prover:
    def __init__(self, lower: Sequence[float], upper: Sequence[float]) -> None:
        self.ranges = Ranges(lower, upper)
        self._proved: dict[tuple[Node, int], bool] = {}

    def is_convex(self, node: Node, undefined: Node) -> bool:
        """Whether the formula is convex, and so is the set on which it is defined."""
        with suppress(RecursionError):
            self.ranges.of(node + undefined)
            return self._bends(node, CONVEX) and self.domain(undefined) is not None
        return False

    def domain(self, undefined: Node) -> list[Node] | None:
        """Convex functions that are ≤ 0 on the domain's closure. `None` if it may not be convex."""
        walls = []
        for test in as_sum(undefined).terms:
            if not test.reads("point"):
                continue
            if test.op not in ("lt", "le", "eq"):
                return None
            wall = test.args[1] - test.args[0]  # the test holds where this is above, or at, 0
            low, high = self.ranges.of(wall)
            if test.op == "eq" and low >= 0:
                wall, high = -wall, -low
            if high < 0 or (high == 0 and test.op == "lt") or as_sum(wall).terms == {}:
                continue
            if test.args[0].sign is Sign.POSITIVE and test.args[1].equals(0):
                continue
            if (test.op == "eq" and high > 0) or not self._is_wall(wall):
                return None
            walls += [wall] * self._bends(wall, CONVEX)
        return walls

    def _is_wall(self, wall: Node) -> bool:
        if self._bends(wall, CONVEX):
            return True
        # x² ≠ 0 and x·y ≥ 0 add nothing where their factors keep to one side of 0.
        terms = list(as_sum(wall).terms)
        if len(terms) != 1 or as_sum(wall).constant:
            return False
        base = as_power(terms[0])[0]
        factors = [base] if base is not terms[0] else terms[0].args * (terms[0].op == "mul")
        return bool(factors) and all(f.op == "point" and self.ranges.side(f) for f in factors)

    def _bends(self, node: Node, way: int) -> bool:
        if (node, way) not in self._proved:
            self._proved[node, way] = self._sum_bends(node, way)
        return self._proved[node, way]

    def _is_affine(self, node: Node) -> bool:
        return self._bends(node, CONVEX) and self._bends(node, CONCAVE)

    def _sum_bends(self, node: Node, way: int) -> bool:
        products: list[Product] = []
        for term, weight in as_sum(node).terms.items():
            if term.op == "point" or not term.reads("point"):
                continue
            if factors := as_product(
                term
            ):  # x·y may be outweighed by x² + y², so judge them together
                products.append((way * weight, *factors))
            elif not math.isfinite(weight) or not self._term_bends(
                term, way if weight > 0 else -way
            ):
                return False
        return is_semidefinite(products)

    def _term_bends(self, term: Node, way: int) -> bool:
        op, args = term.graph.meaning(term)
        if op == "select" and not args[0].reads("point"):
            return self._bends(args[1], way) and self._bends(args[2], way)
        if op in ("mul", "div") and (parts := self._random_multiple(op, args)):
            side, other = parts
            return self._is_affine(other) or bool(side and self._bends(other, way * side))
        return any(
            bend == way
            and all(
                self._is_affine(a) or (trend and self._bends(a, way * trend)) for a, trend in inner
            )
            for bend, inner in (self._outer(term), self._special(term))
        )

    def _random_multiple(self, op: str, args: tuple[Node, ...]) -> tuple[int, Node] | None:
        for factor, other in (args[::-1], args)[: 1 + (op == "mul")]:
            if not factor.reads("point"):
                return self.ranges.side(factor), other
        return None

    def _outer(self, term: Node) -> Outer:
        op, args = term.graph.meaning(term)
        fixed, side = term.graph.fixed_value, self.ranges.side
        if op in _RISING:
            return _RISING[op], [(arg, _RISES) for arg in args]
        if op in ("abs", "cosh", "norm"):
            return CONVEX, [(arg, side(arg)) for arg in args]
        if op == "huber" and not args[1].reads("point"):
            return CONVEX, [(args[0], side(args[0]))]
        if op == "pnorm" and fixed(args[0]) >= 1:
            return CONVEX, [(arg, side(arg)) for arg in args[1:]]
        if op == "pow" and fixed(args[0]) > 0:
            return CONVEX, [(args[1], _RISES if fixed(args[0]) >= 1 else _FALLS)]
        if op == "div" and not args[0].varies:
            base, exponent = as_power(args[1])
            bend, inner = self._power(base, -exponent)
            flip = 1 if fixed(args[0]) >= 0 else -1
            return flip * bend, [(arg, flip * trend) for arg, trend in inner]
        base, exponent = as_power(term)
        return _UNKNOWN if base is term else self._power(base, exponent)

    def _power(self, base: Node, exponent: float) -> Outer:
        side = self.ranges.side(base)
        if exponent > 0 and exponent % 2 == 0:
            return CONVEX, [(base, side)]
        if 0 < exponent < 1:
            return CONCAVE, [(base, _RISES)]
        if side > 0 or not exponent.is_integer():  # which leaves only the positive side defined
            return CONVEX, [(base, _FALLS if exponent < 0 else _RISES if side > 0 else _TURNS)]
        if side < 0 and exponent % 2 == 0:
            return CONVEX, [(base, _RISES)]
        return (CONCAVE, [(base, _RISES if exponent > 0 else _FALLS)]) if side else _UNKNOWN

    def _special(self, term: Node) -> Outer:
        """Well-known functions as people type them out, which composition alone would miss."""
        op, args = term.graph.meaning(term)
        side, (base, exponent) = self.ranges.side, as_power(term)
        if exponent >= 0.5 and base is not term and _is_squared_norm(base):
            return CONVEX, []
        if exponent == 0.5 and base.op == "mul" and all(side(f) > 0 for f in base.args):
            return CONCAVE, [(factor, _RISES) for factor in base.args]
        if op in ("log", "log10"):
            inner, inner_args = term.graph.meaning(args[0])
            if inner == "sigmoid":
                return CONCAVE, [(inner_args[0], _RISES)]
            terms, constant = as_sum(args[0])
            if constant >= 0 and all(t.op == "exp" and weight > 0 for t, weight in terms.items()):
                return CONVEX, [(exponential.args[0], _RISES) for exponential in terms]
        if op == "div" and _is_squared_norm(args[0]) and side(args[1]) > 0:
            return CONVEX, [(args[1], _FALLS)]
        for factor, other in (args, args[::-1]) if op == "mul" else ():
            if other.op in ("log", "log10") and (ratio := _ratio(factor, other.args[0])):
                return CONVEX if ratio > 0 else CONCAVE, [(factor, _TURNS)]
        return _UNKNOWN


def _is_squared_norm(node: Node) -> bool:
    """Whether it is a quadratic that is never negative."""
    terms, constant = as_sum(node)
    products: list[Product] = [(constant, _ONE, _ONE)]
    for term, weight in terms.items():
        factors = (
            (Affine({int(term.value): 1}, 0), _ONE) if term.op == "point" else as_product(term)
        )
        if factors is None:
            return False
        products.append((weight, *factors))
    return is_semidefinite(products, with_constants=True)


def _ratio(node: Node, other: Node) -> float:
    """c if node is c times the other, and otherwise 0."""
    (terms, constant), (others, other_constant) = as_sum(node), as_sum(other)
    if not terms or terms.keys() != others.keys():
        return 0.0
    ratios = {terms[term] / others[term] for term in terms}
    return ratios.pop() if len(ratios) == 1 and constant == max(ratios) * other_constant else 0.0
