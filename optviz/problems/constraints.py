"""Reads constraints as typed into bounds, half-spaces, hyperplanes and convex curves."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from optviz.arrays import Floats, Ints
from optviz.errors import InputError, Key, blame
from optviz.formula.algebra import Affine, as_affine, as_power, as_product, as_sum
from optviz.formula.curvature import Prover
from optviz.formula.functions import Caveats
from optviz.formula.graph import Node, Sign, ordered
from optviz.formula.parser import parse
from optviz.formula.scope import Scope
from optviz.formula.tree import Comparison, Group
from optviz.problems.functions import FormulaFunction, first_seen

MAX_CURVES = 500
MAX_COEFFICIENTS = 20_000_000
_MOST_PIECES = 256  # that |x| + |y| ≤ 1 and its like are opened into; more stay one kinked curve


class Curve(NamedTuple):
    """function ≤ 0."""

    function: FormulaFunction
    is_smooth: bool
    is_separable: bool  # its Hessian is diagonal


@dataclass(frozen=True, eq=False)
class Constraints:
    """lower ≤ x ≤ upper, rows·x ≤ limits with = in the first `equalities`, and each curve.

    Each `owner` numbers the entry of `labels` that it came from. A bound's multiplier is divided
    by its `weight` to be that of the inequality as typed, such as 2y ≤ 12.
    """

    labels: tuple[str, ...]
    lower: Floats
    upper: Floats
    bound_owners: Ints  # (2, dimension): lower, then upper
    bound_weights: Floats
    rows: Floats
    limits: Floats
    equalities: int
    row_owners: Ints
    curves: tuple[Curve, ...]
    curve_owners: Ints
    parameters: Floats

    @property
    def identity(self) -> tuple[object, ...]:
        arrays = (self.lower, self.upper, self.rows, self.limits, self.bound_weights)
        read = self.parameters.tobytes() if self.curves else b""
        return self.labels, self.equalities, self.curves, read, *(a.tobytes() for a in arrays)

    @property
    def walls(self) -> int:
        """How many inequalities there are."""
        ends = np.isfinite([self.lower, self.upper]) & (self.lower < self.upper)
        return len(self.rows) - self.equalities + len(self.curves) + int(ends.sum())

    @property
    def is_bent(self) -> bool:
        """Whether a curve couples variables, so that its Hessian is not diagonal."""
        return not all(curve.is_separable for curve in self.curves)


class _Condition(NamedTuple):
    node: Node  # ≤ 0, or = 0
    is_equality: bool
    caveats: Caveats
    label: str
    key: Key


def read_constraints(texts: Sequence[str], scope: Scope, dimension: int, key: Key) -> Constraints:
    """Refuses what is not provably convex. `key` is where the texts are, for messages."""
    conditions: list[_Condition] = []
    for index, text in enumerate(texts):
        with blame(*key, index):
            conditions += _conditions(text, scope, (*key, index))
    sorter = _Sorter(dimension)
    curved = [
        (owner, c) for owner, c in enumerate(conditions) if not sorter.add_flat(owner, c, c.node)
    ]
    # The bounds come first, because 1/x is convex only once x is known to be positive.
    prover = Prover(sorter.box[0].tolist(), sorter.box[1].tolist())
    for owner, condition in curved:
        with blame(*condition.key):
            sorter.add_curved(owner, condition, prover)
    with blame(*key):
        return sorter.constraints(tuple(c.label for c in conditions), scope.parameters)


def _conditions(text: str, scope: Scope, key: Key) -> Iterator[_Condition]:
    tree = parse(text)
    while isinstance(tree, Group):
        tree = tree.inner
    if not isinstance(tree, Comparison):
        raise InputError("a constraint compares two sides with <=, >= or ==")
    scope.expand(text)  # whole, so that a mistake is placed within the whole text
    sides = [tree.first, *(side for _, side in tree.rest)]
    for (sign, _), left, right in zip(tree.rest, sides, sides[1:], strict=False):
        if sign == "!=":
            raise InputError("!= leaves a set that is not convex")
        low, high = (text[slice(*side.span)] for side in (left, right)[:: -1 if ">" in sign else 1])
        expansion, label = scope.expand(f"({low}) - ({high})"), text[left.span[0] : right.span[1]]
        for entry, node in enumerate(expansion.entries):
            if node.reads("draw"):
                raise InputError("a constraint cannot use a random variable")
            name = f"{label}, entry {entry + 1}" if isinstance(expansion.value, list) else label
            yield _Condition(node, sign == "==", expansion.caveats, name, key)


class _Sorter:
    def __init__(self, dimension: int) -> None:
        self.dimension = dimension
        self.box = np.array([[-np.inf], [np.inf]]).repeat(dimension, 1)
        self.bound_owners = np.full((2, dimension), -1)
        self.bound_weights = np.ones((2, dimension))
        self.rows: list[tuple[bool, int, Affine]] = []
        self.curves: list[tuple[int, Curve]] = []

    def add_flat(self, owner: int, condition: _Condition, node: Node) -> bool:
        """Take `node` as the condition's function, if it is affine."""
        affine = as_affine(node)
        if affine is None or (
            node is condition.node and any(t.varies for t in condition.caveats.undefined)
        ):
            return False
        slopes, constant = affine
        if not math.isfinite(constant + sum(slopes.values())):
            raise InputError(
                f"{condition.label} has a number that is not finite", key=condition.key
            )
        if not slopes and (constant > 0 or (constant and condition.is_equality)):
            raise InputError(
                f"no point is feasible: {condition.label} never holds", key=condition.key
            )
        if len(slopes) > 1:
            self.rows.append((condition.is_equality, owner, affine))
        elif slopes:
            ((i, slope),) = slopes.items()
            end = -constant / slope + 0.0
            for side in (0, 1) if condition.is_equality else (int(slope > 0),):
                if end <= self.box[1, i] if side else end >= self.box[0, i]:
                    self.box[side, i], self.bound_owners[side, i] = end, owner
                    self.bound_weights[side, i] = slope if side else -slope
        return True

    def add_curved(self, owner: int, condition: _Condition, prover: Prover) -> None:
        node, graph = condition.node, condition.node.graph
        undefined = graph.total(list(dict.fromkeys(condition.caveats.undefined)))
        if condition.is_equality:
            raise InputError(
                f"{condition.label} is not provably convex: an equality must be linear"
            )
        if not prover.is_convex(node, undefined):
            node = _rooted(node, prover)
        if not prover.is_convex(node, undefined):
            raise InputError(
                f"{condition.label} is not provably convex: write it as convex <= concave, "
                "with any bounds that this needs, such as x >= 0 for 1/x"
            )
        walls = [
            piece for wall in prover.domain(undefined) or () for piece in _pieces(wall, prover)
        ]
        for piece in (*walls, *_pieces(node, prover)):
            if not self.add_flat(owner, condition._replace(caveats=Caveats()), piece):
                piece = _squared(piece)
                function = FormulaFunction(piece, Caveats([undefined]), self.dimension, [])
                smooth = not condition.caveats.kinks or not _has_kinks(piece)
                self.curves.append(
                    (owner, Curve(first_seen(function), smooth, _is_separable(piece)))
                )
        if len(self.curves) > MAX_CURVES:
            raise InputError(f"more curved constraints than the limit of {MAX_CURVES}")

    def constraints(self, labels: tuple[str, ...], parameters: Floats) -> Constraints:
        if len(self.rows) * self.dimension > MAX_COEFFICIENTS:
            raise InputError(f"more coefficients than the limit of {MAX_COEFFICIENTS:,}")
        self.rows.sort(key=lambda row: not row[0])
        matrix = np.zeros((len(self.rows), self.dimension))
        for row, (_, _, affine) in zip(matrix, self.rows, strict=True):
            row[list(affine.slopes)] = list(affine.slopes.values())
        lower, upper = self.box
        # 3x ≤ 0.3 and x ≥ 0.1 cross only by rounding.
        np.copyto(upper, lower, where=(lower > upper) & (lower - upper <= 1e-15 * np.abs(lower)))
        return Constraints(
            labels,
            lower,
            upper,
            self.bound_owners,
            self.bound_weights,
            matrix,
            np.array([-affine.constant for _, _, affine in self.rows]),
            sum(is_equality for is_equality, _, _ in self.rows),
            np.array([owner for _, owner, _ in self.rows], dtype=int),
            tuple(curve for _, curve in self.curves),
            np.array([owner for owner, _ in self.curves], dtype=int),
            parameters,
        )


def _pieces(node: Node, prover: Prover) -> list[Node]:
    """Convex functions whose largest is the node, with its bars and maxima opened up."""
    graph, (terms, constant) = node.graph, as_sum(node)
    choices = []
    for term, weight in terms.items():
        branches = _branches(term, prover)
        opened = [piece for branch in branches for piece in _pieces(weight * branch, prover)]
        choices.append(opened or [weight * term])
        if math.prod(map(len, choices)) > _MOST_PIECES:
            return [node]
    if not any(_branches(term, prover) for term in terms):
        return [node]
    return [graph.total(chosen) + constant for chosen in product(*choices)]


def _branches(term: Node, prover: Prover) -> list[Node]:
    graph, (op, args) = term.graph, term.graph.meaning(term)
    if op == "abs":
        return [sign * args[0] for sign in (1, -1) if sign != -prover.ranges.side(args[0])]
    if op == "pnorm" and graph.fixed_value(args[0]) == 1:
        return [graph.total([abs(arg) for arg in args[1:]])]
    if op == "relu":
        return [args[0], graph.constant(0)]
    return list(args) if op in ("max", "min") else []


def _rooted(node: Node, prover: Prover) -> Node:
    """p ≥ c as 2√c·(√c − √p) ≤ 0: the same set and multiplier, and convex where p is xy."""
    terms, constant = as_sum(node)
    if len(terms) != 1 or constant <= 0:
        return node
    ((term, weight),) = terms.items()
    if weight > 0 or prover.ranges.side(term) <= 0:
        return node
    return 2 * constant - term.apply("sqrt") * (2 * math.sqrt(-weight * constant))


def _squared(node: Node) -> Node:
    """‖u‖ ≤ r as (‖u‖² − r²)/2r ≤ 0: the same set and the same multiplier, but smooth."""
    terms, constant = as_sum(node)
    if len(terms) != 1 or constant >= 0:
        return node
    ((term, weight),) = terms.items()
    op, args = term.graph.meaning(term)
    if op not in ("norm", "sqrt") or weight < 0:
        return node
    square = args[0] if op == "sqrt" else term.graph.total([arg * arg for arg in args])
    radius = -constant / weight
    return (square - radius * radius) * (weight / (2 * radius))


def _has_kinks(node: Node) -> bool:
    """Anywhere on the set's edge. A lone p-norm's only kink is at its centre."""
    terms, constant = as_sum(node)
    meanings = [node.graph.meaning(term) for term in terms]
    if len(terms) == 1 and constant < 0 and meanings[0][0] == "pnorm":
        return node.graph.fixed_value(meanings[0][1][0]) == 1
    parts = [part for term in terms for part in ordered([_unsmoothed(term)])]
    return any(
        node.graph.meaning(part)[0] in ("abs", "max", "min", "relu", "norm", "pnorm")
        or (part.op == "sqrt" and part.args[0].sign is Sign.NONNEGATIVE)
        for part in parts
    )


def _unsmoothed(term: Node) -> Node:
    """|u|³ has only the kinks of u."""
    base, exponent = as_power(term)
    return base.args[0] if exponent > 1 and base.op == "abs" else term


def _is_separable(node: Node) -> bool:
    for term in as_sum(node).terms:
        factors = as_product(term)
        read = (
            {*factors[0].slopes, *factors[1].slopes}
            if factors
            else {n for n in ordered([term]) if n.op == "point"}
        )
        if len(read) > 1:
            return False
    return True
