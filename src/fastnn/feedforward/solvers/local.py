"""Whole-batch rules that adapt a step for each weight from that weight's own gradients."""

from typing import ClassVar

from ..._core.params import INFINITY, NON_NEGATIVE, POSITIVE, number
from ..._core.types import Array
from .._kernels import rules
from .base import GROWTH, SHRINKAGE, WholeBatch

SHARE = number(0, 1)
MAX_RISE = {"max_rise": (1.5, GROWTH | INFINITY)}


class Rprop(WholeBatch):
    """Igel and Hüsken's iRprop-, which uses only the gradient's sign."""

    stored_name = "Rprop"
    constants: ClassVar = {
        "initial_step": (0.1, POSITIVE),
        "increase": (1.2, GROWTH),
        "decrease": (0.5, SHRINKAGE),
        "min_step": (1e-9, NON_NEGATIVE),
        "max_step": (50.0, POSITIVE),
    }

    def prepare(self) -> None:
        self.memory = self.vector("direction"), self.vector("size", self.options["initial_step"])
        self.factors = self.pick("increase", "decrease", "min_step", "max_step")

    def step(self) -> None:
        rules.rprop(self.weights, self.gradient, *self.memory, *self.factors)
        self.evaluate()


class Guarded(WholeBatch):
    """Takes back a step that leaves the error above `max_rise` times its lowest, and slows down.

    These rules multiply the gradient by rates that grow, so unguarded they can overflow.
    """

    def step(self) -> None:
        self.old_weights[:], self.old_gradient[:] = self.weights, self.gradient
        objective = self.objective
        before = self.value, objective.loss, objective.penalty
        lowest = self.scalars["lowest"] = min(self.value, self.scalars["lowest"])
        self.move()
        self.evaluate()
        if self.value <= self.options["max_rise"] * lowest:
            self.accepted()
        else:
            self.weights[:], self.gradient[:] = self.old_weights, self.old_gradient
            self.value, objective.loss, objective.penalty = before
            self.calm()

    def prepare(self) -> None:
        self.old_weights, self.old_gradient = self.network.new_vector(), self.network.new_vector()
        lowest = self.scalars.setdefault("lowest", self.value)
        if lowest * self.options["max_rise"] < self.value:  # the data has changed
            self.scalars["lowest"] = self.value

    @property
    def rates(self) -> Array:
        return self.vector("rate", self.options["initial_rate"])

    def move(self) -> None:
        raise NotImplementedError

    def accepted(self) -> None:
        pass

    def calm(self) -> None:
        self.rates[:] *= 0.5


class SilvaAlmeida(Guarded):
    """Gradient descent with a rate per weight, which never keeps a step that raised the error."""

    stored_name = "SilvaAlmeida"
    constants: ClassVar = {
        "initial_rate": (0.1, POSITIVE),
        "increase": (1.2, GROWTH),
        "decrease": (0.7, SHRINKAGE),
        "max_rate": (1000.0, POSITIVE),
        "max_rise": (1.0, GROWTH | INFINITY),
    }

    def move(self) -> None:
        self.weights -= self.rates * self.gradient

    def accepted(self) -> None:
        constants = self.pick("increase", "decrease", "max_rate")
        rules.adapt_rates(self.rates, self.gradient, self.old_gradient, *constants)


class DeltaBarDelta(Guarded):
    """Jacobs's rule: rates rise by kappa, and fall by the share phi."""

    stored_name = "DeltaBarDelta"
    constants: ClassVar = {
        "initial_rate": (0.1, POSITIVE),
        "kappa": (0.05, NON_NEGATIVE),
        "phi": (0.3, SHARE),
        "theta": (0.7, SHARE),
        **MAX_RISE,
    }

    def move(self) -> None:
        constants = self.pick("kappa", "phi", "theta")
        rules.delta_bar_delta(
            self.weights, self.gradient, self.vector("mean"), self.rates, *constants
        )


class SuperSAB(Guarded):
    """Tollenaere's rule: momentum, and a capped rate per weight."""

    stored_name = "SuperSAB"
    constants: ClassVar = {
        "initial_rate": (0.1, POSITIVE),
        "increase": (1.1, GROWTH),
        "decrease": (0.5, SHRINKAGE),
        "max_rate": (10.0, POSITIVE),
        "momentum": (0.9, SHARE),
        **MAX_RISE,
    }

    def move(self) -> None:
        state = self.vector("direction"), self.vector("step"), self.rates
        constants = self.pick("increase", "decrease", "max_rate", "momentum")
        rules.supersab(self.weights, self.gradient, *state, *constants)

    def calm(self) -> None:
        super().calm()
        self.vector("direction")[:] = self.vector("step")[:] = 0


class Quickprop(Guarded):
    """Fahlman's secant rule, with his fix for the flat spots of logistic units."""

    stored_name = "Quickprop"
    constants: ClassVar = {
        "rate": (0.2, POSITIVE),
        "max_growth": (1.75, GROWTH),
        "flat_spot": (0.1, NON_NEGATIVE),
        **MAX_RISE,
    }

    def evaluate(self) -> None:
        self.objective.set_flat_spot(self.options["flat_spot"])
        try:
            super().evaluate()
        finally:
            self.objective.set_flat_spot(0)

    def move(self) -> None:
        self.plain = not self.vector("step").any()
        rate = self.options["rate"] / self.scalars.get("slowdown", 1)
        state = self.vector("gradient"), self.vector("step")
        rules.quickprop(self.weights, self.gradient, *state, rate, self.options["max_growth"])

    def calm(self) -> None:
        self.vector("step")[:] = 0
        if self.plain:  # no secant was at fault
            self.scalars["slowdown"] = min(1e30, 2 * self.scalars.get("slowdown", 1))
