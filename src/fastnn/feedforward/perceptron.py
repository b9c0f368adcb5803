"""One layer of neurons that learn row by row: the perceptron and ADALINE."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin

from .._core import targets
from .._core._kernels.rows import Rows
from .._core.binary import as_binary
from .._core.blocks import Blocks
from .._core.estimator import Estimator
from .._core.inputs import check_rows
from .._core.lazy import lazy
from .._core.moments import Moments
from .._core.params import AUTO, BOOLEAN, COUNT, INFINITY, POSITIVE, one_of
from .._core.seeding import draw_seed, generator
from .._core.threads import team_for
from .._core.training import Loop, Plateau, diverged, warn_unless_converged
from .._core.types import Array, Callback, Data, Matrix, Seed
from ._kernels import inference
from ._kernels.network import Network
from ._kernels.neurons import NeuronLearner
from .data import class_data, infer
from .history import loss_curve
from .neuron import Neuron
from .objective import total_weight
from .scaling import scale_inputs
from .state import NetworkState
from .weights import RawLayer

ROW_WORK = 40  # reading a feature from memory takes as long as this many multiply-adds
# A perceptron's mistakes wander, so it waits this many rows for fewer, and at least so many epochs.
PATIENCE_ROWS, MIN_PATIENCE = 50_000, 5


class NeuronLayer(ClassifierMixin, Estimator[NetworkState]):
    """A neuron per class, each against the rest, or one neuron for two classes.

    The model's network gives their potentials.
    """

    _model_type = NetworkState
    coef_ = RawLayer(slice(-1))
    intercept_ = RawLayer(-1)
    loss_curve_ = property(loss_curve)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _prepared(self, X: Matrix) -> Matrix:
        return X

    def _first_weights(
        self, model: NetworkState, data: Blocks, rng: np.random.RandomState
    ) -> Array:
        raise NotImplementedError

    def _train(self, model: NetworkState, rows: Rows, partial: bool) -> None:
        raise NotImplementedError

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Train the neurons.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
            Multiplies each row's update. Only the ratios count, unless `Adaline` is given a rate.

        Returns
        -------
        self
        """
        with self._fitting():
            self._fit(X, y, sample_weight, None)
        warn_unless_converged(self)
        return self

    def partial_fit(
        self, X: Data, y: Data, classes: Data = None, sample_weight: Data = None
    ) -> Self:
        """Train for one epoch on these rows, going on from the current weights.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        classes : array-like of shape (n_classes,), optional
            Every class that will ever appear. The first call needs it.
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        self
        """
        with targets.streaming(self, classes), self._fitting():
            self._fit(X, y, sample_weight, targets.stream_classes(self, classes))
        return self

    def _fit(self, X: Data, y: Data, weights: Data, stream: Array | None) -> None:
        partial = stream is not None
        resumed = self.__sklearn_is_fitted__() and (partial or self.warm_start)
        X = self._prepared(check_rows(self, X, reset=not resumed, accept_sparse=True))
        codes, weights = targets.classify(self, y, weights, X.shape[0], stream, resumed)
        n_units = len(self.classes_) if len(self.classes_) > 2 else 1
        data = class_data(Blocks(X), codes, n_units, self._no, weights)

        rng = None if resumed else generator(self.random_state)
        if rng is None:
            model = self._model.successor()
        else:
            network = Network((X.shape[1], n_units), ("identity",), 1, "squared_error", X.dtype)
            model = NetworkState(network, draw_seed(rng))
        if (self._scales and not resumed) or (partial and model.input_stream):
            scale_inputs(model, data, partial)
        if not partial:
            model.end_stream()
        if rng is not None:
            network.assign(self._first_weights(model, data, rng).ravel())
            network.refresh()
        self._train(model, model.prepared(data).rows(), partial)

    def _epoch(self, loop: Loop, learner: NeuronLearner, model: NetworkState, rows: Rows) -> float:
        """Returns the learner's error per unit of weight."""
        if self.shuffle:
            rows.shuffle(model.seed, model.epochs)
        work = (rows.entries_per_row + 10) * (ROW_WORK + 4 * model.network.sizes[1])
        error = sum(learner.run(start, stop) for start, stop in loop.slices(len(rows), work))
        learner.finish_epoch()
        model.epochs += 1
        return error

    @lazy
    def decision_function(self, X: Data) -> Array:
        """Return each neuron's potential.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            For two classes, one value per row: 0 or more means the second.
        """
        potentials = infer(self, inference.layer_values, X, prepare=self._prepared)
        return potentials.ravel() if potentials.shape[1] == 1 else potentials

    @lazy
    def predict(self, X: Data) -> Array:
        """Return the class whose neuron has the largest potential.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        classes = targets.checked_classes(self, self._fitted().network.sizes[-1])
        if len(classes) > 2:
            return classes.take(infer(self, inference.winners, X, prepare=self._prepared))
        return classes.take(self.decision_function(X) >= 0, mode="clip")

    @property
    def neurons_(self) -> list[Neuron]:
        activation = getattr(self, "activation", "step")
        return [Neuron(w, b, activation) for w, b in zip(self.coef_, self.intercept_, strict=True)]


class Perceptron(NeuronLayer):
    """Threshold neurons that learn by the rule of Rosenblatt, Widrow or Hebb.

    Parameters
    ----------
    rule : {"rosenblatt", "widrow", "hebb"}, default="rosenblatt"
        "rosenblatt" corrects each mistake at once, and "widrow" sums an epoch's corrections.
        "hebb" takes binary inputs, and changes a neuron only when it fires.
    init : {"random", "zeros", "mean_difference"}, default="random"
        Small random weights; none; or the positives' mean minus the negatives'. Under "hebb",
        "random" starts fire on any active input, and the others on every row.
    pocket : bool, default=True
        Keep the weights, among those at the end of each epoch, that get fewest rows wrong.
    learning_rate : float, default=0.1
    max_iter : int, default=1000
    n_iter_no_change : int or "auto", default="auto"
        Stop after this many epochs without fewer mistakes. "auto" waits for 50,000 rows, and for
        at least 5 epochs.
    standardize : bool, default=True
        Scale each feature inside the model. "hebb" never does.
    binarize : float, optional
        For "hebb": values above it count as 1. Without it, values that are not binary are refused.
    class_weight : dict or "balanced", optional
    shuffle, warm_start, random_state, max_time, callback, verbose, n_threads
        As in `MLPClassifier`.

    Attributes
    ----------
    coef_ : ndarray of shape (n_neurons, n_features)
        On raw inputs. There is a neuron per class, or one for two classes.
    intercept_ : ndarray of shape (n_neurons,)
    neurons_ : list of Neuron
    classes_ : ndarray of shape (n_classes,)
    loss_curve_ : list of float
        Per epoch, the share of rows that are wrong at its end; without `pocket`, the mistakes per
        row during it.
    stop_reason_ : str
        "separated", "no_progress", or one that all models share.
    n_iter_ : int

    Examples
    --------
    >>> from fastnn import Perceptron
    >>> Perceptron(random_state=0).fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 0, 1]).stop_reason_
    'separated'
    """

    _rules: ClassVar = {
        "rule": one_of("rosenblatt", "widrow", "hebb"),
        "init": one_of("random", "zeros", "mean_difference"),
        "pocket": BOOLEAN,
        "learning_rate": POSITIVE,
        "n_iter_no_change": AUTO | COUNT | INFINITY,
    }
    _no = 0.0

    def __init__(
        self,
        rule: str = "rosenblatt",
        init: str = "random",
        pocket: bool = True,
        *,
        learning_rate: float = 0.1,
        max_iter: int = 1000,
        n_iter_no_change: float | str = "auto",
        standardize: bool = True,
        binarize: float | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        shuffle: bool = True,
        warm_start: bool = False,
        random_state: Seed = None,
        max_time: float | None = None,
        callback: Callback = None,
        verbose: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self._keep(locals())

    @property
    def _scales(self) -> bool:
        return bool(self.standardize and self.rule != "hebb")

    def _prepared(self, X: Matrix) -> Matrix:
        return as_binary(X, self.binarize) if self.rule == "hebb" else X

    def _first_weights(
        self, model: NetworkState, data: Blocks, rng: np.random.RandomState
    ) -> Array:
        n_features, n_units = model.network.sizes
        weights = np.zeros((n_features + 1, n_units))
        if self.init == "random":
            weights[:] = rng.uniform(-0.05, 0.05, weights.shape) + (self.rule == "hebb")
        elif self.init == "mean_difference":
            counts = np.ones(data.X.shape[0]) if data.weights is None else data.weights
            whole = Moments.of(Rows(data.X, None, None, counts), model.fence)
            for unit in range(n_units):
                own = np.flatnonzero((data.labels == unit) & (counts > 0))
                if 0 < (share := counts[own].sum() / counts.sum()) < 1:
                    mean = Moments.of(Rows(data.X, None, None, counts, own), model.fence).mean
                    weights[:-1, unit] = (mean - whole.mean) / (1 - share) * model.network.scale
        if self.rule == "hebb":  # a silent neuron would never learn
            fires_always = np.maximum(-weights[:-1], 0).sum(axis=0)
            weights[-1] = -0.5 if self.init == "random" else fires_always
        return weights

    def _train(self, model: NetworkState, rows: Rows, partial: bool) -> None:
        network, weight = model.network, total_weight(rows)
        if "latest" in model.vectors:  # go on from where learning was, not from the pocket
            network.params[:], pocket = model.vectors.pop("latest"), network.params.copy()
        else:
            pocket = None
        rate = self.learning_rate / model.count_weight(len(rows), weight)
        learner = NeuronLearner(network, rows, self.rule, rate, False)
        in_order = Rows(rows.X, rows.labels, rows.targets, rows.weights, None, rows.fence)
        patience = self.n_iter_no_change
        patience = max(MIN_PATIENCE, PATIENCE_ROWS // len(rows)) if patience == "auto" else patience
        best, plateau = network.copy(), Plateau()
        use_pocket = self.pocket and not partial

        def publish() -> None:
            latest = {"latest": network.copy_vector(network.params)} if use_pocket else {}
            self._model = replace(
                model, network=(best if use_pocket else network).copy(), vectors=latest
            )

        with team_for(self.n_threads, len(rows) * rows.entries_per_row * ROW_WORK) as team:

            def wrong_share(network: Network) -> float:
                network.refresh()
                if network.sizes[1] > 1:
                    wrong = inference.winners(network, in_order, team) != rows.labels
                else:
                    wrong = (inference.layer_values(network, in_order, team)[:, 0] >= 0) != (
                        rows.labels == 0
                    )
                return float(np.average(wrong, weights=rows.weights))

            if use_pocket and pocket is not None:
                best.params[:] = pocket
                plateau.record(wrong_share(best), 0)
            with Loop(self, publish, 1 if partial else None) as loop:
                while loop.running:
                    error = self._epoch(loop, learner, model, rows) / weight
                    if not np.isfinite(network.params).all():
                        raise diverged("Lower learning_rate, and keep standardize=True.")
                    # Hebb's rule also changes weights that are right, so they need a second look.
                    if use_pocket or (self.rule == "hebb" and error == 0):
                        error = wrong_share(network)
                    if plateau.record(error, 0):
                        best = network.copy()
                    model.history.loss.append(error)
                    stalled = "no_progress" if plateau.epochs >= patience else None
                    loop.end_epoch(error, "separated" if error == 0 else stalled)


class Adaline(NeuronLayer):
    """Widrow and Hoff's adaptive linear neurons: a classifier that learns by the delta rule.

    The targets are -1 and 1, or 0 and 1 for logistic neurons.

    Parameters
    ----------
    activation : {"identity", "logistic", "tanh", "softsign"}, default="identity"
    learning_rate : float or "auto", default="auto"
        "auto" is stable on any data: a tenth of a full correction for a row of average length
        (more for curved neurons), and never more than a full one. It is halved after each epoch
        without progress, so that the weights settle at the least-squares solution.
    max_iter : int, default=1000
    tol : float, default=1e-4
        The least fall of the loss that counts as progress.
    n_iter_no_change : int, default=10
    standardize : bool, default=True
        Scale each feature inside the model.
    class_weight : dict or "balanced", optional
    shuffle, warm_start, random_state, max_time, callback, verbose, n_threads
        As in `MLPClassifier`.

    Attributes
    ----------
    coef_, intercept_, neurons_, classes_, n_iter_
        As in `Perceptron`. Learning starts from zero weights.
    loss_curve_ : list of float
        Per epoch, half the mean squared error.
    stop_reason_ : str
        "converged", or one that all models share.

    Examples
    --------
    >>> from fastnn import Adaline
    >>> Adaline(random_state=0).fit([[1], [2], [8], [9]], list("aabb")).predict([[7]]).tolist()
    ['b']
    """

    # A curved neuron's slope shrinks its steps, so its rate can be larger by this much.
    _GAINS: ClassVar = {"identity": 1, "logistic": 16, "tanh": 2, "softsign": 2}
    _rules: ClassVar = {
        "activation": one_of(*_GAINS),
        "learning_rate": AUTO | POSITIVE,
        "n_iter_no_change": COUNT | INFINITY,
    }

    def __init__(
        self,
        activation: str = "identity",
        *,
        learning_rate: float | str = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        n_iter_no_change: float = 10,
        standardize: bool = True,
        class_weight: Mapping[Any, float] | str | None = None,
        shuffle: bool = True,
        warm_start: bool = False,
        random_state: Seed = None,
        max_time: float | None = None,
        callback: Callback = None,
        verbose: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self._keep(locals())

    @property
    def _scales(self) -> bool:
        return bool(self.standardize)

    @property
    def _no(self) -> float:
        return 0.0 if self.activation == "logistic" else -1.0

    def _first_weights(
        self, model: NetworkState, data: Blocks, rng: np.random.RandomState
    ) -> Array:
        return np.zeros(model.network.n_weights)

    def _auto_rate(self, model: NetworkState, rows: Rows, mean_weight: float) -> float:
        moments, network = Moments.of(rows, model.fence), model.network
        squares = moments.variance + (moments.mean - network.shift) ** 2
        mean_square = float((squares * network.scale.astype(np.float64) ** 2).sum())
        return 0.1 * self._GAINS[self.activation] / ((1 + mean_square) * mean_weight)

    def _train(self, model: NetworkState, rows: Rows, partial: bool) -> None:
        auto, weight = isinstance(self.learning_rate, str), total_weight(rows)
        # Zero weights give a loss of a half per neuron. The automatic rate cannot overshoot.
        limit = np.inf if auto else 1e3 * model.network.sizes[1]
        mean_weight = model.count_weight(len(rows), weight)
        rate = self._auto_rate(model, rows, mean_weight) if auto else self.learning_rate
        learner = NeuronLearner(model.network, rows, "delta", rate, auto, self.activation)
        plateau = Plateau()

        def publish() -> None:
            self._model = model

        with Loop(self, publish, 1 if partial else None) as loop:
            while loop.running:
                loss = self._epoch(loop, learner, model, rows) / weight
                if not loss < limit or not np.isfinite(model.network.params).all():
                    raise diverged(
                        "Use learning_rate='auto' or a lower rate, with standardize=True."
                    )
                plateau.record(loss, self.tol)
                if auto and plateau.epochs and self.n_iter_no_change < np.inf:
                    learner.scale_rate(0.5)  # at a fixed rate, the weights would never settle
                model.history.loss.append(loss)
                loop.end_epoch(
                    loss, "converged" if plateau.epochs >= self.n_iter_no_change else None
                )
