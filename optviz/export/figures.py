"""Writes views side by side as a figure fit for a paper."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from optviz.errors import InputError
from optviz.export.drawing import draw_scene, legend_handle
from optviz.files import format_of, replacing
from optviz.scenes.axes import number
from optviz.scenes.frame import QUICK, Box, Frame
from optviz.scenes.shapes import Key, Scene, Trail
from optviz.scenes.theme import LIGHT, Theme
from optviz.scenes.views import view_named
from optviz.solving.results import Solution

FORMATS = ("png", "svg", "pdf")
SIZE_LIMITS, DPI_LIMITS, MAX_PIXELS = (1.5, 60.0), (30.0, 2400.0), 150_000_000
_PIXELS_PER_INCH = 96
_DENSITY = 2.0  # finer than a screen, so that contours and paths bear magnifying
_FONT = 8
_TICK_ROOM = (0.62, 0.4)  # inches for a tick on the horizontal and the vertical axis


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
            raise InputError("the size is past the limit: each side is {:g} to {:g} inches".format(*SIZE_LIMITS))
        if not DPI_LIMITS[0] <= self.dpi <= DPI_LIMITS[1]:
            raise InputError("the resolution is past the limit of {:g} to {:g} dpi".format(*DPI_LIMITS))
        if self.inches[0] * self.inches[1] * self.dpi**2 > MAX_PIXELS:
            raise InputError(f"size and resolution pass the limit of {MAX_PIXELS:,} pixels")


def check_figure(path: Path, views: Sequence[str], size: tuple[float, float] | None, dpi: float) -> None:
    """Refuse at once what `save_figure` would refuse after the work is done."""
    format_of(path, FORMATS)
    Layout(views, size, dpi).check()


def save_figure(solution: Solution, path: Path, layout: Layout) -> None:
    kind = format_of(path, FORMATS)
    with replacing(path) as draft, draft.open("wb") as file:
        write_figure(solution, file, kind, layout)


def write_figure(solution: Solution, file: IO[bytes], kind: str, layout: Layout) -> None:
    layout.check()
    with matplotlib.rc_context():
        matplotlib.rcdefaults()  # the user's own settings, such as usetex, must not reach labels
        matplotlib.rcParams.update(_style(layout.theme))
        undated: dict[str, Any] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}.get(kind, {})
        _figure(solution, layout).savefig(file, format=kind, dpi=layout.dpi, metadata=undated)


def _style(theme: Theme) -> Any:
    return {
        "font.size": _FONT,
        "text.parse_math": False,
        "pdf.fonttype": 42,  # journals refuse Type 3
        "svg.hashsalt": "optviz",
        "hatch.linewidth": 0.4,
        "axes.linewidth": 0.6,
        "axes.axisbelow": True,
        "axes.labelpad": 2.5,
        "grid.color": theme.grid,
        "grid.linewidth": 0.5,
        **dict.fromkeys(("figure.facecolor", "axes.facecolor"), theme.paper),
        **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), theme.ink),
        **dict.fromkeys(("axes.edgecolor", "xtick.color", "ytick.color"), theme.muted),
        **dict.fromkeys(("xtick.labelsize", "ytick.labelsize", "legend.fontsize"), _FONT - 0.5),
        **dict.fromkeys(("xtick.major.width", "ytick.major.width"), 0.6),
        **dict.fromkeys(("xtick.major.size", "ytick.major.size"), 2.5),
    }


def _figure(solution: Solution, layout: Layout) -> Figure:
    """A scene depends on its panel's shape and the panel on the scene's labels, so sketch first."""
    figure = Figure(layout.inches, layout="constrained")
    weights = [1.18 if name == "landscape" else 1 for name in layout.views]
    panels = figure.subplots(1, len(layout.views), squeeze=False, width_ratios=weights)[0]
    t = solution.experiment.view.t
    t = max((run.nit for run in solution.runs), default=0) if t is None else t

    def scenes(effort: dict[str, float]) -> list[tuple[Scene, Frame]]:
        made = []
        for name, panel in zip(layout.views, panels, strict=True):
            width, height = panel.get_position().size * layout.inches * _PIXELS_PER_INCH
            frame = Frame(width, height, _DENSITY, layout.theme, layout.boxes.get(name))
            frame = replace(frame, **effort)  # type: ignore[arg-type]
            made.append((view_named(name)(solution, frame), frame))
            _label(panel, made[-1][0], frame)
        return made

    sketches = scenes({"effort": QUICK, "density": 0.5})
    bars = [panel.inset_axes((1.025, 0, 0.035, 1)) if scene.key else None for panel, (scene, _) in zip(panels, sketches, strict=True)]
    for bar, (scene, _) in zip(bars, sketches, strict=True):
        if bar and scene.key:
            _key(bar, scene.key)
    _legend(figure, [scene for scene, _ in sketches], t)
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    final = scenes({})
    _legend(figure, [scene for scene, _ in final], t)
    for panel, bar, (scene, frame) in zip(panels, bars, final, strict=True):
        draw_scene(panel, scene, frame, t)
        if bar and scene.key:
            _key(bar, scene.key)
    return figure


def _label(panel: Axes, scene: Scene, frame: Frame) -> None:
    box, inches = scene.box, frame.size / _PIXELS_PER_INCH
    sides = ((panel.xaxis, scene.x, box[:2]), (panel.yaxis, scene.y, box[2:]))
    for (side, axis, (low, high)), length, room in zip(sides, inches, _TICK_ROOM, strict=True):
        ticks = axis.ticks(low, high, length / room * 1.3)
        side.set_ticks([place for place, _ in ticks], [text for _, text in ticks])
        side.set_label_text(axis.label)
        side.grid(axis.grid)
    panel.set(xlim=box[:2], ylim=box[2:])
    if not panel.get_title("left"):  # wrapped once, so that it keeps the room it was given
        caption = textwrap.fill(scene.caption, max(int(inches[0] * 17), 10))
        panel.set_title(caption, loc="left", fontsize=_FONT - 1, color=frame.theme.muted, pad=4)


def _key(bar: Axes, key: Key) -> None:
    bar.clear()
    count = len(key.colours)
    bar.pcolormesh([0, 1], range(count + 1), [[k] for k in range(count)], cmap=ListedColormap(key.colours), edgecolors="face")
    shown = range(0, len(key.levels), 3)
    bar.set_yticks([k + 1 for k in shown], [number(key.levels[k], key.digits) for k in shown], fontsize=_FONT - 1.5)
    bar.yaxis.tick_right()
    bar.set_xticks([])
    bar.set_xlabel(key.title, loc="left")


def _legend(figure: Figure, scenes: list[Scene], t: int) -> None:
    entries = {(s.label, s.colour): s for scene in scenes for s in scene.legend(scene.at(t))}
    shapes = sorted(entries.values(), key=lambda s: s.run if isinstance(s, Trail) else 1e9)
    labels = [textwrap.shorten(shape.label, 60, placeholder="…") or shape.label for shape in shapes]
    figure.legends.clear()
    for columns in range(len(shapes), 0, -1):
        rows = -(-len(shapes) // columns)
        if columns > -(-len(shapes) // rows):
            continue
        # matplotlib fills columns first; a reader goes along rows.
        order = [k for column in range(columns) for k in range(column, len(shapes), columns)]
        legend = figure.legend(
            [legend_handle(shapes[k]) for k in order],
            [labels[k] for k in order],
            loc="outside lower center",
            ncols=columns,
            frameon=False,
            handlelength=1.6,
            handletextpad=0.5,
            columnspacing=1.3,
            borderaxespad=0.1,
        )
        if columns == 1 or legend.get_window_extent().width <= 0.98 * figure.bbox.width:
            return
        legend.remove()
