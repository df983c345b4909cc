"""Compiles the kernels. That holds the GIL for seconds, so the window has another process do it."""

import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import optviz.scenes.ink
import optviz.scenes.views  # importing registers the kernels
from optviz.engine.jit import KERNELS


def is_compiled() -> bool:
    return all(kernel.is_ready for kernel in KERNELS)


def compile_apart(abandoned: Callable[[], bool]) -> None:
    """Fill the cache on disk. Should that fail, each kernel is compiled when first called."""
    command = [sys.executable, "-m", __name__]
    home = Path(optviz.__file__).parents[1]  # so the child finds this very copy
    with suppress(OSError), subprocess.Popen(command, cwd=home, stderr=subprocess.DEVNULL) as child:
        while child.poll() is None:
            with suppress(subprocess.TimeoutExpired):
                child.wait(0.05)
            if abandoned():
                child.kill()


def load_all() -> None:
    for kernel in KERNELS:
        kernel.load()


if __name__ == "__main__":
    load_all()
