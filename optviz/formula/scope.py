"""Turns parsed formulas into graph: looks up names, unrolls sums and vectors, notes the domain."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from optviz.arrays import Floats
from optviz.errors import InputError, blame, suggest
from optviz.formula import tree as syntax
from optviz.formula.functions import FUNCTION_NAMES, FUNCTIONS, Caveats, divide, power
from optviz.formula.graph import Graph, Node, Sign, evaluate
from optviz.formula.parser import parse
from optviz.formula.tokens import canonical
from optviz.formula.tree import Span, Tree

MAX_TERMS = 100_000
MAX_OPERATIONS = 500_000
CONSTANTS = {"pi": math.pi, "π": math.pi, "e": math.e}
_TESTS: dict[str, Callable[[Node, Node], Node]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": lambda a, b: a.apply("eq", b),
    "!=": lambda a, b: 1 - a.apply("eq", b),
}

Value = Node | list[Node]


@dataclass(frozen=True)
class Expansion:
    """One formula as graph: a number or a vector, and where it is not a smooth function."""

    value: Value
    caveats: Caveats

    @property
    def entries(self) -> list[Node]:
        return _entries(self.value)


def _entries(value: Value) -> list[Node]:
    return value if isinstance(value, list) else [value]


class Scope:
    """The names that formulas may use, over one graph."""

    def __init__(self, parameters: Mapping[str, float], definitions: Mapping[str, str]) -> None:
        self.graph = Graph()
        self.parameters: Floats = np.array(list(parameters.values()), dtype=float)
        self.names: dict[str, Value] = {
            canonical(name): self.graph.input("parameter", i, Sign.of(value))
            for i, (name, value) in enumerate(parameters.items())
        }
        self._definitions = {canonical(name): (name, text) for name, text in definitions.items()}
        self._expanded: dict[str, Expansion] = {}
        self._defining: list[str] = []
        self._indices: dict[str, int] = {}
        self._index_reads = 0
        self._terms = 0
        self._caveats = Caveats()
        self.used: set[str] = set()

    def bind(self, name: str, source: str, first: int, size: int | None = None) -> None:
        """Let `name` read one input of `source`, or a vector of `size` of them."""
        inputs = [self.graph.input(source, first + i) for i in range(size or 1)]
        self.names[canonical(name)] = inputs if size else inputs[0]

    def expand(self, text: str) -> Expansion:
        try:
            return self._apart(parse(text))
        except RecursionError:
            raise InputError("formulas and definitions are nested past the limit") from None

    def scalar(self, text: str) -> tuple[Node, Caveats]:
        expansion = self.expand(text)
        if isinstance(expansion.value, list):
            raise InputError("this is a vector where a number is needed; take its sum or norm")
        return expansion.value, expansion.caveats

    def number(self, text: str | float) -> float:
        """The value of a number, or of a formula in the parameters."""
        if not isinstance(text, str):
            return float(text)
        node, caveats = self.scalar(text)
        value, undefined = self._fixed([node, self.graph.total(caveats.undefined)], None)
        if undefined or not math.isfinite(value):
            raise InputError(f"{text} is not a finite number")
        return value

    def prepare_definitions(self) -> None:
        """Expand the definitions in order, so that a long chain of them does not recurse.

        One that needs a sum's index or `t` waits until it is used.
        """
        for name in self._definitions:
            try:
                self._definition(name, (0, 0))
            except InputError as error:
                if not error.unknown:
                    raise

    def check_unused_definitions(self, schedule_variable: str) -> None:
        for name in self._definitions.keys() - self.used:
            self._indices = {schedule_variable: 1}
            self._definition(name, (0, 0))
        self._indices = {}

    def _apart(self, tree: Tree) -> Expansion:
        outer, self._caveats = self._caveats, Caveats()
        try:
            return Expansion(self._value(tree), self._caveats)
        finally:
            self._caveats = outer

    def _value(self, tree: Tree) -> Value:
        if len(self.graph.nodes) > MAX_OPERATIONS:
            raise InputError(f"the formula expands past the limit of {MAX_OPERATIONS:,} operations")
        match tree:
            case syntax.Number():
                return self._checked(self.graph.constant(float(tree.text)), tree.span)
            case syntax.Name():
                return self._lookup(tree.name, tree.span)
            case syntax.Entry():
                return self._entry(tree)
            case syntax.Group():
                return self._value(tree.inner)
            case syntax.Negation():
                return self._each(operator.neg, [self._value(tree.inner)], tree.span)
            case syntax.Power():
                operands = [self._value(tree.base), self._value(tree.exponent)]
                return self._each(partial(power, self._caveats), operands, tree.span)
            case syntax.Comparison():
                sides = [self._value(tree.first), *(self._value(side) for _, side in tree.rest)]
                return self._each(partial(self._compare, tree), sides, tree.span)
            case syntax.Chain():
                total = self._value(tree.first)
                for sign, operand in tree.rest:
                    total = self._each(self._join(sign), [total, self._value(operand)], tree.span)
                return total
            case syntax.Call(function="if"):
                return self._choice(tree)
            case syntax.Call(function="sum"):
                return self._sum(tree)
        return self._call(tree)

    def _join(self, sign: str) -> Callable[..., Node]:
        if sign == "/":
            return partial(divide, self._caveats)
        return {"+": operator.add, "-": operator.sub, "*": operator.mul}[sign]

    def _compare(self, tree: syntax.Comparison, *sides: Node) -> Node:
        tests = (_TESTS[sign](sides[i], sides[i + 1]) for i, (sign, _) in enumerate(tree.rest))
        return reduce(operator.mul, map(self._caveats.switch, tests))

    def _each(self, build: Callable[..., Node], operands: Sequence[Value], span: Span) -> Value:
        """Apply an operation on numbers, entry by entry where operands are vectors."""
        sizes = {len(operand) for operand in operands if isinstance(operand, list)}
        if not sizes:
            return self._checked(build(*operands), span)
        if len(sizes) > 1:
            found = " and ".join(map(str, sorted(sizes)))
            raise InputError(f"vectors of sizes {found} cannot be combined", span=span)
        return [
            build(*[operand[i] if isinstance(operand, list) else operand for operand in operands])
            for i in range(sizes.pop())
        ]

    def _checked(self, node: Node, span: Span) -> Node:
        undefined = self._caveats.undefined
        overflowed = node.op == "constant" and math.isinf(node.value)
        if overflowed and not any(test.equals(1) for test in undefined):
            raise InputError("this number is past the limit of about 1e308", span=span)
        return node

    def _lookup(self, name: str, span: Span) -> Value:
        if name in self._indices:
            self._index_reads += 1
            return self.graph.constant(self._indices[name])
        if name in self.names:
            self.used.add(name)
            return self.names[name]
        if name in self._definitions:
            expansion = self._definition(name, span)
            self.used.add(name)
            self._caveats.include(expansion.caveats)
            return expansion.value
        if name in CONSTANTS:
            return self.graph.constant(CONSTANTS[name])
        if name in FUNCTION_NAMES:
            raise InputError(f"{name} is a function: write {name}(…)", span=span, unknown=name)
        known = [*self.names, *self._definitions, *self._indices]
        if 1 < len(name) <= 8 and all(letter in known for letter in name):
            hint = f"; did you mean {'*'.join(name)}?"
        else:
            hint = suggest(name, [*known, *CONSTANTS, *FUNCTION_NAMES], cutoff=0.6)
        raise InputError(f"unknown name '{name}'{hint}", span=span, unknown=name)

    def _definition(self, name: str, span: Span) -> Expansion:
        if name in self._expanded and not self._hides_a_name():
            return self._expanded[name]
        if name in self._defining:
            raise InputError(f"'{name}' is defined by way of itself", span=span)
        spelling, text = self._definitions[name]
        reads = self._index_reads
        self._defining.append(name)
        try:
            with blame("define", spelling):
                expansion = self.expand(text)
        finally:
            self._defining.pop()
        if reads == self._index_reads:
            self._expanded[name] = expansion
        return expansion

    def _hides_a_name(self) -> bool:
        return any(index in self.names for index in self._indices)

    def _entry(self, tree: syntax.Entry) -> Node:
        name, vector = tree.vector.name, self._value(tree.vector)
        if not isinstance(vector, list):
            raise InputError(f"{name} is not a vector; give it a size", span=tree.span)
        index = self._whole(tree.index, "an index")
        if not 1 <= index <= len(vector):
            cause = f"there is no {name}[{index}]: its entries count from 1 to {len(vector)}"
            raise InputError(cause, span=tree.span)
        return vector[index - 1]

    def _whole(self, tree: Tree, what: str) -> int:
        value = self._value(tree)
        number = math.nan if isinstance(value, list) else self._fixed([value], tree.span)[0]
        if not number.is_integer():
            raise InputError(f"{what} must be a whole number, not {number:g}", span=tree.span)
        return int(number)

    def _fixed(self, nodes: list[Node], span: Span | None) -> list[float]:
        if all(node.op == "constant" for node in nodes):
            return [node.value for node in nodes]
        if any(map(_varies, nodes)):
            raise InputError("this may depend only on numbers and parameters", span=span)
        return [float(value) for value in evaluate(nodes, {"parameter": self.parameters})]

    def _choice(self, call: syntax.Call) -> Value:
        if len(call.arguments) != 3:
            raise InputError("write if(test, a, b)", span=call.span)
        test = self._value(call.arguments[0])
        if isinstance(test, list):
            raise InputError("the test must be one number; use sum over entries", span=call.span)
        if test.op == "constant":  # the other branch may not even exist, as x[i - 1] at i = 1
            return self._value(call.arguments[1 if test.value else 2])
        branches = [self._apart(branch) for branch in call.arguments[1:]]
        # Only the branch that is taken need be defined.
        outside = [self.graph.total(branch.caveats.undefined) for branch in branches]
        if not all(node.equals(0) for node in outside):
            self._caveats.undefined.append(test.select(*outside))
        for branch in branches:
            self._caveats.include(replace(branch.caveats, undefined=[]))
        return self._each(test.select, [branch.value for branch in branches], call.span)

    def _sum(self, call: syntax.Call) -> Value:
        if len(call.arguments) == 1:
            return self.graph.total(_entries(self._value(call.arguments[0])))
        if len(call.arguments) != 4 or not isinstance(call.arguments[1], syntax.Name):
            raise InputError("write sum(term, i, first, last), or sum(vector)", span=call.span)
        term, index = call.arguments[0], call.arguments[1].name
        first, last = (self._whole(limit, "a sum's limit") for limit in call.arguments[2:])
        self._terms += max(last - first + 1, 0)
        if self._terms > MAX_TERMS:
            cause = f"the sums expand past the limit of {MAX_TERMS:,} terms"
            raise InputError(cause, span=call.span)
        outer, reads = self._indices, self._index_reads
        total: Value = self.graph.constant(0)
        try:
            for i in range(first, last + 1):
                self._indices = {**outer, index: i}
                total = self._each(operator.add, [total, self._value(term)], call.span)
        finally:
            self._indices = outer
        if not outer:  # every index read inside was the sum's own
            self._index_reads = reads
        return total

    def _call(self, call: syntax.Call) -> Value:
        name, function = call.function, FUNCTIONS[call.function]
        given, needed = len(call.arguments), function.arguments
        if given < needed or (given > needed and not function.gathers):
            count = f"{'at least ' * function.gathers}{needed} argument{'s' * (needed > 1)}"
            raise InputError(f"{name} takes {count}, not {given}", span=call.span)
        operands = [self._value(argument) for argument in call.arguments]
        build = partial(function.build, self._caveats)
        if not function.gathers:
            return self._each(build, operands, call.span)
        if name == "pnorm" and isinstance(operands[0], list):
            raise InputError("write pnorm(p, vector), with p first", span=call.span)
        if name == "norm" and given == 2 and isinstance(operands[0], list):
            self._refuse_norm_order(operands[1], call.span)
        return build(*[entry for operand in operands for entry in _entries(operand)])

    def _refuse_norm_order(self, second: Value, span: Span) -> None:
        if not isinstance(second, list) and not _varies(second):
            p = f"{self._fixed([second], span)[0]:g}"
            raise InputError(
                f"norm(x, {p}) is ambiguous: write pnorm({p}, x) for the {p}-norm, "
                f"or sqrt(norm(x)^2 + {p}^2) for the length with one more entry",
                span=span,
            )


def _varies(node: Node) -> bool:
    return node.reads("point") or node.reads("draw")
