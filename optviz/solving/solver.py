"""Solves a whole experiment in slices, so that a caller can watch, pause and cancel it."""

from optviz.errors import InputError, blame
from optviz.experiment.model import Experiment
from optviz.experiment.run import labels
from optviz.problems.formulas import build_problem, setting
from optviz.formula.scope import Scope
from optviz.problems.optimum import NoOptimum, Optimum, find_optimum
from optviz.problems.problem import Problem
from optviz.solving.plan import Plan, plan_run
from optviz.solving.results import Solution
from optviz.solving.runner import Runner

_SEARCHING = NoOptimum("the search for it is still running")
_CANCELLED = NoOptimum("the search for it was cancelled")


class Solver:
    """Making one checks the experiment and compiles nothing.

    A run whose settings cannot be used is set aside in `refused`, and the others go ahead.
    Whatever has not changed since the `previous` solver is taken over from it.
    """

    def __init__(self, experiment: Experiment, previous: "Solver | None" = None) -> None:
        self.experiment = experiment
        self.refused: dict[int, InputError] = {}
        self._plans: dict[int, Plan] = {}
        self._runners: dict[Plan, Runner] = {}
        self._optimum: Optimum | NoOptimum = _SEARCHING
        with blame(file=experiment.file):
            self.problem: Problem = build_problem(experiment)
            with blame("seed"):
                setting(Scope(experiment.values, experiment.define), experiment, "seed")
        for index in range(len(experiment.run)):
            try:
                with blame(file=experiment.file):
                    self._plans[index] = plan_run(experiment, index, self.problem)
            except InputError as error:
                self.refused[index] = error
        if previous is not None and _same(previous.problem, self.problem):
            self.problem = previous.problem
            self._optimum = _SEARCHING if previous._optimum is _CANCELLED else previous._optimum
            wanted = set(self._plans.values())
            self._runners = {plan: run for plan, run in previous._runners.items() if plan in wanted}

    @property
    def is_running(self) -> bool:
        runners = [self._runners.get(plan) for plan in self._plans.values()]
        return self._optimum is _SEARCHING or any(not run or run.is_running for run in runners)

    def raise_refusal(self) -> None:
        for error in self.refused.values():
            raise error

    def advance(self, seconds: float) -> None:
        """Work for about this long: on every run, and on the optimum once they have all begun."""
        begun = all(plan in self._runners for plan in self._plans.values())
        if begun and self._optimum is _SEARCHING:
            self._optimum = find_optimum(self.problem)
            return
        for index, plan in list(self._plans.items()):
            try:
                with blame(file=self.experiment.file):
                    runner = self._runner(plan)
                    if runner.is_running:
                        runner.advance(seconds / len(self._plans))
            except InputError as error:  # a gain that goes wrong only late in the run
                self.refused[index] = error
                del self._plans[index]

    def _runner(self, plan: Plan) -> Runner:
        if plan not in self._runners:
            self._runners[plan] = Runner(self.problem, plan)
        return self._runners[plan]

    def cancel(self) -> None:
        for plan in self._plans.values():
            self._runner(plan).cancel()
        if self._optimum is _SEARCHING:
            self._optimum = _CANCELLED

    @property
    def progress(self) -> float:
        if not self.is_running:
            return 1.0
        runners = [self._runners.get(plan) for plan in self._plans.values()]
        return min([runner.progress if runner else 0.0 for runner in runners] + [0.99])

    def solution(self) -> Solution:
        found, runs = self._optimum, self.experiment.run
        optimum, why = (found, "") if isinstance(found, Optimum) else (None, found.reason)
        names = labels(runs)
        results = tuple(
            self._runners[plan].result(index, names[index], runs[index].method, optimum)
            for index, plan in self._plans.items()
            if plan in self._runners
        )
        refused = dict(self.refused)
        return Solution(
            self.experiment, self.problem, optimum, why, results, refused, self.progress, found is _SEARCHING
        )


def _same(old: Problem, new: Problem) -> bool:
    return old.identity == new.identity and bool((old.start == new.start).all())
