"""What a solver is: a rule that moves one flat parameter vector."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from ..._core import params
from ..._core.training import Loop
from ..._core.types import Array
from ..objective import Objective
from ..state import NetworkState

GROWTH = params.number(1)
SHRINKAGE = params.number(0, 1, "(]")


class Solver:
    """State that must outlive a call goes in `self.vector(...)` and `self.scalars`."""

    # What `solver_options` may set: each constant's default and rule.
    constants: ClassVar[Mapping[str, tuple[float, params.Rule]]] = {}
    stored_name: ClassVar[str]  # marks its state in a saved model, so it never changes
    weight_copies: ClassVar[int] = 8  # vectors as long as the weights that training holds, at most
    stochastic: ClassVar[bool] = False
    needs_rows: ClassVar[bool] = True  # if not, the objective's sums do, and X may be on Dask
    judges_convergence: ClassVar[bool] = False  # if so, a flat loss does not stop it
    remedy = "Keep standardize=True, check the data for huge values, or try solver='adam'."

    def __init__(self, settings: Any, state: NetworkState, objective: Objective) -> None:
        self.settings, self.state, self.objective = settings, state, objective
        self.network, self.weights = state.network, state.network.params
        if state.solver != self.stored_name:
            state.solver, state.vectors, state.scalars = self.stored_name, {}, {}
        self.scalars = state.scalars

        if settings.dropout and not self.stochastic:
            raise ValueError(f"dropout needs solver='adam' or 'sgd', not {settings.solver!r}.")
        given = settings.solver_options or {}
        if unknown := given.keys() - self.constants.keys():
            raise params.ParameterError(
                f"solver={settings.solver!r} has no option {sorted(unknown)}; "
                f"its solver_options are {list(self.constants)}."
            )
        self.options = {name: given.get(name, value) for name, (value, _) in self.constants.items()}
        rules = {name: rule for name, (_, rule) in self.constants.items()}
        params.check("solver_options", self.options, rules)

    @staticmethod
    def check_size(n_weights: int) -> None:
        """Refuse a network that is too large for this solver."""

    @staticmethod
    def extra_work(n_weights: int) -> float:
        """Multiply-adds per row and epoch, beyond the gradient, that threads can share."""
        return 0

    def pick(self, *names: str) -> list[float]:
        return [self.options[name] for name in names]

    def vector(self, name: str, start: float = 0) -> Array:
        """A value per weight that is kept between calls."""
        if name not in self.state.vectors:
            vector = self.state.vectors[name] = self.network.new_vector()
            if start:
                vector[:] = start
        return self.state.vectors[name]

    def train(self, loop: Loop, end_epoch: Callable[[str | None], None]) -> None:
        """Run epochs while `loop.running`. Before each `end_epoch`, which takes the solver's own
        reason to stop, the objective holds that epoch's loss."""
        raise NotImplementedError

    def slow_down(self) -> bool:
        """Progress has stalled. Returns whether it goes on with smaller steps."""
        return False


class WholeBatch(Solver):
    """One step per epoch. `self.value` and `self.gradient` are those at the current weights."""

    needs_rows = False

    def train(self, loop: Loop, end_epoch: Callable[[str | None], None]) -> None:
        self.gradient = self.network.new_vector()
        self.evaluate()
        self.prepare()
        while loop.running:
            reason = self.step()
            self.state.rows_trained += len(self.objective.rows)
            end_epoch(reason)

    def prepare(self) -> None:
        """Set up for one call."""

    def evaluate(self) -> None:
        self.value = self.objective.gradient(self.gradient)

    def step(self) -> str | None:
        """Move `self.weights`, then `evaluate`. May return a reason to stop."""
        raise NotImplementedError
