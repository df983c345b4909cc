"""Writes a parsed formula as the mathtext that typesets it."""

import re

from optviz.formula import tree as syntax
from optviz.formula.tree import Tree

_GREEK = re.compile(
    "alpha|beta|gamma|delta|epsilon|zeta|eta|theta|iota|kappa|lambda|mu|nu|xi|pi|rho|sigma|tau"
    "|phi|chi|psi|omega|Gamma|Delta|Theta|Lambda|Xi|Pi|Sigma|Phi|Psi|Omega"
)
_SIGNS = {"<=": r"\leq", ">=": r"\geq", "==": "=", "!=": r"\neq"}


def latex(tree: Tree) -> str:
    match tree:
        case syntax.Number():
            digits, _, exponent = tree.text.lower().partition("e")
            lead = "" if digits == "1" else rf"{digits}\cdot "
            return f"{lead}10^{{{int(exponent)}}}" if exponent else digits
        case syntax.Name():
            return latex_name(tree.name)
        case syntax.Entry():
            return f"{{{latex(tree.vector)}}}_{{{latex(tree.index)}}}"
        case syntax.Group():
            return _bracketed(latex(tree.inner))
        case syntax.Negation():
            return f"-{latex(tree.inner)}"
        case syntax.Power():
            base = latex(tree.base)
            return (
                f"{_bracketed(base) if _is_raised(tree.base) else base}^{{{_bare(tree.exponent)}}}"
            )
        case syntax.Chain() if tree.rest[0][0] in "*/":
            return _product(tree)
        case syntax.Chain():
            rest = (f"{_SIGNS.get(sign, sign)} {latex(term)}" for sign, term in tree.rest)
            return " ".join([latex(tree.first), *rest])
    return _call(tree)


def latex_name(name: str) -> str:
    """`x1` and `x_max` take subscripts, and `theta` is the letter."""
    parts = re.fullmatch(r"([^\d_]+)_?(\d+|(?<=_)[^_]+)", name)
    if parts:
        return f"{{{latex_name(parts[1])}}}_{{{latex_name(parts[2])}}}"
    if _GREEK.fullmatch(name):
        return rf"\{name} "
    return name if len(name) == 1 else r"\mathrm{" + name.replace("_", r"\_") + "}"


def _is_raised(tree: Tree) -> bool:
    is_exp = isinstance(tree, syntax.Call) and tree.function in ("exp", "sum")
    return is_exp or (isinstance(tree, syntax.Number) and "e" in tree.text.lower())


def _bracketed(inner: str) -> str:
    tall = r"\frac" in inner or r"\sum" in inner
    return rf"\left({inner}\right)" if tall else f"({inner})"


def _bare(tree: Tree) -> str:
    """Without its brackets, for places that group by themselves."""
    return latex(tree.inner if isinstance(tree, syntax.Group) else tree)


def _product(chain: syntax.Chain) -> str:
    written, alone = latex(chain.first), _bare(chain.first)
    for sign, factor in chain.rest:
        if sign == "/":
            written = rf"\frac{{{alone}}}{{{_bare(factor)}}}"
        else:
            text = (
                _bracketed(latex(factor)) if isinstance(factor, syntax.Negation) else latex(factor)
            )
            written += (r"\cdot " if text[0] in "0123456789." else r"\,") + text
        alone = written
    return written


def _call(call: syntax.Call) -> str:
    arguments = [latex(argument) for argument in call.arguments]
    match call.function, arguments:
        case "sqrt", [_]:
            return rf"\sqrt{{{_bare(call.arguments[0])}}}"
        case "abs", [inner]:
            return rf"\left|{inner}\right|"
        case "exp", [inner] if len(inner) < 30:
            return f"e^{{{inner}}}"
        case "norm", [inner]:
            return rf"\Vert {inner}\Vert "
        case "sum", [term, index, first, last]:
            body = call.arguments[0]
            loose = isinstance(body, syntax.Chain) and body.rest[0][0] not in "*/"
            return rf"\sum_{{{index}={first}}}^{{{last}}}{_bracketed(term) if loose else term}"
    return rf"\mathrm{{{call.function}}}" + _bracketed(r",\ ".join(arguments))
