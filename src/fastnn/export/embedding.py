"""From a Python model to the handle that the C API works on, and back."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._core._kernels.rows import Rows
from .._core.threads import ALONE
from .._core.training import diverged
from ..energy.boltzmann import BoltzmannMachine
from ..energy.quadratic import Quadratic
from ..feedforward._kernels.descent import Descent
from ..feedforward.base import BaseMLP
from ..feedforward.objective import Objective
from ..feedforward.solvers import SOLVERS
from ..feedforward.solvers.stochastic import Stochastic, batch_rows
from ..prototypes._kernels.online_map import OnlineMap
from ..prototypes.competitive import CompetitiveLearning
from ..prototypes.lvq import LVQ
from ..prototypes.som import SOM
from ..resonance.base import UNLIMITED, Learnt, ResonantClusterer
from ._kernels.handles import CategoryHandle, CodebookHandle, Handle, NetworkHandle, SpinHandle

MAX_BATCH = 4096  # a handle holds one batch


def _publisher(estimator: Any) -> Callable[..., None]:
    """Replaces the estimator's model, unless something else has: its attributes would disagree."""
    latest = estimator._fitted()

    def publish(model: Any, **attributes: Any) -> None:
        nonlocal latest
        if getattr(estimator, "_model", None) is not latest:
            raise RuntimeError(
                f"This {type(estimator).__name__} has been trained since it was opened. "
                "Open it again."
            )
        latest = model
        estimator._replace_state(_model=model, **attributes)

    return publish


def _network(estimator: BaseMLP) -> Handle:
    model, kind = estimator._fitted().successor(), SOLVERS[estimator.solver]
    network, stepper = model.network, None
    n_inputs, *_, n_outputs = network.sizes
    size = batch_rows(estimator, MAX_BATCH) if issubclass(kind, Stochastic) else 1
    X, targets = (np.zeros((size, n), network.dtype) for n in (n_inputs, n_outputs))
    batch = Rows(X, None, targets, fence=model.fence)
    if issubclass(kind, Stochastic):
        solver = kind(estimator, model, Objective(network, batch, estimator.alpha, ALONE))
        stepper = Descent(network, batch, ALONE, size, *solver.moments())
        stepper.set_constants(alpha=estimator.alpha, mean_weight=1, **solver.constants_now())
    shift, scale = model.target_shift, model.target_scale
    if shift is None or scale is None:
        shift, scale = np.zeros(n_outputs), np.ones(n_outputs)
    handle = NetworkHandle(network, shift, scale, model.loss_unit, stepper, batch)
    publish = _publisher(estimator)

    def store() -> None:
        if not np.isfinite(network.params).all():
            raise diverged(kind.remedy)
        trained = model.successor()
        trained.rows_trained += handle.rows_trained
        publish(trained, t_=trained.rows_trained)

    handle.store = store
    return handle


def _codebook(estimator: Any) -> Handle:
    model = estimator._fitted()
    prototypes = model.prototypes
    if isinstance(estimator, LVQ):
        if model.matcher.omega is not None:
            raise TypeError(
                "fastnn's C API cannot match rows by the matrix of LVQ(rule='gmlvq'). "
                "Use rule='grlvq', or to_onnx."
            )
        prototypes = model.matcher.units
    codebook = replace(prototypes, weights=prototypes.weights.copy()).codebook
    rows = prototypes.rows(prototypes.weights[:0])
    if not isinstance(estimator, SOM):
        return CodebookHandle(codebook, rows, False, None)
    unset = 0.0, 0.0, "linear"
    learner = OnlineMap(
        codebook, rows, unset, 1, 1, unset, model.grid, estimator.neighborhood, True, ALONE, False
    )
    handle = CodebookHandle(codebook, rows, True, learner)
    publish = _publisher(estimator)

    def store() -> None:
        publish(replace(model, prototypes=prototypes.moved(codebook.learnt_weights())))

    handle.store = store
    return handle


def _categories(estimator: ResonantClusterer[Learnt]) -> Handle:
    model = estimator._fitted()
    categories = model.new_categories(min(estimator.max_categories or UNLIMITED, UNLIMITED))
    handle = CategoryHandle(categories, estimator.n_features_in_)
    publish = _publisher(estimator)

    def store() -> None:
        publish(replace(model, templates=categories.learnt_templates()))

    handle.store = store
    return handle


def handle_for(model: Any) -> Handle:
    if isinstance(model, BoltzmannMachine):
        model = model._whole
    if isinstance(model, Quadratic):
        return SpinHandle(
            model._hamiltonian.couplings(np.float64), model._hamiltonian.energy_unit, model._low
        )
    if isinstance(model, BaseMLP):
        return _network(model)
    if isinstance(model, (SOM, CompetitiveLearning, LVQ)):
        return _codebook(model)
    if isinstance(model, ResonantClusterer):
        return _categories(model)
    raise TypeError(f"fastnn's C API has no operation for a {type(model).__name__}.")
