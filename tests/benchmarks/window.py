"""The real window: how soon an edit is on screen, and what a frame costs with long runs."""

import math
import os
import tempfile
import time
from contextlib import contextmanager

import numpy as np
from PySide6.QtCore import QEventLoop, QSettings, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

import optviz

SIZE = (1440, 880)
FRAMES = 300


@contextmanager
def opened(preset):
    """The real window, with settings of its own."""
    if not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    with tempfile.TemporaryDirectory() as folder:
        QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, folder)
        window = optviz.show(preset, block=False)
        window.resize(*SIZE)
        window.reset_layout()
        yield window
        window.context.document.mark_saved(window.context.document.experiment, None)
        window.close()


def wait_until(condition):
    """Unlike `QTest.qWait`, a real event loop lets go of the GIL."""
    loop, timer = QEventLoop(), QTimer(interval=1, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: condition() and loop.quit())
    timer.start()
    loop.exec()
    timer.stop()


def rest(window, seconds=0.3):
    until = time.perf_counter() + seconds
    wait_until(lambda: time.perf_counter() > until and not window.is_busy)


def spread(seconds):
    median, slow = 1000 * np.quantile(seconds, [0.5, 0.95])
    return f"{median:.1f} ms, 95% within {slow:.1f}"


def edits(window):
    """From the key to both plots painted with the finished runs of a formula never seen before."""
    session, taken = window.context.session, []
    window.edit_formula()
    for k in range(30):
        QTest.keyClicks(
            window.problem.formula, f"(1 - x)^2 + {3 + k}(y - x^2)^2 + sin(x*y)/{k + 2}"
        )
        rest(window)
        began = time.perf_counter()
        QTest.keyClick(window.problem.formula, "0")
        wait_until(lambda: not (session.is_solving or any(plot.is_busy for plot in window.plots)))
        QApplication.processEvents()
        taken.append(time.perf_counter() - began)
        window.problem.formula.selectAll()
    return taken


def frames(window, acts):
    """Each act, with the painting of the whole window that it causes."""
    taken = []
    for act in acts:
        began = time.perf_counter()
        act()
        QApplication.processEvents()
        taken.append(time.perf_counter() - began)
        wait_until(lambda began=began: time.perf_counter() > began + 1 / 60)
    return taken


def played(window):
    """Frames a second that reach the screen while playing the last nine tenths of the runs."""
    playback, canvas, painted = window.context.playback, window.landscape.canvas, []
    paint = canvas.paint_layer
    canvas.paint_layer = lambda painter: (paint(painter), painted.append(time.perf_counter()))
    playback.seek(playback.end // 10)
    playback.play()
    wait_until(lambda: not playback.is_playing)
    del canvas.paint_layer
    return (len(painted) - 1) / (painted[-1] - painted[0])


def longest_pause(window, act):
    ticks = [time.perf_counter()]
    act()
    wait_until(lambda: ticks.append(time.perf_counter()) or not window.is_busy)
    return max(np.diff(ticks))


def long_race():
    """Six noisy runs that never settle, since an exact method would stop early."""
    race = optviz.load("race")
    methods = ["sgd", "robbins-monro", "fdsa", "spsa", "sgd", "spsa"]
    runs = [
        {"method": method, "step": f"{0.02 + 0.005 * k}/t^0.2", "iterations": 10**6}
        for k, method in enumerate(methods)
    ]
    return race.edited({("run",): runs})


def rows():
    with opened("race") as window:
        rest(window, 1)
        yield "A formula edit, to six new runs on screen", spread(edits(window)), "", "", "≤ 100 ms"

        document, playback, canvas = (
            window.context.document,
            window.context.playback,
            window.landscape.canvas,
        )
        pause = longest_pause(window, lambda race=long_race(): document.open(race))  # noqa: B008
        yield "Longest pause while six runs of 10⁶ are solved", f"{1000 * pause:.0f} ms", "", "", ""
        playback.seek(math.inf)
        rest(window)
        yield "Playing them", f"{played(window):.1f} frames a second", "", "", "≥ 60"
        shares = np.abs(np.linspace(-1, 1, FRAMES))
        scrubs = [lambda share=share: playback.seek(playback.time_at(share)) for share in shares]
        yield "A frame while scrubbing them", spread(frames(window, scrubs)), "", "", "≤ 16.7 ms"
        zooms = [
            lambda key=key: QTest.keyClick(canvas, key) for key in "+++++-----" * (FRAMES // 20)
        ]
        yield "A frame while zooming on them", spread(frames(window, zooms)), "", "", "≤ 16.7 ms"
