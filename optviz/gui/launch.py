"""Starts Qt and opens the window."""

import gc
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from optviz.experiment.model import Experiment
from optviz.gui.preflight import check_desktop

if TYPE_CHECKING:
    from optviz.gui.window import MainWindow

# Each Qt call gives up the GIL, and would wait the default 5 ms to get it back from a worker.
_SWITCH_SECONDS = 0.0002
_open_windows: list["MainWindow"] = []  # a script need not hold on to them


def launch(experiment: Experiment, block: bool) -> "MainWindow":
    widgets = sys.modules.get("PySide6.QtWidgets")
    if not (widgets and widgets.QApplication.instance()):
        check_desktop()
    from PySide6.QtCore import QEventLoop
    from PySide6.QtWidgets import QApplication

    from optviz.gui.window import MainWindow

    if QApplication.instance() is None:
        QApplication(["optviz"])
    sys.setswitchinterval(min(sys.getswitchinterval(), _SWITCH_SECONDS))
    window = MainWindow(experiment)
    _open_windows.append(window)
    window.closed.connect(lambda: _open_windows.remove(window))
    window.show()
    if block:
        gc.freeze()  # a full collection would otherwise walk every library's objects mid-frame
        loop = QEventLoop()
        window.closed.connect(loop.quit)
        with _quitting_on_interrupt(window):
            loop.exec()
        gc.unfreeze()
    return window


@contextmanager
def _quitting_on_interrupt(window: "MainWindow") -> Iterator[None]:
    """Python hears a signal only while it runs, so the signal has to wake Qt's loop first."""
    from PySide6.QtCore import QSocketNotifier

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    bell, rope = socket.socketpair()
    with bell, rope:
        rope.setblocking(False)
        notifier = QSocketNotifier(bell.fileno(), QSocketNotifier.Type.Read)
        notifier.activated.connect(lambda: bell.recv(1))
        old_rope = signal.set_wakeup_fd(rope.fileno())
        old_handler = signal.signal(signal.SIGINT, lambda *_: window.interrupt())
        try:
            yield
        finally:
            notifier.setEnabled(False)
            signal.signal(signal.SIGINT, old_handler)
            signal.set_wakeup_fd(old_rope)
