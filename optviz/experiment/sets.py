"""A `[[set]]`, and the `[view.sets]` table."""

from pydantic import Field

from optviz.experiment.fields import Range, Section


class SetSpec(Section):
    pass


class SetsView(Section):
    x_range: Range | None = Field(None, description="What the view must show across.")
    y_range: Range | None = Field(None, description="What the view must show upward.")
