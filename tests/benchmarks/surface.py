"""The Surface and Section views in the real window: turning, playing and dragging."""

import math
import time

from PySide6.QtWidgets import QApplication

import optviz
from tests.benchmarks.window import frames, long_race, opened, rest, spread, wait_until

STEPS = 60


def pictures(window, edits):
    """From each edit to its new pictures painted."""
    taken = []
    for changes in edits:
        began = time.perf_counter()
        window.context.document.edit(changes, ongoing=True)
        wait_until(lambda: not window.is_busy)
        QApplication.processEvents()
        taken.append(time.perf_counter() - began)
    return taken


def rows():
    with opened("tangent-plane") as window:
        document, playback = window.context.document, window.context.playback
        cases = {"two short runs": document.experiment, "six runs of 10⁶": long_race()}
        for name, experiment in cases.items():
            document.open(experiment.edited({("view", "tab"): "surface"}))
            rest(window, 1)
            playback.seek(math.inf)
            turns = [{("view", "surface", "azimuth"): 3 * k} for k in range(STEPS)]
            yield f"Turning the surface, {name}", spread(pictures(window, turns)), "", "", ""
            seeks = [lambda k=k: playback.seek(playback.time_at(k / STEPS)) for k in range(STEPS)]
            yield (
                f"A frame of the surface, {name}",
                spread(frames(window, seeks)),
                "",
                "",
                "≤ 16.7 ms",
            )
        document.open(optviz.load("sublevel-sets"))
        rest(window, 1)
        drags = [{("view", "section", "b"): [1.2, 0.6 - k / 30]} for k in range(1, STEPS)]
        yield "Dragging the section's end", spread(pictures(window, drags)), "", "", ""
