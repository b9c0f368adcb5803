"""The restricted Boltzmann machine."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from .._core import params
from .._core._kernels.rows import Rows
from .._core._kernels.simd import activate
from .._core.conversion import as_numbers, in_dtype
from .._core.estimator import Estimator, Transformer, read_only
from .._core.finite import refuse_out_of_range
from .._core.frames import column_kinds
from .._core.inputs import check_rows
from .._core.lazy import lazy
from .._core.memory import require_memory
from .._core.params import (
    BOOLEAN,
    COUNT,
    NONE,
    POSITIVE,
)
from .._core.portable import State
from .._core.records import (
    MATRIX,
    VECTOR,
    WHOLE,
    array,
    record,
    same,
    saved,
)
from .._core.scaling import Scaler
from .._core.seeding import draw_seed, generator
from .._core.stream import ColumnStream
from .._core.threads import single_threaded_blas, team_for
from .._core.training import Loop, diverged
from .._core.types import Array, Callback, Data, Matrix, Seed
from ..feedforward._kernels.inference import forward_work, layer_values
from ..feedforward._kernels.network import Network
from ._kernels.contrastive import ContrastiveDivergence, sample
from .partition import log_partition, softplus
from .probabilities import (
    are_probabilities,
    as_probabilities,
    limits_of,
    starting_biases,
    stream_within,
    without_outliers,
)

FEW_ROWS = 8  # these do not repay laying the weights out for the kernel
SCORE_BLOCK = 4096  # rows scored at a time, which bounds the memory for their hidden potentials


@saved(
    "machine",
    {
        "weights": MATRIX,
        "visible_biases": VECTOR,
        "chains": MATRIX,
        **dict.fromkeys(["seed", "draws"], WHOLE),
        "limits": NONE | array("d", 2),
        "stream": NONE | record(ColumnStream),
    },
    added={"stream": None},
    upgrade=lambda fields, _: {name: each for name, each in fields.items() if name != "calls"},
)
@dataclass
class RBMState:
    weights: Array  # a row per visible unit, and a last row of hidden biases
    visible_biases: Array
    chains: Array
    seed: int
    draws: int = 0  # made in training
    limits: Array | None = None  # the values that stand for 0, and those for 1
    stream: ColumnStream | None = None  # which the limits follow in `partial_fit`

    @property
    def n_features(self) -> int:
        return len(self.visible_biases)

    def is_consistent(self) -> bool:
        return (
            self.weights.shape == (self.n_features + 1, self.chains.shape[1])
            and self.weights.size > 0
            and same(self.weights.dtype, self.visible_biases.dtype, self.chains.dtype)
            and (self.limits is None or self.limits.shape == (2, self.n_features))
            and (self.stream is None or self.stream.sample.shape[1] == self.n_features)
        )


def _layer(matrix: Array, activation: str) -> Network:
    sizes = len(matrix) - 1, matrix.shape[1]
    network = Network(sizes, (activation,), 1, "squared_error", matrix.dtype)
    network.assign(matrix)
    network.refresh()
    return network


def _with_limits(machine: RBMState, X: Matrix, partial: bool, resumed: bool) -> RBMState:
    """There are none while all values have lain between 0 and 1."""
    if machine.limits is None and are_probabilities(X):
        return machine
    rows, stream = without_outliers(X), None
    if resumed:
        rows_seen = 1 + machine.draws * len(machine.chains) // 2  # a batch takes about two draws
        stream = machine.stream or stream_within(machine.limits, rows_seen, X)
        stream = stream.followed_by(rows)
    elif partial:
        stream = ColumnStream.start(rows)
    limits = limits_of(stream.scaler if stream else Scaler.fit(rows))
    return replace(machine, limits=limits, stream=stream)


class _StateArray(property):
    """A view of one field of the state, which can be edited or assigned to, as in scikit-learn.

    Assigning makes a new state, so calls that are under way and shallow copies keep the old one.
    """

    def __init__(self, field: str, view: Callable[[Array], Array] = np.asarray) -> None:
        def read(rbm: "RBM") -> Array:
            return view(getattr(rbm._fitted(), field))

        def assign(rbm: "RBM", values: Data) -> None:
            state, given = rbm._fitted(), as_numbers(values, "The new value")
            whole = getattr(state, field).copy()
            part = view(whole)
            if given.shape != part.shape or not np.isfinite(given).all():
                raise ValueError(f"The new value must be finite, and of shape {part.shape}.")
            part[:] = given
            rbm._replace_state(_model=replace(state, **{field: whole}))

        super().__init__(read, assign)


class RBM(Transformer, Estimator[RBMState]):
    """A restricted Boltzmann machine with binary units, in place of scikit-learn's `BernoulliRBM`.

    Features are 0 and 1, or probabilities between them. A feature with other values is scaled
    from its range in training, less any wild values, and the weights act on the scaled one.

    Parameters
    ----------
    n_components : int, default=256
    learning_rate : float, default=0.1
    batch_size : int, default=10
        Also the number of persistent chains.
    n_iter : int, default=10
        Epochs.
    n_gibbs_steps : int, default=1
        Taken by the chains for each update.
    persistent : bool, default=True
        Keep the chains between updates; otherwise they start at each batch.
    shuffle : bool, default=True
        Visit the rows in a new order each epoch, so that sorted data is learnt as well.
    verbose, random_state, max_time, callback, n_threads
        As in `MLPClassifier`.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
    intercept_hidden_ : ndarray of shape (n_components,)
    intercept_visible_ : ndarray of shape (n_features,)
    h_samples_ : ndarray of shape (batch_size, n_components)
    feature_range_ : ndarray of shape (2, n_features), or None
        The values that stand for 0 and for 1, if any feature is scaled.
    n_iter_ : int
    stop_reason_ : str

    Examples
    --------
    >>> from fastnn import RBM
    >>> X = [[1, 1, 0, 0], [0, 0, 1, 1]] * 50
    >>> RBM(4, n_iter=100, random_state=0).fit(X).reconstruct([[1, 1, 0, 0]]).round().tolist()
    [[1.0, 1.0, 0.0, 0.0]]
    """

    _model_type = RBMState
    _saved_attributes: ClassVar = {"_calls": WHOLE}  # of `gibbs`
    _rules: ClassVar = {
        **dict.fromkeys(["n_components", "batch_size", "n_gibbs_steps"], COUNT),
        "n_iter": params.integer(0),
        "learning_rate": POSITIVE,
        "persistent": BOOLEAN,
    }
    components_ = _StateArray("weights", lambda weights: weights[:-1].T)
    intercept_hidden_ = _StateArray("weights", lambda weights: weights[-1])
    intercept_visible_ = _StateArray("visible_biases")
    h_samples_ = _StateArray("chains")

    def __init__(
        self,
        n_components: int = 256,
        *,
        learning_rate: float = 0.1,
        batch_size: int = 10,
        n_iter: int = 10,
        verbose: int = 0,
        random_state: Seed = None,
        n_gibbs_steps: int = 1,
        persistent: bool = True,
        shuffle: bool = True,
        max_time: float | None = None,
        callback: Callback = None,
        n_threads: int | None = None,
    ) -> None:
        self._keep(locals())

    def _restore(self, state: State) -> None:
        attributes = state["attributes"]
        if "_model" in attributes:  # older files count the calls there
            attributes = {"_calls": attributes["_model"].get("calls", 0), **attributes}
        super()._restore({**state, "attributes": attributes})

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return int(self._fitted().weights.shape[1])

    @property
    def feature_range_(self) -> Array | None:
        limits = self._fitted().limits
        return None if limits is None else read_only(limits)

    def fit(self, X: Data, y: Data = None) -> Self:
        """Train a new machine by contrastive divergence.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        self
        """
        return self._fit(X, partial=False)

    def partial_fit(self, X: Data, y: Data = None) -> Self:
        """Train for one epoch on these rows. Parameters are as in `fit`."""
        return self._fit(X, partial=True)

    def _new_model(self, X: Matrix) -> RBMState:
        rng, n, size = generator(self.random_state), X.shape[1], int(self.n_components)
        require_memory(
            32.0 * n * size + 80.0 * self.batch_size * (n + size),
            f"An RBM of {n * size:,} weights",
            "Use fewer n_components, or a smaller batch_size.",
        )
        weights = np.zeros((n + 1, size), X.dtype)
        weights[:-1] = rng.normal(0, 0.01, (size, n)).T
        chains = np.zeros((self.batch_size, size), X.dtype)
        return RBMState(weights, np.zeros(n, X.dtype), chains, draw_seed(rng))

    def _fit(self, X: Data, partial: bool) -> Self:
        with self._fitting():
            resumed = partial and self.__sklearn_is_fitted__()
            X = check_rows(self, X, reset=not resumed, accept_sparse=True)
            machine = self._model if resumed else self._new_model(X)
            if machine.weights.shape[1] != self.n_components:
                raise ValueError("n_components has changed since the machine was made. Call fit.")
            machine = _with_limits(machine, X, partial, resumed)
            probabilities = as_probabilities(X, machine.limits)
            if not resumed:
                machine.visible_biases, self._calls = starting_biases(probabilities), 0
            if partial or self.n_iter:
                self._train(machine, Rows(probabilities), 1 if partial else self.n_iter)
            else:
                self._model, self.n_iter_, self.stop_reason_ = machine, 0, "max_iter"
        return self

    def _train(self, machine: RBMState, rows: Rows, epochs: int) -> None:
        network, draws = _layer(machine.weights, "logistic"), machine.draws
        biases, chains = machine.visible_biases.copy(), machine.chains.copy()
        batch = min(self.batch_size, len(rows))
        per_row = (3.0 + 2 * self.n_gibbs_steps) * (machine.weights.size + 1000)

        def publish() -> None:
            weights = network.compact(network.params).reshape(machine.weights.shape)
            if not np.isfinite(weights).all():
                raise diverged("Lower learning_rate.")
            self._model = replace(
                machine, weights=weights, visible_biases=biases, chains=chains, draws=draws
            )

        with (
            team_for(self.n_threads, per_row * len(rows) * epochs, per_row * batch / 2) as team,
            Loop(self, publish, epochs) as loop,
        ):
            divergence = ContrastiveDivergence(
                network, biases, chains if self.persistent else None, batch, team
            )
            while loop.running:
                if self.shuffle and len(rows) > batch:
                    rows.shuffle(machine.seed, draws)
                for run in loop.slices(len(rows), per_row, batch):
                    constants = self.learning_rate, self.n_gibbs_steps, machine.seed
                    draws = divergence.run(rows, *run, *constants, draws)
                loop.end_epoch()

    def _propagate(self, X: Matrix, upward: bool, activation: str = "logistic") -> Array:
        """From one layer's values to the other's."""
        matrix, biases = self._model.weights, self._model.visible_biases
        weights, biases = (matrix[:-1], matrix[-1]) if upward else (matrix[:-1].T, biases)
        X = in_dtype(X, matrix.dtype)
        try:
            if X.shape[0] <= FEW_ROWS:
                with np.errstate(over="raise", invalid="raise"):
                    return activate(
                        (X @ weights + biases).astype(matrix.dtype, copy=False), activation
                    )
            network = _layer(matrix if upward else np.vstack([weights, biases]), activation)
            with team_for(self.n_threads, forward_work(network, rows := Rows(X))) as team:
                return layer_values(network, rows, team)
        except FloatingPointError:
            refuse_out_of_range(X, matrix.dtype)

    def _checked(self, X: Data) -> tuple[RBMState, Matrix]:
        machine = self._fitted()
        return machine, as_probabilities(check_rows(self, X, accept_sparse=True), machine.limits)

    @lazy
    def transform(self, X: Data) -> Array:
        """Return the probability that each hidden unit is on.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_components)
        """
        return self._propagate(self._checked(X)[1], True)

    def reconstruct(self, X: Data) -> Array:
        """Return the visible units' probabilities, given the hidden ones', in the units of X."""
        machine, X = self._checked(X)
        probabilities = self._propagate(self._propagate(X, True), False)
        if machine.limits is not None:
            probabilities *= machine.limits[1] - machine.limits[0]
            probabilities += machine.limits[0]
        return probabilities

    def gibbs(self, v: Data, n_steps: int = 1) -> Array:
        """Sample the hidden units and then the visible ones. Each call's draws differ.

        Parameters
        ----------
        v : array-like of shape (n_features,) or (n_samples, n_features)
            Booleans are states, as this returns them, and are never scaled.
        n_steps : int, default=1

        Returns
        -------
        ndarray of bool, of the shape of `v`
        """
        params.check("gibbs", locals(), {"n_steps": COUNT})
        machine, single = self._fitted(), np.ndim(v) == 1
        v = np.asarray(v) if single or isinstance(v, (list, tuple)) else v
        boolean = machine.limits is not None and column_kinds(v) == {"b"}
        rows, limits = v[None] if single else v, None if boolean else machine.limits
        states = as_probabilities(check_rows(self, rows, accept_sparse=True), limits)
        call = self._calls = (self._calls + 1) % 2**64  # another thread may draw meanwhile
        for layer in range(2 * n_steps):
            states = self._propagate(states, layer % 2 == 0, "identity")
            sample(states, machine.seed, call, layer)
        return np.asarray(states[0] if single else states, bool)

    @lazy
    def free_energy(self, X: Data) -> Array:
        """Return each row's free energy F. Its probability is in proportion to exp(-F).

        X is as in `transform`.
        """
        machine, X = self._checked(X)
        energies = np.empty(X.shape[0])
        for start in range(0, len(energies), SCORE_BLOCK):
            block = X[start : start + SCORE_BLOCK]
            hidden = softplus(self._propagate(block, True, "identity")).sum(axis=1, dtype=float)
            with single_threaded_blas(block.size):
                visible = block @ machine.visible_biases.astype(float)
            energies[start : start + SCORE_BLOCK] = -visible - hidden
        return energies

    def log_likelihood(self, X: Data) -> Array:
        """Return the logarithm of each row's probability. X is as in `transform`.

        It is exact if either layer is small: up to 16 units, or 20 beside a hundred. Otherwise each
        call estimates one constant by annealed importance sampling, which takes seconds, and gives
        the same value for the same machine.
        """
        energies, machine = self.free_energy(X), self._fitted()
        log_z = log_partition(machine.weights, machine.visible_biases, machine.chains, machine.seed)
        return np.asarray(-energies - log_z)

    def score_samples(self, X: Data) -> Array:
        """Estimate each row's pseudo-likelihood from one flipped feature, as scikit-learn does.

        X is as in `transform`. An integer `random_state` picks the same features at every call.
        """
        machine, X = self._checked(X)
        n_rows, n = X.shape
        picks = generator(self.random_state).randint(0, n, n_rows)
        scores = np.empty(n_rows, machine.weights.dtype)
        for start in range(0, n_rows, SCORE_BLOCK):
            block, features = X[start : start + SCORE_BLOCK], picks[start : start + SCORE_BLOCK]
            change = 1 - 2 * np.asarray(block[np.arange(len(features)), features]).ravel()
            before = self._propagate(block, True, "identity")
            after = before + change[:, None] * machine.weights[features]
            fall = (softplus(after) - softplus(before)).sum(axis=1)
            scores[start : start + SCORE_BLOCK] = -n * softplus(
                fall + change * machine.visible_biases[features]
            )
        return scores
