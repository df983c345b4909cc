"""The `[view]` table: what the plots show. Nothing in it changes a result."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from optviz.experiment.fields import Section, choice

Quantity = Literal["error", "f", "distance", "gradient"]
Clock = Literal["t", "evaluations"]
Anchor = Literal["optimum", "start"]


def _increasing(ends: tuple[float, float]) -> tuple[float, float]:
    if not -1e150 < ends[0] < ends[1] < 1e150:
        raise ValueError("must be [low, high], with low below high")
    return ends


Range = Annotated[tuple[float, float], AfterValidator(_increasing)]


class View(Section):
    axes: tuple[str, str] | None = Field(None, description="The two variables of a slice.")
    through: Annotated[Anchor, choice(Anchor)] = Field(
        "optimum", description="The point whose other coordinates a slice keeps."
    )
    x_range: Range | None = Field(None, description="What the landscape must show across.")
    y_range: Range | None = Field(None, description="What the landscape must show upward.")
    sublevel: bool = Field(True, description="Shade the points at least as good as the iterate.")
    hyperplane: bool = Field(True, description="Draw the hyperplane normal to ∇f at the iterate.")
    level: float | None = Field(
        None, description="Hold the shaded set at this value of f. Empty follows the iterate."
    )
    follow: int = Field(1, ge=1, description="The number of the run whose iterate these follow.")
    t: int | None = Field(
        None, ge=0, description="The time shown. By default a figure shows the end."
    )
    quantity: Annotated[Quantity, choice(Quantity)] = Field(
        "error", description="What the convergence curves measure."
    )
    best: bool = Field(False, description="Show the best value so far.")
    against: Annotated[Clock, choice(Clock)] = Field("t", description="Count updates or readings.")
    log_x: bool = Field(False, description="A logarithmic horizontal axis.")
    log_y: bool = Field(True, description="A logarithmic vertical axis.")
