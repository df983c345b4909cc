"""Random variables: their laws, and the fixed sample on which a mean is estimated."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from optviz.arrays import Floats
from optviz.engine.layout import Law
from optviz.errors import InputError, suggest
from optviz.formula.scope import Scope
from optviz.formula.tokens import tokens

SAMPLE_POINTS = 2**14
MAX_DRAWS = 2000


class _Rule(NamedTuple):
    usage: str
    holds: Callable[..., bool]
    condition: str


_RULES = {
    Law.NORMAL: _Rule("normal(mean, sd)", lambda _, sd: sd >= 0, "sd ≥ 0"),
    Law.UNIFORM: _Rule("uniform(low, high)", lambda low, high: low <= high, "low ≤ high"),
    Law.EXPONENTIAL: _Rule("exponential(mean)", lambda mean: mean > 0, "mean > 0"),
    Law.LAPLACE: _Rule("laplace(centre, scale)", lambda _, scale: scale >= 0, "scale ≥ 0"),
    Law.BERNOULLI: _Rule("bernoulli(p)", lambda p: 0 <= p <= 1, "0 ≤ p ≤ 1"),
    Law.STUDENT: _Rule("student(df)", lambda df: df > 0, "df > 0"),
}


def read_law(text: str, scope: Scope) -> tuple[float, float, float]:
    """`normal(0, 2)` as the engine takes it: the law's number, then its two arguments."""
    name, opened, rest = text.strip().partition("(")
    word, names = name.strip().lower(), {law.name.lower(): law for law in Law}
    if word not in names:
        usages = ", ".join(rule.usage for rule in _RULES.values())
        raise InputError(f"unknown law '{name}'{suggest(word, names) or '.'} Choose from {usages}")
    rule = _RULES[names[word]]
    try:
        arguments = split_arguments(rest.removesuffix(")"))
        if not (opened and rest.endswith(")")) or len(arguments) != rule.usage.count(",") + 1:
            raise InputError(f"write {rule.usage}")
        numbers = [scope.number(argument) for argument in arguments]
    except InputError as error:
        if not error.key:
            error.span = None  # it counts from the argument, not from the text
        raise
    if not rule.holds(*numbers):
        raise InputError(f"{rule.usage} needs {rule.condition}")
    return float(names[word]), numbers[0], numbers[-1]


def split_arguments(text: str) -> list[str]:
    depth, cuts = 0, [-1]
    for token in tokens(text):
        depth += (token.text in ("(", "[")) - (token.text in (")", "]"))
        if token.kind == "end" or (token.text == "," and depth == 0):
            cuts.append(token.start)
    return [text[cuts[i] + 1 : cuts[i + 1]] for i in range(len(cuts) - 1)]


@lru_cache(maxsize=2)
def _strata(columns: int) -> Floats:
    """Sobol points moved to the middle of their strata: each column has one in each stratum."""
    if columns == 1:  # in Sobol's order too, so that any first 2ᵏ rows are spread evenly
        bits = SAMPLE_POINTS.bit_length() - 1
        order = np.arange(SAMPLE_POINTS)
        cells = sum(((order >> bit) & 1) << (bits - 1 - bit) for bit in range(bits))
        return np.asarray((np.reshape(cells, (-1, 1)) + 0.5) / SAMPLE_POINTS)
    from scipy.stats import qmc  # slow to import, and most problems have no need of it

    points = qmc.Sobol(columns, rng=0).random(SAMPLE_POINTS)
    return (np.floor(points * SAMPLE_POINTS) + 0.5) / SAMPLE_POINTS


@np.errstate(over="ignore", invalid="ignore")  # the check of the start reports it
def stratified_sample(laws: Floats, count: int = SAMPLE_POINTS) -> Floats:
    """(count, len(laws)) draws. A `count` below the full sample's is a smaller power of two."""
    from scipy import special

    strata = (np.floor(_strata(len(laws))[:count] * count) + 0.5) / count
    sample = np.empty_like(strata)
    for column, ((law, first, second), u) in enumerate(zip(laws, strata.T, strict=True)):
        match Law(int(law)):
            case Law.NORMAL:
                drawn = first + second * special.ndtri(u)
            case Law.UNIFORM:
                drawn = first + (second - first) * u
            case Law.EXPONENTIAL:
                drawn = -first * np.log1p(-u)
            case Law.LAPLACE:
                drawn = first - second * np.sign(u - 0.5) * np.log1p(-np.abs(2 * u - 1))
            case Law.BERNOULLI:
                drawn = u < first
            case Law.STUDENT:
                drawn = special.stdtrit(first, u)
        sample[:, column] = drawn
    return sample
