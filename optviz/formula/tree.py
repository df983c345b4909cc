"""A formula as it was written. Sums and products are flat, so length is not depth."""

from dataclasses import dataclass

Span = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Number:
    span: Span
    text: str


@dataclass(frozen=True, slots=True)
class Name:
    span: Span
    name: str


@dataclass(frozen=True, slots=True)
class Entry:
    span: Span
    vector: Name
    index: "Tree"


@dataclass(frozen=True, slots=True)
class Call:
    span: Span
    function: str
    arguments: tuple["Tree", ...]


@dataclass(frozen=True, slots=True)
class Group:
    span: Span
    inner: "Tree"


@dataclass(frozen=True, slots=True)
class Negation:
    span: Span
    inner: "Tree"


@dataclass(frozen=True, slots=True)
class Power:
    span: Span
    base: "Tree"
    exponent: "Tree"


@dataclass(frozen=True, slots=True)
class Chain:
    """Operands joined, left to right, by signs of one precedence: `+ -` or `* /`."""

    span: Span
    first: "Tree"
    rest: tuple[tuple[str, "Tree"], ...]


@dataclass(frozen=True, slots=True)
class Comparison(Chain):
    """`a < b <= c` holds when each neighbouring pair does."""


Tree = Number | Name | Entry | Call | Group | Negation | Power | Chain
