"""Why the optimum is one: −∇f, what holds it back, and the hyperplanes that support and separate."""

import numpy as np

from optviz.analysis.convex_sets import Polygon
from optviz.analysis.polygons import length
from optviz.analysis.separation import widest_gap
from optviz.arrays import Floats
from optviz.problems.feasible import Face
from optviz.problems.optimum import Optimum
from optviz.scenes.axes import number
from optviz.scenes.ground import Ground
from optviz.scenes.halfplanes import Halfplanes
from optviz.scenes.shapes import Arrows, Line, Overlay, Shape, Text

_ARROW, _LONGEST_ARROW = 62, 110  # pixels
_MOST_NAMED = 4
_TOUCHING = 0.5  # pixels


def optimality(ground: Ground, corners: Floats) -> Overlay:
    """`corners` are the feasible set's, in the picture."""
    optimum, view = ground.solution.optimum, ground.solution.experiment.view
    if optimum is None or optimum.face is None:
        return Overlay()
    face = optimum.face
    push = face.multipliers @ face.normals  # −∇f
    backdrop: list[Shape] = []
    shapes: list[Shape] = []
    remarks = []
    if view.multipliers:
        support = Halfplanes(ground, push[None], np.array([push @ optimum.x]))
        accent = ground.frame.theme.accent
        backdrop += _active_edges(ground, optimum, face, corners)
        if not _is_own_wall(ground, corners):
            backdrop.append(Line(support.lines(), accent, 1.3, label="supporting hyperplane"))
        if ground.problem.dimension == 2 and len(optimum.multipliers) <= _MOST_NAMED:
            shapes += _forces(ground, optimum, face)
        else:
            remarks.append(_in_words(optimum))
    if view.level is not None and view.sublevel and not ground.problem.is_drift:
        gap = ground.problem.sign * (optimum.f - view.level)
        if gap > 0 and ground.problem.is_convex:
            shapes += _separator(ground, optimum, push, gap, corners)
        elif gap > 0:
            remarks.append(
                "f is not known to be convex, so no hyperplane need separate the two sets"
            )
    return Overlay(backdrop, lambda t: shapes, remarks)


def _is_own_wall(ground: Ground, corners: Floats) -> bool:
    """A line, or the end of an interval, supports itself."""
    return len(corners) < 3 or ground.problem.dimension == 1


def _in_words(optimum: Optimum) -> str:
    named = [f"{label} (λ = {number(price)})" for label, price in optimum.multipliers.items()]
    more = f" and {len(named) - 2:,} more" * (len(named) > 2)
    return f"active: {', '.join(named[:2])}{more}"


def _active_edges(ground: Ground, optimum: Optimum, face: Face, corners: Floats) -> list[Shape]:
    feasible, plane = ground.problem.feasible, ground.plane
    if feasible is None or len(corners) < 3:
        return []
    on = (
        np.abs(Halfplanes(ground, face.normals, face.normals @ optimum.x).excess(corners))
        < _TOUCHING
    )
    if face.curves.any():
        values, slopes = feasible.curve_readings(plane.lift(corners[:, : len(plane.axes)]))
        steepness = np.linalg.norm(plane.project(slopes) * ground.pixel[: len(plane.axes)], axis=-1)
        on = np.vstack([on, (np.abs(values) < _TOUCHING * steepness)[face.curves > 0]])
    active = (on & np.roll(on, -1, 1)).any(0)
    ring = np.stack([corners, np.roll(corners, -1, 0)], 1)
    ends = np.concatenate([ring, np.full((len(ring), 1, 2), np.nan)], 1)[active].reshape(-1, 2)
    return [Line(ends, ground.frame.theme.ink, 3, label="active")] if active.any() else []


def _forces(ground: Ground, optimum: Optimum, face: Face) -> list[Shape]:
    """−∇f as the sum of each active constraint's λ·∇g, all to one scale."""
    theme, foot = ground.frame.theme, ground.place(optimum.x[None])
    owners = np.array(face.owners)
    parts = [
        face.multipliers[owners == k] @ face.normals[owners == k]
        for k in dict.fromkeys(face.owners)
    ]
    ways = ground.plane.project(np.array([sum(parts), *parts]) * ground.problem.scale**2)
    lengths = length(ways / ground.pixel)
    if not ground.box.holds(foot[0]) or not lengths[0] > 0:
        return []
    tips = foot + ways * min(_ARROW / lengths[0], _LONGEST_ARROW / lengths.max())
    names = [f"{label}: λ = {number(price)}" for label, price in optimum.multipliers.items()]
    total = "mean drift" if ground.problem.is_drift else "∇f" if ground.problem.sign < 0 else "−∇f"
    shapes: list[Shape] = [Arrows(tips[:1], theme.accent, foot, 2, 10)]
    if len(parts) == 1:
        return [*shapes, _label(ground, tips[0], ways[0], f"{total}; {names[0]}", theme.ink)]
    feet = foot.repeat(len(parts), 0)
    shapes.append(Arrows(tips[1:], theme.ink, feet, 1.2, 8, label="λ·∇g"))
    shapes.append(_label(ground, tips[0], ways[0], total, theme.accent))
    # Each name leans away from the sum, so that they stay clear of one another.
    leans = ways[1:] / length(ways[1:])[:, None].clip(1e-300) - 0.9 * ways[0] / length(ways[0])
    return shapes + [
        _label(ground, *label, theme.ink) for label in zip(tips[1:], leans, names, strict=False)
    ]


def _label(ground: Ground, point: Floats, way: Floats, words: str, colour: str) -> Text:
    x, y = (way / ground.pixel).tolist()
    return Text(point[None], colour, words, ground.frame.theme.paper, (x, y))


def _separator(
    ground: Ground, optimum: Optimum, push: Floats, gap: float, corners: Floats
) -> list[Shape]:
    """Between the feasible set and a sublevel set `gap` below the optimum."""
    ink, label = ground.frame.theme.ink, "separates the two sets"
    level = ground.problem.sign * optimum.f - gap
    below = ground.field.below(level) if ground.field else np.empty((0, 2))
    below = below[np.isfinite(below[:, 0])]
    if ground.problem.dimension == 2 and len(below) and len(corners):
        normal, width = widest_gap(Polygon(corners), Polygon(below))
        touch = below[(below @ normal).argmin()]
        # Only if the nearest points are in view is it sure to separate what is not.
        margin = 8 * ground.pixel
        ends = np.array([touch, touch - width * normal])
        if width > 0 and ground.box.holds(np.vstack([ends - margin, ends + margin])).all():
            line = ground.box.line(ends.mean(0), normal[::-1] * (-1, 1))
            return [Line(line, ink, 1.4, dashed=True, label=label)]
    if ground.field is not None and not len(below):
        return []
    # By convexity, f ≤ f* − gap only where −∇f·(x − x*) ≥ gap.
    halfway = Halfplanes(ground, push[None], np.array([push @ optimum.x + gap / 2]))
    return [Line(halfway.lines(), ink, 1.4, dashed=True, label=label)]
