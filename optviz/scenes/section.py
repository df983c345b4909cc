"""The section view."""

from optviz.scenes.axes import Axis
from optviz.scenes.frame import Box, Frame
from optviz.scenes.shapes import Scene
from optviz.solving.results import Solution


def section(solution: Solution, frame: Frame) -> Scene:
    return Scene(Box(0, 1, 0, 1), Axis(), Axis())
