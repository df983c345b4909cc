"""Convexity on the landscape and the graph."""

from optviz.scenes.ground import Ground
from optviz.scenes.shapes import Overlay


def convexity_overlay(ground: Ground) -> Overlay:
    return Overlay()
