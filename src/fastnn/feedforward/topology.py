"""Networks that change shape: pruning and growing."""

import copy
from typing import TypeVar

import numpy as np

from .._core import params
from .._core.blocks import Blocks
from .._core.threads import ALONE, team_for
from .._core.types import Array, Data
from ._kernels.hessian import hessian
from ._kernels.inference import layer_values
from ._kernels.network import Network
from .base import BaseMLP
from .layers import is_weight, layer_matrices
from .objective import Objective
from .state import NetworkState
from .training import train
from .validation import split_rows

MLP = TypeVar("MLP", bound=BaseMLP)
SAMPLE_ROWS = 5000  # enough to estimate each unit's mean and spread
HELD_OUT = 0.2  # the share of rows on which `grow` judges a size
MIN_GAIN = 0.01  # a smaller fall of the validation loss is noise, and not worth more units


def _checked_copy(model: MLP, X: Data, y: Data, sample_weight: Data) -> tuple[MLP, Blocks]:
    if not isinstance(model, BaseMLP):
        raise TypeError(f"Expected an MLPClassifier or MLPRegressor, not {type(model).__name__}.")
    model._fitted()
    twin = copy.copy(model)
    with twin._fitting():
        data = twin._checked(X, y, sample_weight, False, "prune or grow")
        twin._resumed_state(data)  # the parameters must still describe the network
    return twin, data


def _layers(network: Network) -> list[Array]:
    """Each layer's matrix, with NaN where a weight is pruned."""
    weights = network.compact(network.params).astype(np.float64)
    if network.mask is not None:
        weights[network.compact(network.mask) == 0] = np.nan
    return layer_matrices(network, weights)


def _retrained(estimator: MLP, layers: list[Array], data: Blocks, rows: Array | None = None) -> MLP:
    """A copy of the estimator that starts from these `_layers`, with a fresh solver."""
    old: NetworkState = estimator._model
    sizes = (old.network.sizes[0], *(layer.shape[1] for layer in layers))
    network = Network(
        sizes, old.network.activations, old.network.steepness, old.network.loss, old.network.dtype
    )
    network.loss_parameter = old.network.loss_parameter
    weights = np.concatenate([layer.ravel() for layer in layers])
    network.assign(np.nan_to_num(weights))
    if np.isnan(weights).any():
        network.keep_only(~np.isnan(weights))
    model = NetworkState(network, old.seed)
    model.take_scaling(old)

    twin = copy.copy(estimator)
    if sizes != old.network.sizes:
        twin.hidden_layer_sizes = sizes[1:-1]
    with twin._fitting():
        train(twin, model, *twin._split(model, data, selection=rows), twin._publish)
    return twin


def _importance(model: NetworkState, data: Blocks, criterion: str, n_threads: int | None) -> Array:
    network = model.network
    weights = network.compact(network.params).astype(np.float64)
    layer_matrices(network, weights)[0][:-1][network.scale == 0] = 0  # inputs that are switched off
    if criterion == "magnitude":
        return weights**2
    rows = model.prepared(data).rows()
    with team_for(n_threads, 10.0 * len(rows) * network.n_weights) as team:
        return np.asarray(0.5 * np.abs(hessian(network, rows, team, diagonal=True)) * weights**2)


def _without_weights(model: NetworkState, importance: Array, fraction: float) -> list[Array]:
    weights = np.concatenate([layer.ravel() for layer in _layers(model.network)])
    alive = np.flatnonzero(is_weight(model.network) & ~np.isnan(weights))
    weights[alive[np.argsort(importance[alive], kind="stable")[: round(fraction * len(alive))]]] = (
        np.nan
    )
    return layer_matrices(model.network, weights)


def _without_units(
    model: NetworkState, data: Blocks, importance: Array, fraction: float, criterion: str
) -> list[Array]:
    network, layers, n_rows = model.network, _layers(model.network), len(data)
    sample = model.prepared(data).rows(
        np.linspace(0, n_rows - 1, min(n_rows, SAMPLE_ROWS), dtype=np.intp)
    )
    for depth, outgoing in enumerate(layer_matrices(network, importance)[1:]):
        outputs = layer_values(network, sample, ALONE, depth).astype(np.float64)
        # A unit's mean moves into the biases above it, so only its variation is lost.
        varying = outputs.var(axis=0)
        if criterion == "saliency":
            varying /= np.maximum((outputs**2).mean(axis=0), 1e-300)
        ranked = np.argsort(outgoing[:-1].sum(axis=1) * varying, kind="stable")
        gone = ranked[: min(round(fraction * len(ranked)), len(ranked) - 1)]
        above = layers[depth + 1]
        above[-1] += np.nansum(outputs.mean(axis=0)[gone, None] * above[gone], axis=0)
        layers[depth : depth + 2] = (
            np.delete(layers[depth], gone, axis=1),
            np.delete(above, gone, axis=0),
        )
    return layers


def prune(
    model: MLP,
    X: Data,
    y: Data,
    fraction: float = 0.5,
    *,
    what: str = "weights",
    criterion: str = "magnitude",
    n_steps: int = 1,
    sample_weight: Data = None,
) -> MLP:
    """Remove the least important weights or hidden units, and retrain what is left.

    Parameters
    ----------
    model : MLPClassifier or MLPRegressor
        Fitted. It is not changed, and its parameters govern the retraining.
    X, y : array-like
        The training data.
    fraction : float, default=0.5
        The share to remove: of the weights still present, biases aside, or of each layer's units.
    what : {"weights", "units"}, default="weights"
        Weights stay at zero through `warm_start` and `partial_fit`. Units leave the network, and
        `hidden_layer_sizes` shrinks.
    criterion : {"magnitude", "saliency"}, default="magnitude"
        The size of a weight on standardised data, or half its square times the Hessian's diagonal.
        A unit counts as its outgoing weights do, in so far as its output varies.
    n_steps : int, default=1
        Reach the fraction in this many rounds of pruning and retraining.
    sample_weight : array-like of shape (n_samples,), optional

    Returns
    -------
    A new fitted model.

    Examples
    --------
    >>> from fastnn import MLPRegressor, prune
    >>> X, y = [[x] for x in range(30)], [abs(x - 10) for x in range(30)]
    >>> model = MLPRegressor(hidden_layer_sizes=20, solver="lm", random_state=0).fit(X, y)
    >>> prune(model, X, y, 0.75, what="units").hidden_layer_sizes
    (5,)
    """
    rules = {
        "fraction": params.number(0, 1),
        "what": params.one_of("weights", "units"),
        "criterion": params.one_of("magnitude", "saliency"),
        "n_steps": params.COUNT,
    }
    params.check("prune", locals(), rules)
    pruned, data = _checked_copy(model, X, y, sample_weight)
    if what == "units" and pruned.n_layers_ == 2:
        raise ValueError("The network has no hidden units to prune.")
    share = fraction if n_steps == 1 else 1 - (1 - fraction) ** (1 / n_steps)
    for _ in range(n_steps):
        importance = _importance(pruned._model, data, criterion, pruned.n_threads)
        if what == "weights":
            layers = _without_weights(pruned._model, importance, share)
        else:
            layers = _without_units(pruned._model, data, importance, share, criterion)
        pruned = _retrained(pruned, layers, data)
    return pruned


def _with_units(network: Network, depth: int, count: int, rng: np.random.Generator) -> list[Array]:
    """The new units feed little at first. With nothing, training would start on a saddle."""
    layers = _layers(network)
    below, above = layers[depth : depth + 2]
    bound = np.sqrt(6 / (len(below) + 1))
    layers[depth] = np.hstack([below, rng.uniform(-bound, bound, (len(below), count))])
    outgoing = rng.uniform(-0.1, 0.1, (count, above.shape[1]))
    layers[depth + 1] = np.insert(above, [-1] * count, outgoing, axis=0)
    return layers


def grow(
    model: MLP,
    X: Data,
    y: Data,
    *,
    layer: int = -1,
    step: int | None = None,
    max_units: int = 1000,
    patience: int = 3,
    X_val: Data = None,
    y_val: Data = None,
    sample_weight: Data = None,
) -> MLP:
    """Add hidden units and retrain, for as long as the validation loss falls.

    Parameters
    ----------
    model : MLPClassifier or MLPRegressor
        Fitted. It is not changed, and its parameters govern the retraining.
    X, y : array-like
        The training data.
    layer : int, default=-1
        The hidden layer that grows.
    step : int, optional
        Units added at a time; by default half as many as the layer has.
    max_units : int, default=1000
        The layer grows no wider.
    patience : int, default=3
        Stop after this many steps in a row that do not lower the validation loss by 1%.
    X_val, y_val : array-like, optional
        Without them a fifth of the rows is held out while the size is chosen, and the winner is
        then trained on all rows.
    sample_weight : array-like of shape (n_samples,), optional

    Returns
    -------
    A new fitted model, of the same size if growing did not help.

    Examples
    --------
    >>> from fastnn import MLPRegressor, grow
    >>> X, y = [[x] for x in range(60)], [(x - 30) ** 2 for x in range(60)]
    >>> small = MLPRegressor("squared_error", 1, "tanh", solver="lm", random_state=0).fit(X, y)
    >>> grow(small, X, y).score(X, y) > 0.99
    True
    """
    best, data = _checked_copy(model, X, y, sample_weight)
    n_hidden = best.n_layers_ - 2
    if not n_hidden:
        raise ValueError("The network has no hidden layer to grow.")
    rules = {
        "layer": params.integer(-n_hidden, n_hidden - 1),
        "step": params.NONE | params.COUNT,
        "max_units": params.COUNT,
        "patience": params.COUNT,
    }
    params.check("grow", locals(), rules)
    state: NetworkState = best._model
    if (given := best._checked_validation(X_val, y_val, None)) is None:
        kept, held = split_rows(len(data), HELD_OUT, data.labels, state.seed)
        validation = state.prepared(data).rows(held)
    else:
        kept, validation = None, state.prepared(given).rows()

    def loss_of(estimator: MLP) -> float:
        network = estimator._model.network
        return Objective(network, validation, 0, ALONE).mean_loss(network)

    depth, rng = layer % n_hidden, np.random.default_rng(state.seed)
    # Retraining alone lowers the loss too, which must not count as a gain from growing.
    current = best = _retrained(best, _layers(state.network), data, kept)
    lowest, failures = loss_of(best), 0
    while failures < patience and (width := current._model.network.sizes[depth + 1]) < max_units:
        count = min(step or max(1, width // 2), max_units - width)
        current = _retrained(
            current, _with_units(current._model.network, depth, count, rng), data, kept
        )
        failures += 1
        if (loss := loss_of(current)) < (1 - MIN_GAIN) * lowest:
            best, lowest, failures = current, loss, 0
    return best if kept is None else _retrained(best, _layers(best._model.network), data)
