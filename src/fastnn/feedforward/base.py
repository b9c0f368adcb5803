"""What `MLPClassifier` and `MLPRegressor` share: fitting, and looking inside the network."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from .._core import params
from .._core._kernels.rows import Rows
from .._core.blocks import Blocks
from .._core.distributed import DaskBlocks, blocks_of, training_rows
from .._core.estimator import Estimator
from .._core.inputs import check_rows, check_weights
from .._core.memory import require_memory
from .._core.params import AUTO, BOOLEAN, COUNT, NON_NEGATIVE, NONE, POSITIVE, number, one_of
from .._core.seeding import draw_seed, generator
from .._core.training import warn_unless_converged
from .._core.types import Array, Data
from ._kernels import inference
from ._kernels.network import Network
from .data import infer
from .history import loss_curve
from .layers import draw_weights
from .losses import loss_parameter
from .scaling import scale_inputs, scale_targets
from .solvers import SOLVERS
from .state import NetworkState
from .training import TrainingRun, train
from .validation import Validation, split_rows
from .weights import RawWeights

ACTIVATIONS = (
    "identity",
    "relu",
    "logistic",
    "tanh",
    "softsign",
    "saturating",
    "gaussian",
    "wavelet",
)


class BaseMLP(Estimator[NetworkState]):
    _model_type = NetworkState
    _rules: ClassVar = {
        "hidden_layer_sizes": COUNT | params.sequence_of(COUNT),
        "activation": one_of(*ACTIVATIONS) | params.sequence_of(one_of(*ACTIVATIONS)),
        "solver": one_of(*SOLVERS),
        "solver_options": NONE | params.DICT,
        "alpha": NON_NEGATIVE | AUTO,
        "batch_size": AUTO | COUNT,
        "learning_rate": one_of("constant", "invscaling", "adaptive"),
        "learning_rate_init": POSITIVE,
        "power_t": NON_NEGATIVE,
        "momentum": params.FRACTION,
        "nesterovs_momentum": BOOLEAN,
        "early_stopping": BOOLEAN,
        "validation_fraction": number(0, 1),
        "monitor": one_of("score", "loss"),
        "beta_1": number(0, 1),
        "beta_2": number(0, 1),
        "epsilon": POSITIVE,
        "n_iter_no_change": COUNT | params.INFINITY,
        "max_fun": COUNT,
        "steepness": POSITIVE,
        "target_loss": NONE | NON_NEGATIVE,
        "n_init": COUNT,
        "dropout": number(0, 1),
    }

    coefs_ = RawWeights(slice(-1))
    intercepts_ = RawWeights(-1)
    loss_curve_ = property(loss_curve)

    @property
    def n_layers_(self) -> int:
        return len(self._fitted().network.sizes)

    @property
    def n_outputs_(self) -> int:
        return int(self._fitted().network.sizes[-1])

    @property
    def out_activation_(self) -> str:
        return str(self._fitted().network.activations[-1])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _has_partial_fit(self) -> bool:
        if self.solver not in ("sgd", "adam"):
            raise AttributeError(
                f"partial_fit is only available for stochastic optimizers. {self.solver} is not "
                "stochastic."
            )
        return True

    def _with_targets(self, data: Blocks, y: Data, name: str, reset: bool) -> Blocks:
        """Check y, and add it to the data as the output units' targets."""
        raise NotImplementedError

    def _output_activation(self) -> str:
        raise NotImplementedError

    def _threshold(self, network: Network) -> float | None:
        """The output above which a unit says yes; None for a regressor."""
        return None

    def fit(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        *,
        X_val: Data = None,
        y_val: Data = None,
        sample_weight_val: Data = None,
    ) -> Self:
        """Train the network.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Or a Dask array, unless the solver is "sgd", "adam" or "perturbation".
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        sample_weight : array-like of shape (n_samples,), optional
        X_val, y_val, sample_weight_val : array-like, optional
            A validation set, scored after every epoch. With `early_stopping` it takes the place
            of `validation_fraction`.

        Returns
        -------
        self
        """
        with self._fitting():
            self._fit(X, y, sample_weight, (X_val, y_val, sample_weight_val))
        warn_unless_converged(self)
        return self

    def _fit(
        self,
        X: Data,
        y: Data,
        sample_weight: Data,
        validation: tuple[Data, Data, Data] = (None, None, None),
        partial: bool = False,
    ) -> None:
        """Check, scale, split, train and publish. `validation` is (X, y, sample_weight) too."""
        resumed = self.__sklearn_is_fitted__() and (partial or self.warm_start)
        if not resumed and not partial:
            self.__dict__.pop("classes_", None)
        obstacle = self._dask_obstacle(partial, validation[0] is not None)
        data = self._checked(X, y, sample_weight, not resumed, obstacle)
        validation_data = self._checked_validation(*validation)
        if partial and self.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True")

        restarts: Iterable[NetworkState] = ()
        if resumed:
            state = self._resumed_state(data)
        else:
            rng = generator(self.random_state)
            state = self._new_state(data, rng)
            restarts = (
                self._new_state(data, rng) for _ in range(0 if partial else self.n_init - 1)
            )

        if (partial and state.input_stream) if resumed else self.standardize:
            scale_inputs(state, data, partial)
            if self._threshold(state.network) is None:
                scale_targets(state, data, partial)
        if not partial:
            state.end_stream()

        rows, held_out = self._split(state, data, validation_data)
        train(self, state, rows, held_out, self._publish, restarts, partial)

    def _dask_obstacle(self, partial: bool, has_validation: bool) -> str | None:
        """What keeps this fit from taking a Dask array."""
        if SOLVERS[self.solver].needs_rows:
            return "partial_fit" if partial else f"solver={self.solver!r}"
        return "early_stopping but no X_val" if self.early_stopping and not has_validation else None

    def _checked(
        self, X: Data, y: Data, weights: Data, reset: bool, obstacle: str | None, suffix: str = ""
    ) -> Blocks:
        X = training_rows(self, X, obstacle, reset)
        weights = check_weights(weights, X.shape[0], "sample_weight" + suffix)
        return self._with_targets(blocks_of(X, None, None, weights), y, "y" + suffix, reset)

    def _checked_validation(self, X: Data, y: Data, weights: Data) -> Blocks | None:
        if X is None and y is None and weights is None:
            return None
        if X is None or y is None:
            raise ValueError("X_val and y_val must be given together.")
        return self._checked(X, y, weights, False, "X_val", "_val")

    def _architecture(self, data: Blocks) -> tuple[Any, ...]:
        """The sizes, activations, steepness and loss that the parameters and the data ask for."""
        hidden, names = [int(n) for n in np.atleast_1d(self.hidden_layer_sizes)], self.activation
        names = [names] * len(hidden) if isinstance(names, str) else names
        if len(names) != len(hidden):
            raise ValueError(
                f"activation lists {len(names)} names for {len(hidden)} hidden layers."
            )
        assert data.targets is not None
        sizes = data.X.shape[1], *hidden, data.targets.shape[1]
        return sizes, (*map(str, names), self._output_activation()), self.steepness, self.loss

    def _new_state(self, data: Blocks, rng: np.random.RandomState) -> NetworkState:
        sizes, activations, steepness, loss = self._architecture(data)
        n_weights, solver = sum((a + 1) * b for a, b in pairwise(sizes)), SOLVERS[self.solver]
        solver.check_size(n_weights)
        require_memory(
            solver.weight_copies * n_weights * data.X.dtype.itemsize,
            f"Training a network of {n_weights:,} weights",
            "Use smaller hidden_layer_sizes, fewer features or float32.",
        )
        network = Network(sizes, activations, steepness, loss, data.X.dtype)
        network.loss_parameter = loss_parameter(self)
        draw_weights(network, activations[:-1] or [self.activation], rng)
        return NetworkState(network, draw_seed(rng))

    def _resumed_state(self, data: Blocks) -> NetworkState:
        state: NetworkState = self._model.successor()
        network = state.network
        network.loss_parameter = loss_parameter(self)
        fitted = network.sizes, network.activations, network.steepness, network.loss
        if fitted != (wanted := self._architecture(data)):
            raise ValueError(
                f"Cannot go on training: the network's sizes, activations, steepness and loss are "
                f"{fitted}, but the parameters and y ask for {wanted}. Fit from the start instead."
            )
        return state

    def _split(
        self,
        state: NetworkState,
        data: Blocks,
        validation_data: Blocks | None = None,
        selection: Array | None = None,
    ) -> tuple[Rows | DaskBlocks, Validation | None]:
        """The rows to train on, from a `selection` of the data or all, and those to validate on."""
        data, held_out = state.prepared(data), None
        if validation_data is not None:
            held_out = state.prepared(validation_data).rows()
        elif self.early_stopping:
            pool = np.arange(len(data)) if selection is None else selection
            labels = None if data.labels is None else data.labels[pool]
            kept, held = split_rows(len(pool), self.validation_fraction, labels, state.seed)
            selection, held_out = pool[kept], data.rows(pool[held])
        if selection is not None and data.weights is not None and not data.weights[selection].any():
            raise ValueError("Every row left for training has zero weight.")
        rows = data if isinstance(data, DaskBlocks) else data.rows(selection)
        if held_out is None:
            return rows, None
        return rows, Validation(held_out, self._threshold(state.network))

    def _publish(self, run: TrainingRun) -> None:
        model, history = run.state, run.state.history
        model.network.refresh()
        self._model = model
        for name, key in ("alpha_", "alpha"), ("effective_parameters_", "gamma"):
            self.__dict__.pop(name, None)
            if self.alpha == "auto":
                setattr(self, name, model.scalars.get(key))
        self.t_ = model.rows_trained
        self.loss_ = run.loss * run.loss_unit
        self.best_loss_ = None if self.early_stopping else model.loss_plateau.best * run.loss_unit
        self.validation_scores_ = [*history.validation_score] if run.validation else None
        self.validation_loss_curve_ = [*history.validation_loss] if run.validation else None
        self.best_validation_score_ = run.best_score
        if run.validation and not self.early_stopping:
            self.best_validation_score_ = max(history.validation_score, default=None)

    def hidden_activations(self, X: Data) -> list[Array]:
        """Return the outputs of the hidden layers.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        list of ndarray of shape (n_samples, n_units)
            One array per hidden layer.
        """
        return [
            infer(self, inference.layer_values, X, depth) for depth in range(self.n_layers_ - 2)
        ]

    def input_gradients(self, X: Data, output: int | None = None) -> Array:
        """Return the derivatives of the outputs with respect to the raw inputs.

        A regressor's outputs are its predictions. With the default loss, a classifier's are the
        class probabilities; for two classes, that of the second alone.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        output : int, optional
            The one output to differentiate.

        Returns
        -------
        ndarray of shape (n_samples, n_outputs, n_features)
            Without the middle axis if there is one output, or `output` is given.
        """
        model, n_outputs = self._fitted(), self.n_outputs_
        params.check(
            "input_gradients", locals(), {"output": NONE | params.integer(0, n_outputs - 1)}
        )
        units = range(n_outputs) if output is None else [output]
        require_memory(
            2
            * (X.shape[0] if sparse.issparse(X) else len(X))
            * len(units)
            * model.network.scale.nbytes,
            "input_gradients",
            "Pass fewer rows at a time, or one `output`.",
        )
        gradients = []
        for unit in units:
            slopes = infer(self, inference.input_slopes, X, unit)
            slopes *= model.network.scale * (
                1 if model.target_scale is None else model.target_scale[unit]
            )
            gradients.append(slopes)
        if model.fence is not None:  # beyond it, an input no longer matters
            rows = check_rows(self, X, accept_sparse=True)
            rows = rows if isinstance(rows, np.ndarray) else rows.toarray()
            inside = (model.fence[0] <= rows) & (rows <= model.fence[1])
            for slopes in gradients:
                slopes *= inside
        return gradients[0] if len(units) == 1 else np.stack(gradients, axis=1)
