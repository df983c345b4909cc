"""The `[view.section]` and `[view.surface]` tables."""

from optviz.experiment.fields import Section


class SectionView(Section):
    pass


class SurfaceView(Section):
    pass
