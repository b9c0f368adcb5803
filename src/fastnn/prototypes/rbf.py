"""Moody and Darken's radial basis function networks."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin

from .._core import targets
from .._core.blocks import Blocks
from .._core.distributed import blocks_of, lazy, training_rows
from .._core.docs import fill_in
from .._core.estimator import read_only
from .._core.inputs import check_rows, check_weights, refuse_out_of_range
from .._core.memory import require_memory
from .._core.params import ARRAY, AUTO, BOOLEAN, COUNT, NON_NEGATIVE, POSITIVE, number, one_of
from .._core.scaling import Scaler
from .._core.seeding import draw_seed, generator
from .._core.threads import single_threaded_blas, team_for
from .._core.training import Loop
from .._core.types import Array, Callback, Data, Matrix, Seed
from .._kernels.rows import Rows
from .._kernels.team import Team
from . import radial, starts
from .layer import PrototypeEstimator, Prototypes, Weights, given_weights
from .radial import RadialNetwork

COMPETITIVE_EPOCHS = 8

PARAMETERS = """centers : "auto", int, "all" or array of shape (n_centers, n_features)
        How many; one at every row; or these. "auto" is 8 sqrt(n_samples), at most half of the rows
        and at most 500.
    init : {"competitive", "sample"}, default="competitive"
        For a number of centres: sampled rows moved by batch competitive learning, or as they are.
    normalized : bool, default=True
        Divide the activities by their sum.
    width : "auto", float or array of shape (n_centers,), default="auto"
        The Gaussians' sigma, on standardised features if `standardize`. "auto" is `width_factor`
        times the distance to the nearest other centre.
    width_factor : float, default=2.0
    alpha : "auto" or float, default="auto"
        The ridge penalty of "lstsq", in units of the activities' mean variance. "auto" picks it by
        generalised cross-validation; with ``centers="all"`` it is 0, which interpolates.
    solver : {"lstsq", "delta"}, default="lstsq"
        Least squares over blocks of rows, or the normalised delta rule.
    learning_rate : float, default=0.5
        The share of a row's error that "delta" corrects at first. It falls linearly to zero.
    max_iter : int, default=50
        The epochs of "delta". "lstsq" counts as one.
    standardize : bool, default=True
        Measure each feature in its own standard deviations. X is not copied.
    shuffle, random_state, max_time, callback, verbose, n_threads
        As in `MLPClassifier`."""

ATTRIBUTES = """centers_ : ndarray of shape (n_centers, n_features)
        In raw units.
    widths_ : ndarray of shape (n_centers,)
    coef_ : ndarray of shape (n_outputs, n_centers)
    intercept_ : ndarray of shape (n_outputs,)
    alpha_ : float
    n_iter_ : int
    stop_reason_ : str
        "solved", or one that all models share."""


class RBF(PrototypeEstimator):
    _model_type = RadialNetwork
    _rules: ClassVar = {
        "centers": one_of("auto", "all") | COUNT | ARRAY,
        "init": one_of("competitive", "sample"),
        "normalized": BOOLEAN,
        "width": AUTO | POSITIVE | ARRAY,
        "width_factor": POSITIVE,
        "alpha": AUTO | NON_NEGATIVE,
        "solver": one_of("lstsq", "delta"),
        "learning_rate": number(0, 1, "(]"),
    }
    centers_ = Weights()

    def _examples(self, X: Matrix, y: Data, sample_weight: Data) -> tuple[Blocks, Any, Any]:
        """The data with float64 targets near 1, and the scale and shift that undo that."""
        raise NotImplementedError

    @property
    def _every_row(self) -> bool:
        return isinstance(self.centers, str) and self.centers == "all"

    def _place(self, data: Blocks, n_rows: int, seed: int) -> tuple[Prototypes, Array, bool]:
        """The first centres, a sample of the rows, and whether the centres are to learn."""
        n_features, given = data.X.shape[1], np.ndim(self.centers) > 0
        count = len(self.centers) if given else n_rows if self._every_row else self.centers
        if isinstance(count, str):
            count = int(min(8 * n_rows**0.5, max(n_rows / 2, min(n_rows, 10)), 500))
        require_memory(
            8.0 * count * (6 * count + 8 * n_features),
            f"An RBF network with {count:,} centres",
            "Set centers to a smaller number.",
        )
        dtype = np.dtype(np.float64) if self._every_row else data.X.dtype
        sample, weights = starts.draw_sample(data, seed, 2 * count)
        first = self.centers
        if not given:
            rng = np.random.default_rng(seed)
            first = starts.distinct_rows(sample, weights, count, rng, repeat=False)
        factors = Scaler.fit(data).feature_weights if self.standardize else None
        centres = given_weights(first, "centers", (len(first), n_features), dtype)
        learn = self.init == "competitive" and not given and not self._every_row
        return Prototypes(centres, feature_weights=factors), sample, learn

    def _widths(self, prototypes: Prototypes, sample: Array, team: Team) -> Array:
        if isinstance(self.width, str):
            return np.asarray(self.width_factor * radial.nearest_other(prototypes, sample, team))
        usable = 0 < np.min(self.width) <= np.max(self.width) < np.inf
        if np.shape(self.width) not in ((), (len(prototypes),)) or not usable:
            raise ValueError(f"width must be one positive number, or {len(prototypes)} of them.")
        return np.full(len(prototypes), self.width, float)

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Place the centres, then find the weights. Parameters are as in `MLPRegressor.fit`."""
        with self._fitting():
            obstacle = "solver='delta'" if self.solver == "delta" else None
            X = training_rows(self, X, "centers='all'" if self._every_row else obstacle, reset=True)
            self._train(*self._examples(X, y, sample_weight))
        return self

    def _train(self, data: Blocks, scale: Any, shift: Any) -> None:
        seed = draw_seed(generator(self.random_state))
        n_rows = data.n_weighty()
        prototypes, sample, learn = self._place(data, n_rows, seed)
        assert data.targets is not None
        data = replace(data, targets=data.targets.astype(prototypes.weights.dtype))
        solution: list[Any] = []

        def publish() -> None:
            if not solution:
                raise KeyboardInterrupt  # before there was anything to keep
            coef, intercept, self.alpha_ = solution
            self._model = replace(network, coef=coef * scale, intercept=intercept * scale + shift)

        work = prototypes.work(len(data) * COMPETITIVE_EPOCHS) + len(data) * len(prototypes) ** 2
        with (
            team_for(self.n_threads, work) as team,
            Loop(self, publish, 1 if self.solver == "lstsq" else None) as loop,
        ):
            for _ in range(COMPETITIVE_EPOCHS if learn else 0):
                before, prototypes = prototypes, radial.compete(data, prototypes, team)
                if loop.out_of_time or np.array_equal(before.weights, prototypes.weights):
                    break
            widths = self._widths(prototypes, sample, team)
            network = RadialNetwork(prototypes, widths, bool(self.normalized))
            if self.solver == "delta":
                self._descend(network, data, seed, loop, solution)
            else:
                solution[:] = self._solve(network, data, n_rows, team)
                loop.end_epoch(reason="solved")

    def _solve(
        self, network: RadialNetwork, data: Blocks, n_rows: int, team: Team
    ) -> tuple[Any, ...]:
        alpha, weights = None if self.alpha == "auto" else self.alpha, network.prototypes.weights
        with single_threaded_blas():
            if self._every_row and not alpha:
                wanted: Any = data.targets
                if data.labels is not None:
                    wanted = np.where(data.labels[:, None] == np.arange(wanted.shape[1]), 1, wanted)
                return (*radial.interpolate(network, data.rows(), wanted, team), 0.0)
            sums = data.total(radial.gram, network, team=team)
            return radial.least_squares(
                sums, len(weights), n_rows, alpha, np.finfo(weights.dtype).eps
            )

    def _descend(
        self, network: RadialNetwork, data: Blocks, seed: int, loop: Loop, solution: list[Any]
    ) -> None:
        rows, n_units = data.rows(data.weighty()), len(network.prototypes)
        n_outputs = rows.targets.shape[1]
        total = len(rows) if data.weights is None else data.weights.sum()
        weights = np.zeros((n_outputs, (n_units // 16 + 1) * 16), rows.targets.dtype)
        solution[:] = weights[:, :n_units].T, weights[:, n_units], 0.0
        while loop.running:
            if self.shuffle:
                rows.shuffle(seed, loop.n_iter)
            rate = self.learning_rate * (1 - loop.n_iter / loop.max_iter) * len(rows) / total
            runs = loop.slices(len(rows), 2 * network.work(1) + 8 * weights.size)
            loss = sum(network.layer.delta_rule(rows, *run, rate, weights) for run in runs)
            loop.end_epoch(loss / total)

    def _evaluate(self, network: RadialNetwork, X: Data) -> Array:
        X = check_rows(self, X, accept_sparse=True, finite=False)
        try:
            with team_for(self.n_threads, network.work(X.shape[0])) as team:
                return network.layer(Rows(X), team)
        except FloatingPointError:
            refuse_out_of_range(X, network.prototypes.weights.dtype)

    def _outputs(self, X: Data) -> Array:
        network = self._fitted()
        outputs = self._evaluate(network, X)
        outputs += network.intercept
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def hidden_activations(self, X: Data) -> Array:
        """Return the Gaussian units' activities.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_centers)
        """
        return self._evaluate(self._fitted().hidden(), X)

    @property
    def widths_(self) -> Array:
        return read_only(self._fitted().widths)

    @property
    def coef_(self) -> Array:
        return read_only(self._fitted().coef.T)

    @property
    def intercept_(self) -> Array:
        return read_only(self._fitted().intercept)


@fill_in(parameters=PARAMETERS, attributes=ATTRIBUTES)
class RBFClassifier(ClassifierMixin, RBF):
    """Gaussian units and a linear output per class, trained towards 1 for it and -1 for the rest.

    Parameters
    ----------
    $parameters
    class_weight : dict or "balanced", optional

    Attributes
    ----------
    $attributes
    classes_ : ndarray of shape (n_classes,)

    Examples
    --------
    >>> from fastnn import RBFClassifier
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> RBFClassifier("all").fit(X, [0, 1, 1, 0]).predict(X)
    array([0, 1, 1, 0])
    """

    def __init__(
        self,
        centers: Data = "auto",
        *,
        init: str = "competitive",
        normalized: bool = True,
        width: Data = "auto",
        width_factor: float = 2.0,
        alpha: str | float = "auto",
        solver: str = "lstsq",
        learning_rate: float = 0.5,
        max_iter: int = 50,
        standardize: bool = True,
        class_weight: Mapping[Any, float] | str | None = None,
        shuffle: bool = True,
        random_state: Seed = None,
        max_time: float | None = None,
        callback: Callback = None,
        verbose: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self._keep(locals())

    def _examples(self, X: Matrix, y: Data, sample_weight: Data) -> tuple[Blocks, Any, Any]:
        codes, weights = targets.classify(self, y, sample_weight, X.shape[0], None, False)
        n_outputs = len(self.classes_) if len(self.classes_) > 2 else 1
        return blocks_of(X, codes - (n_outputs == 1), np.full((1, n_outputs), -1.0), weights), 1, 0

    @lazy
    def decision_function(self, X: Data) -> Array:
        """Return an output per class or, for two classes, one that is positive for the second.

        X is as in `hidden_activations`.
        """
        return self._outputs(X)

    @lazy
    def predict(self, X: Data) -> Array:
        """Return the class with the largest output. X is as in `hidden_activations`."""
        outputs = self._outputs(X)
        if outputs.ndim == 1:
            return targets.checked_classes(self, 1).take(outputs > 0, mode="clip")
        return np.asarray(targets.checked_classes(self, outputs.shape[1])[outputs.argmax(axis=1)])


@fill_in(parameters=PARAMETERS, attributes=ATTRIBUTES)
class RBFRegressor(MultiOutputMixin, RegressorMixin, RBF):
    """Gaussian units and linear outputs.

    Parameters
    ----------
    $parameters

    Attributes
    ----------
    $attributes

    Examples
    --------
    >>> from fastnn import RBFRegressor
    >>> RBFRegressor("all").fit([[0], [1], [3]], [5, 1, 2]).predict([[1]]).round(6)
    array([1.])
    """

    def __init__(
        self,
        centers: Data = "auto",
        *,
        init: str = "competitive",
        normalized: bool = True,
        width: Data = "auto",
        width_factor: float = 2.0,
        alpha: str | float = "auto",
        solver: str = "lstsq",
        learning_rate: float = 0.5,
        max_iter: int = 50,
        standardize: bool = True,
        shuffle: bool = True,
        random_state: Seed = None,
        max_time: float | None = None,
        callback: Callback = None,
        verbose: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self._keep(locals())

    def _examples(self, X: Matrix, y: Data, sample_weight: Data) -> tuple[Blocks, Any, Any]:
        values = targets.check_targets(y, X.shape[0])
        weights = check_weights(sample_weight, X.shape[0])
        scaler = Scaler.fit_targets(values, weights)
        scale = np.where(scaler.scale > 0, scaler.spread, 1)
        return blocks_of(X, None, (values - scaler.shift) / scale, weights), scale, scaler.shift

    @lazy
    def predict(self, X: Data) -> Array:
        """Return the outputs. X is as in `hidden_activations`."""
        return self._outputs(X)
