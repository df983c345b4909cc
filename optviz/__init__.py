"""Watch convex and stochastic optimisation as it happens."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from optviz.errors import InputError

if TYPE_CHECKING:
    from optviz.api import Experiment, Result, load, run, save, show

__all__ = ["Experiment", "InputError", "Result", "load", "run", "save", "show"]


def __getattr__(name: str) -> Any:
    """Load the engine on first use, so that `optviz --help` and `optviz presets` are instant."""
    if name in __all__:
        return getattr(import_module("optviz.api"), name)
    raise AttributeError(f"module 'optviz' has no attribute '{name}'")
