"""What `MLPClassifier` and `MLPRegressor` share: fitting, and looking inside the network."""

import warnings
from collections.abc import Iterable
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from .._core import params
from .._core.callers import caller_level
from .._core.distributed import DaskBlocks, blocks_of, training_rows
from .._core.estimator import Estimator
from .._core.inputs import check_rows, check_weights, is_dask
from .._core.memory import require_memory
from .._core.params import AUTO, BOOLEAN, COUNT, NON_NEGATIVE, NONE, POSITIVE, number, one_of
from .._core.seeding import draw_seed, generator
from .._core.threads import team_for
from .._core.training import Loop, warn_unless_converged
from .._core.types import Array, Data, Matrix
from .._kernels import inference
from .._kernels.descent import step_work
from .._kernels.network import Network
from .._kernels.rows import Rows
from .data import Examples, infer
from .history import loss_curve
from .model import Model, layer_matrices
from .objective import Objective, SummedObjective
from .solvers import SOLVERS
from .solvers.stochastic import batch_rows
from .training import Run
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


class BaseMLP(Estimator):
    _model_type = Model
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

    def _encode(
        self, X: Matrix, y: Data, weights: Array | None, name: str, reset: bool
    ) -> Examples:
        raise NotImplementedError

    def _output_activation(self, examples: Examples) -> str:
        raise NotImplementedError

    def _threshold(self, network: Network) -> float | None:
        """The output above which a unit says yes; None for a regressor."""
        return None

    def _dask_obstacle(self, partial: bool, has_validation: bool) -> str | None:
        """What keeps this fit from taking a Dask array."""
        if SOLVERS[self.solver].needs_rows:
            return "partial_fit" if partial else f"solver={self.solver!r}"
        return "early_stopping but no X_val" if self.early_stopping and not has_validation else None

    def _examples(
        self,
        X: Data,
        y: Data,
        weights: Data,
        reset: bool,
        suffix: str = "",
        obstacle: str | None = "X_val, prune or grow",
    ) -> Examples:
        X = training_rows(self, X, obstacle, reset)
        weights = check_weights(weights, X.shape[0], "sample_weight" + suffix)
        return self._encode(X, y, weights, "y" + suffix, reset)

    def _architecture(self, examples: Examples) -> tuple[Any, ...]:
        """The sizes, activations, steepness and loss that the parameters and the data ask for."""
        hidden = [int(n) for n in np.atleast_1d(self.hidden_layer_sizes)]
        names = (
            [self.activation] * len(hidden) if isinstance(self.activation, str) else self.activation
        )
        if len(names) != len(hidden):
            raise ValueError(
                f"activation lists {len(names)} names for {len(hidden)} hidden layers."
            )
        sizes = (examples.X.shape[1], *hidden, examples.targets.shape[1])
        return (
            sizes,
            (*map(str, names), self._output_activation(examples)),
            self.steepness,
            self.loss,
        )

    def _new_model(self, examples: Examples, rng: np.random.RandomState) -> Model:
        sizes, activations, steepness, loss = self._architecture(examples)
        n_weights = sum((n_in + 1) * n_out for n_in, n_out in pairwise(sizes))
        SOLVERS[self.solver].check_size(n_weights)
        copies = 36 if self.solver == "lbfgs" else 8
        require_memory(
            copies * n_weights * examples.X.dtype.itemsize,
            f"Training a network of {n_weights:,} weights",
            "Use smaller hidden_layer_sizes, fewer features or float32.",
        )
        network = Network(sizes, activations, steepness, loss, examples.X.dtype)
        # Glorot's rule, drawn as scikit-learn draws it, so that one seed gives both the same start.
        weights = np.empty(n_weights, network.dtype)
        for depth, matrix in enumerate(layer_matrices(network, weights)):
            hidden = (
                activations[min(depth, len(activations) - 2)] if len(sizes) > 2 else self.activation
            )
            bound = np.sqrt((2 if hidden == "logistic" else 6) / (sizes[depth] + sizes[depth + 1]))
            matrix[:] = rng.uniform(-bound, bound, matrix.shape)
        network.assign(weights)
        network.refresh()
        return Model(network, draw_seed(rng))

    def _resumed_model(self, examples: Examples) -> Model:
        model: Model = self._model.successor()
        network = model.network
        fitted = network.sizes, network.activations, network.steepness, network.loss
        if fitted != (wanted := self._architecture(examples)):
            raise ValueError(
                f"Cannot go on training: the network's sizes, activations, steepness and loss are "
                f"{fitted}, but the parameters and y ask for {wanted}. Fit from the start instead."
            )
        return model

    def _standardize(self, model: Model, examples: Examples, partial: bool) -> None:
        weights = examples.weights
        regression = self._threshold(model.network) is None
        model.scale_inputs(
            blocks_of(examples.X, examples.labels, examples.targets, weights), partial
        )
        if regression and model.network.activations[-1] in ("identity", "exp"):
            model.scale_targets(examples.targets, weights, partial)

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
            self._fit((X, y, sample_weight), (X_val, y_val, sample_weight_val))
        warn_unless_converged(self)
        return self

    def _fit(
        self,
        data: tuple[Data, Data, Data],
        held_out: tuple[Data, Data, Data] = (None, None, None),
        partial: bool = False,
    ) -> None:
        """`data` and `held_out` are each (X, y, sample_weight)."""
        resumed = self.__sklearn_is_fitted__() and (partial or self.warm_start)
        if not resumed and not partial:
            self.__dict__.pop("classes_", None)
        obstacle = self._dask_obstacle(partial, held_out[0] is not None)
        examples = self._examples(*data, reset=not resumed, obstacle=obstacle)
        given = None
        if any(part is not None for part in held_out):
            if held_out[0] is None or held_out[1] is None:
                raise ValueError("X_val and y_val must be given together.")
            given = self._examples(*held_out, reset=False, suffix="_val")
        if partial and self.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True")

        rng = None if resumed else generator(self.random_state)
        model = self._new_model(examples, rng) if rng else self._resumed_model(examples)
        restarts = (
            self._new_model(examples, rng) for _ in range(self.n_init - 1) if rng and not partial
        )
        rescale = bool(partial and model.input_stream) if resumed else self.standardize
        self._train_from(model, examples, None, given, restarts, rescale, partial)

    def _train_from(
        self,
        model: Model,
        examples: Examples,
        kept: Array | None = None,
        given: Examples | None = None,
        restarts: Iterable[Model] = (),
        rescale: bool = False,
        partial: bool = False,
    ) -> None:
        """Train on the `kept` rows, by default all, and validate on the `given` examples."""
        held = None
        if self.early_stopping and given is None:
            pool = np.arange(examples.X.shape[0]) if kept is None else kept
            labels = None if examples.labels is None else examples.labels[pool]
            kept, held = (
                pool[part]
                for part in split_rows(len(pool), self.validation_fraction, labels, model.seed)
            )
        if kept is not None and examples.weights is not None and not examples.weights[kept].any():
            raise ValueError("Every row left for training has zero weight.")
        if rescale:
            self._standardize(model, examples, partial)
        if not partial:
            model.end_stream()
        validation = None
        if given is not None or held is not None:
            rows = (given or examples).rows(model, held)
            validation = Validation(rows, self._threshold(model.network))
        taught = examples.dask_blocks(model) if is_dask(examples.X) else examples.rows(model, kept)
        self._train(model, taught, validation, restarts, partial)

    def _train(
        self,
        model: Model,
        rows: Rows | DaskBlocks,
        validation: Validation | None,
        restarts: Iterable[Model],
        partial: bool,
    ) -> None:
        batch, epochs = len(rows), 1 if partial else self.max_iter
        if SOLVERS[self.solver].stochastic:
            batch = batch_rows(self, len(rows))
            if self.batch_size != "auto" and self.batch_size > len(rows) and not partial:
                warnings.warn(
                    "batch_size is larger than the sample size, so it is clipped.",
                    stacklevel=caller_level(),
                )
        kind: type[Objective] = SummedObjective
        work, shared = 0.0, False
        if isinstance(rows, Rows):
            kind, (work, shared) = Objective, step_work(model.network, rows, batch)
            if extra := len(rows) * SOLVERS[self.solver].extra_work(model.network.n_weights):
                work, shared = work + extra, True

        with team_for(self.n_threads, work * len(rows) / batch * epochs, work * shared) as team:

            def new_run(model: Model) -> Run:
                alpha = 0 if self.alpha == "auto" else self.alpha  # the solver then adds its own
                return Run(self, model, kind(model.network, rows, alpha, team), validation)

            run, best = new_run(model), None
            with Loop(self, lambda: self._publish(run), epochs) as loop:
                try:
                    run.train(loop)
                    for fresh in restarts:
                        if loop.stop_reason in ("target_loss", "callback") or loop.out_of_time:
                            break
                        if best is None or run.rank < best[0].rank:
                            best = run, loop.n_iter, loop.stop_reason
                        fresh.take_scaling(model)
                        run = new_run(fresh)
                        loop.restart()
                        run.train(loop)
                finally:
                    if best and loop.stop_reason != "target_loss" and best[0].rank <= run.rank:
                        cut_short = loop.stop_reason in ("max_time", "callback")
                        run, loop.n_iter = best[:2]
                        loop.stop_reason = loop.stop_reason if cut_short else best[2]
                    run.finish()

    def _publish(self, run: Run) -> None:
        model, history = run.model, run.model.history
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
