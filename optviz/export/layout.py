"""What a figure shows and how large it is. Checking this needs no matplotlib."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from optviz.errors import InputError
from optviz.scenes.frame import Box
from optviz.scenes.theme import LIGHT, Theme
from optviz.scenes.views import view_named

FORMATS = ("png", "svg", "pdf")
SIZE_LIMITS, DPI_LIMITS, MAX_PIXELS = (1.5, 60.0), (30.0, 2400.0), 150_000_000


@dataclass(frozen=True)
class Layout:
    views: Sequence[str] = ("landscape", "convergence")
    size: tuple[float, float] | None = None  # inches
    dpi: float = 300
    theme: Theme = LIGHT
    boxes: Mapping[str, Box] = field(default_factory=dict)  # ranges to show just as they are

    @property
    def inches(self) -> tuple[float, float]:
        return self.size or ((4.4, 3.7) if len(self.views) == 1 else (3.6 * len(self.views), 3.4))

    def check(self) -> None:
        if not self.views:
            raise InputError("choose at least one view")
        for name in self.views:
            view_named(name)
        if not all(SIZE_LIMITS[0] <= side <= SIZE_LIMITS[1] for side in self.inches):
            raise InputError(
                "the size is past the limit: each side is {:g} to {:g} inches".format(*SIZE_LIMITS)
            )
        if not DPI_LIMITS[0] <= self.dpi <= DPI_LIMITS[1]:
            raise InputError(
                "the resolution is past the limit of {:g} to {:g} dpi".format(*DPI_LIMITS)
            )
        if self.inches[0] * self.inches[1] * self.dpi**2 > MAX_PIXELS:
            raise InputError(f"size and resolution pass the limit of {MAX_PIXELS:,} pixels")
