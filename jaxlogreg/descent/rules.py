"""What a step needs beside the rows, and the step that optax takes in place of the plain one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from inspect import unwrap
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
from jax import Array

from ..core import Params, log_loss
from .batches import Rows

if TYPE_CHECKING:
    import optax

type Maker = Callable[..., optax.GradientTransformation]  # of a learning rate, as `optax.adam` is
type Optimizer = optax.GradientTransformation | Maker | None
type Schedule = Callable[[Any], Any]  # from the number of steps taken to a learning rate


class State(NamedTuple):
    params: Params
    memory: "optax.OptState" = None  # the optimizer's, such as its momentum


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Rule:
    """Its numbers are traced, so new ones compile nothing."""

    rate: Array
    ridge: Array | None  # alpha / rows, since the loss here is a mean and `fit`'s is a sum
    optimizer: Optimizer = field(metadata={"static": True})


@dataclass(frozen=True)
class Scheduled:
    """A maker that follows a schedule, whatever rate it is given. Equal ones share a compilation."""

    maker: "Maker | None"
    schedule: Schedule

    def __call__(self, _: Array) -> "optax.GradientTransformation":
        import optax

        return (self.maker or optax.sgd)(self.schedule)


def first_state(rule: Rule, params: Params) -> State:
    return State(params, None if rule.optimizer is None else _transformation(rule).init(params))


def optax_step(rule: Rule, state: State, slope: Params, batch: Rows) -> State:
    def objective(params: Params) -> Array:  # for line searches; compiled away where unused
        loss = unwrap(log_loss)(params, batch.x, batch.y)
        return loss if rule.ridge is None else loss + rule.ridge / 2 * (params.weights**2).sum()

    change, memory = _transformation(rule).update(
        slope, state.memory, state.params, value=objective(state.params), grad=slope, value_fn=objective
    )
    return State(jax.tree.map(lambda p, c: (p + c).astype(p.dtype), state.params, change), memory)


def _transformation(rule: Rule) -> "optax.GradientTransformationExtraArgs":
    import optax

    return optax.with_extra_args_support(rule.optimizer(rule.rate) if callable(rule.optimizer) else rule.optimizer)
