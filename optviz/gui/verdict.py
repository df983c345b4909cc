"""The convexity verdict, under the formula."""

from optviz.gui.context import Context
from optviz.gui.widgets import Remark


class Verdict(Remark):
    def __init__(self, context: Context) -> None:
        super().__init__()
