"""The real window: frames a second that reach the screen while something is dragged."""

import time

import numpy as np
from PySide6.QtCore import QPointF, Qt, QTimer
from PySide6.QtTest import QTest

import optviz
from tests.benchmarks.window import opened, rest, wait_until

SECONDS = 2
MOUSE_MILLISECONDS = 8  # a common mouse reports 125 times a second
EVERYTHING = {("view", "sets", key): True for key in ("difference", "intersection", "hull")}
PARABOLA = {("set", 1, "where"): ["y <= -(x - 3)^2 - 1"]}
# What is dragged, the preset with its changes, and where it is held.
DRAGS = [
    ("an ellipse, with A − B", "separation", {}, (2.2, 3.9)),
    ("an ellipse, with every overlay", "separation", EVERYTHING, (2.2, 3.9)),
    ("a corner", "separation", {}, (-0.9, 4)),
    ("a curved, unbounded set", "no-strong-separation", {}, (4, 3)),
    ("one such set by another", "no-strong-separation", PARABOLA, (4, 3)),
    ("a projected point", "projection", {}, (2.6, 2.9)),
    ("a norm ball", "norm-balls", {}, (0.3, -0.3)),
    ("a set with its gauge", "set-functions", {}, (0.5, -0.3)),
]


def dragged(canvas, start):
    """New pictures painted a second, while the pointer goes round in circles."""
    paint, held, pictures = canvas.paint_layer, canvas.position(*start), []

    def count(painter):
        paint(painter)
        if not pictures or pictures[-1] is not canvas.picture:
            pictures.append(canvas.picture)

    def move():
        angle = 12 * (time.perf_counter() - began)
        way = QPointF(np.cos(angle) - 1, np.sin(angle))
        QTest.mouseMove(canvas.viewport(), (held + 20 * way).toPoint())

    canvas.paint_layer, began = count, time.perf_counter()
    mouse = QTimer(interval=MOUSE_MILLISECONDS, timerType=Qt.TimerType.PreciseTimer)
    mouse.timeout.connect(move)
    QTest.mousePress(canvas.viewport(), Qt.MouseButton.LeftButton, pos=held.toPoint())
    mouse.start()
    wait_until(lambda: time.perf_counter() > began + SECONDS)
    mouse.stop()
    QTest.mouseRelease(canvas.viewport(), Qt.MouseButton.LeftButton, pos=held.toPoint())
    del canvas.paint_layer
    return len(pictures) / SECONDS


def rows():
    with opened("separation") as window:
        document = window.context.document
        for what, preset, changes, start in DRAGS:
            document.open(optviz.load(preset).edited(changes))
            rest(window, 0.6)
            rate = dragged(window.pages["sets"].plot.canvas, start)
            yield f"Dragging {what}", f"{rate:.0f} frames a second", "", "", "≥ 60"
        document.open(optviz.load("optimality"))
        rest(window, 0.6)
        rate = dragged(window.landscape.canvas, (3 - 1.5**0.5, 1.6))
        yield "Dragging a level, with its hyperplane", f"{rate:.0f} frames a second", "", "", "≥ 60"
