"""The views, by the names that `--view` and the export dialog use."""

from collections.abc import Callable

from optviz.errors import InputError, suggest
from optviz.scenes.convergence import convergence
from optviz.scenes.frame import Frame
from optviz.scenes.landscape import landscape
from optviz.scenes.shapes import Scene
from optviz.solving.results import Solution

ViewFunction = Callable[[Solution, Frame], Scene]
VIEWS: dict[str, ViewFunction] = {"landscape": landscape, "convergence": convergence}


def view_named(name: str) -> ViewFunction:
    word = name.strip().lower()
    if word not in VIEWS:
        hint = suggest(word, VIEWS) or "."
        raise InputError(f"unknown view '{name}'{hint} Choose from {', '.join(VIEWS)}")
    return VIEWS[word]
