"""One step of the solver: the line search and the stopping rule together. Pure, for NumPy or JAX.

    state = begin(evaluate(start))
    repeat:  state = aim(state, proposal, ...);  state = receive(state, evaluate(trial(state)), ...)

Every fit in a batch has its own step length and status.
"""

from typing import NamedTuple

from ..runtime.arrays import Flat
from . import search, stopping
from .penalties import Point
from .per_fit import surely_all
from .search import Proposal, Search
from .stopping import Goal, Verdict


class State(NamedTuple):
    search: Search
    verdict: Verdict

    @property
    def point(self) -> Point:
        return self.search.point


def begin(point: Point) -> State:
    first = search.begin(point)
    return State(first, stopping.begin(first))


def aim(state: State, proposal: Proposal, goal: Goal, exact: bool, stretch: float = 0.0) -> State:
    """Give a new direction to the fits that moved, and stop those that are close enough.

    `exact` says that the proposal comes from the exact Hessian, and `stretch` how much to lengthen early steps.
    """
    chosen = state.search.moved & state.verdict.running
    verdict = stopping.judge_gap(state.verdict, proposal.gap, state.search.value, chosen, exact, goal)
    return State(search.aim(state.search, proposal, chosen, stretch), verdict)


def trial(state: State) -> Flat:
    return search.along(state.search, state.verdict.running)


def receive(state: State, point: Point, goal: Goal) -> State:
    after = search.receive(state.search, point, state.verdict.running, goal.noise)
    if surely_all(after.moved):
        return State(after, state.verdict)
    return State(after, stopping.judge_refusal(state.verdict, after, goal))


def answer(state: State) -> Flat:
    """The parameters, with the last direction added: near the optimum that step needs no checking."""
    return search.along(state.search, state.verdict.converged)
