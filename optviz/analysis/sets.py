"""An experiment's convex sets in the plane."""

from dataclasses import dataclass
from typing import Any

from optviz.experiment.model import Experiment


@dataclass(frozen=True, eq=False)
class Geometry:
    def summary(self) -> dict[str, Any] | None:
        """The JSON's `separation`."""
        return None

    def sentence(self) -> str:
        """The same for the terminal, or nothing."""
        return ""


def build_geometry(experiment: Experiment, previous: Geometry | None = None) -> Geometry:
    return Geometry()
