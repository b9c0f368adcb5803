"""Moody and Darken's radial basis function networks."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin

from .._core import targets
from .._core._kernels.rows import Rows
from .._core._kernels.team import Team
from .._core.blocks import Blocks
from .._core.distributed import blocks_of, training_rows
from .._core.docs import fill_in
from .._core.estimator import read_only
from .._core.finite import refuse_out_of_range
from .._core.inputs import check_rows, check_weights
from .._core.lazy import lazy
from .._core.memory import require_memory
from .._core.params import ARRAY, AUTO, BOOLEAN, COUNT, NON_NEGATIVE, NONE, POSITIVE, number, one_of
from .._core.scaling import Scaler
from .._core.seeding import draw_seed, generator
from .._core.threads import single_threaded_blas, team_for
from .._core.training import Loop
from .._core.types import Array, Callback, Data, Matrix, Seed
from . import interpolation, radial_sums, repeats, ridge, starts
from .base import PrototypeEstimator, WeightsAttribute
from .codebook import Prototypes, given_weights
from .radial import KERNELS, RadialNetwork
from .rbf_docs import ATTRIBUTES, PARAMETERS

COMPETITIVE_EPOCHS = 8  # the output weights make up for centres that have not quite settled
CENTRES_TIME = 0.3  # the share of `max_time` that placing the centres may take
WIDTH_FACTOR = 2.0  # times the gap to the nearest centre, so that neighbouring units overlap
CENTRES_PER_SLOPE = 5  # with fewer per feature, a spline's linear term would fit their noise
GAUSSIAN_ONLY = "normalized", "width", "width_factor"
SCORES_AT_ONCE = 2**20  # that `predict` holds while it looks for each row's class


class InitialCentres(NamedTuple):
    prototypes: Prototypes
    kernel: str
    sample: Array
    n_rows: float  # as `repeats.count_rows` values them
    targets: Array | None  # at the centres, if it is to pass through them


class OutputSolution(NamedTuple):
    network: RadialNetwork  # the hidden layer
    weights: Array  # a row per input, and then the intercept
    alphas: Array


def _targets_of(data: Blocks, picks: Array) -> Array:
    assert data.targets is not None
    if data.labels is None:
        return np.asarray(data.targets[picks])
    return np.where(data.labels[picks, None] == np.arange(data.targets.shape[1]), 1, data.targets)


class RBF(PrototypeEstimator[RadialNetwork]):
    _model_type = RadialNetwork
    _rules: ClassVar = {
        "centers": one_of("auto", "all") | COUNT | ARRAY,
        "init": one_of("competitive", "sample"),
        "kernel": one_of("auto", *KERNELS),
        "normalized": NONE | BOOLEAN,
        "width": NONE | AUTO | POSITIVE | ARRAY,
        "width_factor": NONE | POSITIVE,
        "alpha": AUTO | NON_NEGATIVE,
        "solver": one_of("lstsq", "delta"),
        "learning_rate": number(0, 1, "(]"),
    }
    _defaults_of_older_files: ClassVar = {"kernel": "gaussian"}
    _shares_penalty: ClassVar[bool]
    centers_ = WeightsAttribute()

    def _examples(self, X: Matrix, y: Data, sample_weight: Data) -> tuple[Blocks, Any, Any]:
        """The data with float64 targets near 1, and the scale and shift that undo that."""
        raise NotImplementedError

    @property
    def _every_row(self) -> bool:
        return isinstance(self.centers, str) and self.centers == "all"

    @property
    def _interpolates(self) -> bool:
        return self._every_row and self.solver == "lstsq" and self.alpha in ("auto", 0)

    def _kernel_for(self, n_centres: int, n_features: int) -> str:
        asked = [name for name in GAUSSIAN_ONLY if getattr(self, name) is not None]
        asked += ["solver='delta'"] * (self.solver == "delta")
        if self.kernel == "auto":
            enough = n_features <= 3 or n_centres >= CENTRES_PER_SLOPE * n_features
            return "thin_plate" if self._every_row and enough and not asked else "gaussian"
        if self.kernel != "gaussian" and asked:
            raise ValueError(f"{asked[0]} is for Gaussian units, not for kernel={self.kernel!r}.")
        return str(self.kernel)

    def _count(self, n_rows: int) -> int:
        if not isinstance(self.centers, str):
            return len(self.centers) if np.ndim(self.centers) else int(self.centers)
        if self._every_row:
            return n_rows
        return int(min(8 * n_rows**0.5, max(n_rows / 2, min(n_rows, 10)), 500))

    def _require_memory(self, count: int, n_features: int) -> None:
        n_inputs = count + (0 if self._kernel_for(count, n_features) == "gaussian" else n_features)
        require_memory(
            8.0 * (6 * n_inputs**2 + 8 * count * n_features),
            f"An RBF network with {count:,} centres and {n_features:,} features",
            "Set centers to a smaller number.",
        )

    def _place(self, data: Blocks, scaler: Scaler | None, seed: int) -> InitialCentres:
        n_rows, n_features = data.n_counted(), data.X.shape[1]
        self._require_memory(self._count(n_rows), n_features)
        picks = starts.sample_rows(data, seed, 2 * self._count(n_rows))
        sample, answers = data.take(picks), data.targets if data.labels is None else data.labels
        assert answers is not None
        weights = np.ones(len(picks)) if data.weights is None else data.weights[picks]
        answers = answers[picks]
        if not self._every_row:  # which must tell every row from every other
            copied = repeats.originals(sample, answers)
            sample, answers = sample[copied], answers[copied]
        n_distinct, worth = repeats.count_rows(sample, answers, weights, n_rows)
        wanted, factors = None, scaler.feature_weights if scaler else None
        if self._every_row:
            first, means = repeats.merged(sample, _targets_of(data, picks), weights)
            wanted = means if self._interpolates else None
        elif np.ndim(self.centers):
            first = self.centers
        else:
            rng = np.random.default_rng(seed)
            # Classes that are each one tight cluster look like copies, but all need a centre.
            n_classes = 0 if data.labels is None else len(self.classes_)
            count = max(self._count(n_distinct), min(n_classes, self._count(n_rows)))
            first = starts.distinct_rows(sample, weights, count, rng, repeat=False)
        kernel = self._kernel_for(len(first), n_features)
        # Interpolation, and the large activities of splines, cancel too many of float32's digits.
        dtype = np.dtype(np.float64) if self._every_row or kernel != "gaussian" else data.X.dtype
        centres = given_weights(first, "centers", (len(first), n_features), dtype)
        prototypes = Prototypes(centres, feature_weights=factors, fence=data.fence)
        return InitialCentres(prototypes, kernel, sample, worth, wanted)

    def _hidden_layer(
        self, prototypes: Prototypes, start: InitialCentres, team: Team
    ) -> RadialNetwork:
        normalized = self.normalized is None or bool(self.normalized)
        from_gaps = self.width is None or isinstance(self.width, str)
        if start.targets is not None and from_gaps and self.width_factor is None:
            return interpolation.best_layer(
                prototypes, start.kernel, normalized, start.targets, team
            )
        if start.kernel != "gaussian":
            return RadialNetwork.spline(prototypes, start.kernel)
        if from_gaps:
            factor = self.width_factor or WIDTH_FACTOR
            return RadialNetwork.gaussian(prototypes, factor, normalized, team, start.sample)
        usable = 0 < np.min(self.width) <= np.max(self.width) < np.inf
        if np.shape(self.width) not in ((), (len(prototypes),)) or not usable:
            raise ValueError(f"width must be one positive number, or {len(prototypes)} of them.")
        return RadialNetwork(prototypes, np.full(len(prototypes), self.width, float), normalized)

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Place the centres, then find the weights. Parameters are as in `MLPRegressor.fit`."""
        solution: list[OutputSolution] = []  # empty until there is one

        def publish() -> None:
            if not solution:
                raise KeyboardInterrupt  # before there was anything to keep
            network, weights, alphas = solution[-1]
            weights = weights * scale
            self.alpha_ = float(alphas[0]) if self._shares_penalty or len(alphas) == 1 else alphas
            self._model = replace(network, coef=weights[:-1], intercept=weights[-1] + shift)

        with self._fitting(), Loop(self, publish, 1 if self.solver == "lstsq" else None) as loop:
            obstacle = "solver='delta'" if self.solver == "delta" else None
            X = training_rows(self, X, "centers='all'" if self._every_row else obstacle, reset=True)
            data, scale, shift = self._examples(X, y, sample_weight)
            self._train(data, loop, solution)
        return self

    def _train(self, data: Blocks, loop: Loop, solution: list[OutputSolution]) -> None:
        seed = draw_seed(generator(self.random_state))
        scaler = Scaler.fit(data) if self.standardize else None
        if scaler and not self._interpolates:  # which must tell every row from every other
            data = replace(data, fence=scaler.fence)
        start = self._place(data, scaler, seed)
        prototypes, whole = start.prototypes, True
        assert data.targets is not None
        data = replace(data, targets=data.targets.astype(prototypes.weights.dtype, copy=False))
        learn = self.init == "competitive" and not np.ndim(self.centers) and not self._every_row
        work = prototypes.work(len(data) * COMPETITIVE_EPOCHS) + len(data) * len(prototypes) ** 2
        with team_for(self.n_threads, work) as team, single_threaded_blas():
            seconds = loop.time_left and loop.time_left * CENTRES_TIME / COMPETITIVE_EPOCHS
            for _ in range(COMPETITIVE_EPOCHS if learn else 0):
                before = prototypes
                prototypes, share = radial_sums.compete(data, prototypes, team, seconds)
                whole &= share == 1
                if loop.out_of_time or np.array_equal(before.weights, prototypes.weights):
                    break
            network = self._hidden_layer(prototypes, start, team)
            if start.targets is not None:
                weights = interpolation.weights_through(network, start.targets, team)
                solution.append(OutputSolution(network, weights, np.zeros(weights.shape[1])))
            elif self.solver == "lstsq":
                sums, share = radial_sums.least_squares_sums(data, network, team, loop.time_left)
                whole &= share == 1
                n_rows = min(start.n_rows, share * data.n_counted())
                solution.append(self._solve(network, sums, n_rows))
        if self.solver == "delta":
            self._descend(network, data, seed, loop, solution)
        else:
            loop.end_epoch(reason="solved" if whole else "max_time")

    def _solve(
        self, network: RadialNetwork, sums: ridge.NormalEquations, n_rows: float
    ) -> OutputSolution:
        alpha = None if self.alpha == "auto" else self.alpha
        precision = float(np.finfo(network.prototypes.weights.dtype).eps)
        weights, alphas = ridge.least_squares(
            sums, network.trends, n_rows, alpha, precision, self._shares_penalty
        )
        return OutputSolution(network, weights, alphas)

    def _descend(
        self,
        network: RadialNetwork,
        data: Blocks,
        seed: int,
        loop: Loop,
        solution: list[OutputSolution],
    ) -> None:
        rows, n_units = data.rows(data.counted_rows()), len(network.prototypes)
        n_outputs = rows.targets.shape[1]
        total = len(rows) if data.weights is None else data.weights.sum()
        weights = np.zeros((n_outputs, (n_units // 16 + 1) * 16), rows.targets.dtype)
        solution.append(OutputSolution(network, weights[:, : n_units + 1].T, np.zeros(n_outputs)))
        while loop.running:
            if self.shuffle:
                rows.shuffle(seed, loop.n_iter)
            rate = self.learning_rate * (1 - loop.n_iter / loop.max_iter) * len(rows) / total
            runs = loop.slices(len(rows), 2 * network.work(1) + 8 * weights.size)
            loss = sum(network.layer.delta_rule(rows, *run, rate, weights) for run in runs)
            loop.end_epoch(loss / total)

    def _checked(self, X: Data) -> Matrix:
        self._fitted()
        return check_rows(self, X, accept_sparse=True, finite=False)

    def _evaluate(self, network: RadialNetwork, X: Matrix, part: slice | None = None) -> Array:
        rows = Rows(X if part is None else X[part], fence=network.prototypes.fence)
        try:
            with team_for(self.n_threads, network.work(len(rows))) as team:
                return network.layer(rows, team)
        except FloatingPointError:
            refuse_out_of_range(X, network.prototypes.weights.dtype)

    def _outputs(self, X: Matrix, part: slice | None = None) -> Array:
        network = self._fitted()
        outputs = self._evaluate(network, X, part)
        outputs += network.intercept
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def hidden_activations(self, X: Data) -> Array:
        """Return the radial units' activities.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_centers)
        """
        network = self._fitted().hidden()
        inputs = self._evaluate(network, self._checked(X))
        return np.ascontiguousarray(inputs[:, : len(network.prototypes)])

    @property
    def kernel_(self) -> str:
        return str(self._fitted().kernel)

    @property
    def widths_(self) -> Array:
        return read_only(self._fitted().widths)

    @property
    def coef_(self) -> Array:
        network = self._fitted()
        coef, _ = network.output_layer
        return read_only(coef[: len(network.prototypes)].T)

    @property
    def linear_coef_(self) -> Array:
        network = self._fitted()
        coef, intercept = network.output_layer
        if network.linear is None:
            return read_only(np.zeros((len(intercept), network.n_features)))
        return read_only(coef[len(network.prototypes) :].T * network.linear[1])

    @property
    def intercept_(self) -> Array:
        network = self._fitted()
        _, intercept = network.output_layer
        if network.linear is None:
            return read_only(intercept)
        return read_only(intercept - self.linear_coef_ @ network.linear[0])


@fill_in(parameters=PARAMETERS, attributes=ATTRIBUTES)
class RBFClassifier(ClassifierMixin, RBF):
    """Radial units and a linear output per class, trained towards 1 for it and -1 for the rest.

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

    _shares_penalty = True  # the outputs are compared with each other, so must shrink alike

    def __init__(
        self,
        centers: Data = "auto",
        *,
        init: str = "competitive",
        kernel: str = "auto",
        normalized: bool | None = None,
        width: Data = None,
        width_factor: float | None = None,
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
        return self._outputs(self._checked(X))

    @lazy
    def predict(self, X: Data) -> Array:
        """Return the class with the largest output. X is as in `hidden_activations`."""
        X, n_outputs = self._checked(X), self._model.output_layer[0].shape[1]
        classes = targets.checked_classes(self, n_outputs)
        if n_outputs == 1:
            return classes.take(self._outputs(X) > 0, mode="clip")
        step = 1 + SCORES_AT_ONCE // n_outputs
        if X.shape[0] <= step:
            return np.asarray(classes[self._outputs(X).argmax(axis=1)])
        parts = (self._outputs(X, slice(i, i + step)) for i in range(0, X.shape[0], step))
        return np.asarray(classes[np.concatenate([part.argmax(axis=1) for part in parts])])


@fill_in(parameters=PARAMETERS, attributes=ATTRIBUTES)
class RBFRegressor(MultiOutputMixin, RegressorMixin, RBF):
    """Radial units and linear outputs.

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

    _shares_penalty = False

    def __init__(
        self,
        centers: Data = "auto",
        *,
        init: str = "competitive",
        kernel: str = "auto",
        normalized: bool | None = None,
        width: Data = None,
        width_factor: float | None = None,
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
        return self._outputs(self._checked(X))
