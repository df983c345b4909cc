"""Builds a problem from an experiment's formulas, refusing what cannot be run."""

from collections.abc import Mapping, Sequence

import numpy as np

from optviz.arrays import Floats
from optviz.engine.layout import FAR
from optviz.errors import InputError, blame, suggest
from optviz.experiment.fields import Limits, Number, Numbers, Section
from optviz.experiment.model import MAX_VARIABLES, Experiment, ProblemSpec
from optviz.formula.curvature import Prover
from optviz.formula.functions import Caveats
from optviz.formula.graph import Node, degree, evaluate, ordered
from optviz.formula.jumps import jumps
from optviz.formula.scope import Scope
from optviz.formula.tokens import canonical
from optviz.problems.constraints import read_constraints
from optviz.problems.feasible import FeasibleSet
from optviz.problems.functions import FormulaFunction, first_seen
from optviz.problems.laws import MAX_DRAWS, read_law, stratified_sample
from optviz.problems.problem import Problem

SCHEDULE_VARIABLE = "t"
_COORDINATES = Limits(-FAR / 1e10, FAR / 1e10)


def setting(scope: Scope, section: Section, key: str) -> float:
    """A numeric key's value, which may be a formula in the parameters, within its limits."""
    return section.limits(key).check(scope.number(getattr(section, key)))


def build_problem(experiment: Experiment) -> Problem:
    _refuse_shared_names(experiment)
    return _Builder(experiment).problem()


def _refuse_shared_names(experiment: Experiment) -> None:
    seen: dict[str, str] = {}
    tables: dict[tuple[str, ...], Mapping[str, object]] = {
        ("problem", "start"): experiment.problem.start,
        ("problem", "random"): experiment.problem.random,
        ("parameters",): experiment.parameters,
        ("define",): experiment.define,
    }
    for key, names in tables.items():
        for name in names:
            if canonical(name) in seen:
                cause = f"'{name}' is already named in {seen[canonical(name)]}"
                raise InputError(cause, key=(*key, name))
            seen[canonical(name)] = key[-1]


def _is_convex(function: FormulaFunction, feasible: FeasibleSet | None) -> bool:
    lower, upper = np.full((2, function.dimension), [[-np.inf], [np.inf]])
    if feasible is not None:
        lower, upper = feasible.constraints.lower, feasible.constraints.upper
    return Prover(lower.tolist(), upper.tolist()).is_convex(function.node, function.undefined)


class _Builder:
    def __init__(self, experiment: Experiment) -> None:
        self.spec = experiment.problem
        self.scope = Scope(experiment.values, experiment.define)
        self.sizes = self._sizes()
        self.variables: list[str] = []
        for name in self.spec.start:
            size = self.sizes[name]
            self.scope.bind(name, "point", len(self.variables), size)
            self.variables += [f"{name}[{i + 1}]" for i in range(size)] if size else [name]
        self.draw_count = 0
        for name in self.spec.random:
            self.scope.bind(name, "draw", self.draw_count, self.sizes[name])
            self.draw_count += self.sizes[name] or 1
        self.scope.prepare_definitions()

    def _sizes(self) -> dict[str, int | None]:
        spec = self.spec
        sizes = {n: len(v) if isinstance(v, tuple) else None for n, v in spec.start.items()}
        sizes |= dict.fromkeys(spec.random)
        for name, given in spec.size.items():
            with blame("problem", "size", name):
                if name not in sizes:
                    raise InputError(f"unknown variable '{name}'{suggest(name, sizes, cutoff=0)}")
                size = int(ProblemSpec.limits("size").check(self.scope.number(given)))
                if sizes[name] not in (None, size):
                    raise InputError(f"is {size}, but start lists {sizes[name]} entries")
                sizes[name] = size
        for key, limit in (("start", MAX_VARIABLES), ("random", MAX_DRAWS)):
            if sum(sizes[name] or 1 for name in getattr(spec, key)) > limit:
                raise InputError(
                    f"more variables than the limit of {limit:,}", key=("problem", key)
                )
        return sizes

    def problem(self) -> Problem:
        spec, scope = self.spec, self.scope
        typed = self._per_variable("start", spec.start, _COORDINATES)
        scale = self._per_variable("scale", spec.scale, ProblemSpec.limits("scale"), default=1)
        feasible = self._feasible(scale, typed)
        start = feasible.start_for(typed) if feasible else typed
        laws = self._laws()
        sample = mean = self._function("drift" if spec.drift else "objective")
        if spec.mean is not None:
            mean = self._function("mean")
            if mean.node.reads("draw"):
                raise InputError("the mean cannot use a random variable", key=("problem", "mean"))
        rows = stratified_sample(laws) if mean.node.reads("draw") else np.zeros((1, len(laws)))
        draws = stratified_sample(laws, 64) if len(laws) else rows
        self._check_start(sample, start, draws, None)
        self._check_start(mean, start, rows[:1024], "mean" if spec.mean else None)
        scope.check_unused_definitions(SCHEDULE_VARIABLE)
        numbers = {}
        for key in ("noise", "start_spread"):
            with blame("problem", key):
                numbers[key] = setting(scope, spec, key)
        gradient_noise = self._gradient_noise()
        given = self._per_variable("optimum", spec.optimum, _COORDINATES) if spec.optimum else None
        if given is not None:
            if (
                feasible
                and np.abs((feasible.nearest(given) - given) / scale).max() > 1e-3 * feasible.size
            ):
                raise InputError("the optimum is not feasible", key=("problem", "optimum"))
            self._check_start(mean, given, rows[:1024], None, "optimum")
        read = ordered([sample.node, mean.node, sample.undefined, mean.undefined])
        used = [scope.parameters[int(node.value)] for node in read if node.op == "parameter"]
        arrays = (laws, gradient_noise, scale, np.array([] if given is None else given))
        switches = sample.caveats.switches
        return Problem(
            identity=(
                (sample, mean, spec.maximize, not mean.caveats.kinks, *self.variables),
                feasible and feasible.constraints.identity,
                (*used, *numbers.values(), *(array.tobytes() for array in arrays)),
            ),
            variables=tuple(self.variables),
            start=start,
            sample=first_seen(sample),
            mean=first_seen(mean),
            parameters=scope.parameters,
            laws=laws,
            rows=rows,
            noise=numbers["noise"],
            gradient_noise=gradient_noise,
            scale=scale,
            start_spread=numbers["start_spread"],
            sign=-1.0 if spec.maximize else 1.0,
            is_drift=spec.drift is not None,
            is_smooth=not mean.caveats.kinks,
            is_piecewise=mean.caveats.piecewise,
            is_quadratic=degree(mean.node) <= 2 and not mean.undefined.reads("point"),
            sample_jumps=bool(switches and spec.objective)
            and jumps(sample.node, sample.undefined, switches, start, draws, scope.parameters),
            given_optimum=given,
            is_convex=spec.drift is None and _is_convex(mean, feasible),
            feasible=feasible,
            typed_start=typed,
            unused=tuple(name for name in spec.start if canonical(name) not in scope.used),
        )

    def _feasible(self, scale: Floats, start: Floats) -> FeasibleSet | None:
        if not self.spec.subject_to:
            return None
        key = "problem", "subject_to"
        constraints = read_constraints(self.spec.subject_to, self.scope, len(start), key)
        with blame(*key):
            return FeasibleSet(constraints, scale, start)

    def _function(self, key: str) -> FormulaFunction:
        spec, dimension, caveats = self.spec, len(self.variables), Caveats()
        texts = getattr(spec, key)
        texts = (texts,) if isinstance(texts, str) else texts
        entries: list[Node] = []
        for i, text in enumerate(texts):
            with blame("problem", key, *[i] * (len(texts) > 1)):
                expansion = self.scope.expand(text)
            entries += expansion.entries
            caveats.include(expansion.caveats)
        if spec.drift is not None:
            if len(entries) != dimension:
                cause = f"needs one formula for each of {dimension} variables, not {len(entries)}"
                raise InputError(cause, key=("problem", key))
            size = self.scope.graph.total([abs(entry) for entry in entries])
            return FormulaFunction(size, caveats, dimension, entries)
        if len(entries) != 1:
            cause = f"gives {len(entries)} numbers where one is needed; take their sum or norm"
            raise InputError(cause, key=("problem", key))
        value = -entries[0] if spec.maximize else entries[0]
        if spec.penalty is not None:
            with blame("problem", "weight"):
                setting(self.scope, spec, "weight")
                weight = self.scope.scalar(str(spec.weight))[0]
            with blame("problem", "penalty"):
                penalty, more = self.scope.scalar(spec.penalty)
                if penalty.reads("draw"):
                    raise InputError("the penalty cannot use a random variable")
            absent = self.scope.graph.fixed_value(weight) == 0  # and so are its kinks
            caveats.include(Caveats(more.undefined) if absent else more)
            value += weight * penalty
        return FormulaFunction(value, caveats, dimension, [])

    def _laws(self) -> Floats:
        laws = []
        for name, text in self.spec.random.items():
            with blame("problem", "random", name):
                laws += [read_law(text, self.scope)] * (self.sizes[name] or 1)
        return np.array(laws, dtype=float).reshape(-1, 3)

    def _numbers(self, given: Numbers, count: int, limits: Limits) -> list[float]:
        listed: Sequence[Number] = given if isinstance(given, tuple) else [given]
        if isinstance(given, tuple) and len(listed) != count:
            raise InputError(f"lists {len(listed)} numbers for {count} variables")
        return [limits.check(self.scope.number(n)) for n in listed] * (count // len(listed))

    def _gradient_noise(self) -> Floats:
        with blame("problem", "gradient_noise"):
            limits = ProblemSpec.limits("gradient_noise")
            return np.array(self._numbers(self.spec.gradient_noise, len(self.variables), limits))

    def _per_variable(
        self, key: str, given: Mapping[str, Numbers], limits: Limits, default: float | None = None
    ) -> Floats:
        for name in (name for name in given if name not in self.spec.start):
            hint = suggest(name, self.spec.start, cutoff=0)
            raise InputError(f"unknown variable '{name}'{hint}", key=("problem", key))
        numbers = []
        for name in self.spec.start:
            with blame("problem", key, name):
                value = given.get(name, default)
                if value is None:
                    raise InputError("every variable needs a value")
                numbers += self._numbers(value, self.sizes[name] or 1, limits)
        return np.array(numbers)

    def _check_start(
        self,
        function: FormulaFunction,
        point: Floats,
        rows: Floats,
        of: str | None,
        key: str = "start",
    ) -> None:
        inputs = {"point": point, "draw": rows.T, "parameter": self.scope.parameters}
        value, undefined = evaluate([function.node, function.undefined], inputs)
        what = of or ("drift" if self.spec.drift else "objective")
        what += " or the penalty" * (self.spec.penalty is not None)
        if np.any(undefined):
            cause = f"the {key} is outside the domain: the {what} is undefined there"
            cause += " for some values of the random variables" * (not np.all(undefined))
            raise InputError(cause, key=("problem", key))
        if not np.isfinite(value).all():
            raise InputError(f"the {what} overflows at the {key}", key=("problem", key))
