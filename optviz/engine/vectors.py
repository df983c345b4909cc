"""Arithmetic on vectors of a given length."""

import math

from optviz.engine.jit import part, routine
from optviz.engine.pointers import Vector


@part
def dot(a: Vector, b: Vector, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += a[i] * b[i]
    return total


@routine
def length(a: Vector, count: int) -> float:
    """The Euclidean norm, safe from overflow and underflow."""
    largest = 0.0
    for i in range(count):
        if not abs(a[i]) <= largest:
            largest = abs(a[i])
            if not largest < math.inf:
                return math.inf
    if largest == 0:
        return 0.0
    total = 0.0
    for i in range(count):
        total += (a[i] / largest) * (a[i] / largest)
    return largest * math.sqrt(total)


@part
def copy(source: Vector, target: Vector, count: int) -> None:
    for i in range(count):
        target[i] = source[i]


@part
def clear(target: Vector, count: int) -> None:
    for i in range(count):
        target[i] = 0.0
