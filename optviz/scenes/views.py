"""The views, by the names that `--view` and the export dialog use."""

from collections.abc import Callable

from optviz.errors import InputError, suggest
from optviz.experiment.model import Experiment
from optviz.scenes.convergence import convergence
from optviz.scenes.frame import Frame
from optviz.scenes.landscape import landscape
from optviz.scenes.section import section
from optviz.scenes.sets import sets
from optviz.scenes.shapes import Scene
from optviz.scenes.surface import surface
from optviz.solving.results import Solution

ViewFunction = Callable[[Solution, Frame], Scene]
VIEWS: dict[str, ViewFunction] = {
    "landscape": landscape,
    "surface": surface,
    "sets": sets,
    "convergence": convergence,
    "section": section,
}


def shown_views(experiment: Experiment) -> list[str]:
    """The views that the window has on show for it, which a figure has by default."""
    return ["sets"] if experiment.tab == "sets" else [experiment.tab, experiment.view.side]


def view_named(name: str) -> ViewFunction:
    word = name.strip().lower()
    if word not in VIEWS:
        hint = suggest(word, VIEWS) or "."
        raise InputError(f"unknown view '{name}'{hint} Choose from {', '.join(VIEWS)}")
    return VIEWS[word]
