"""What the table estimators share: their parameters, and the steps of a fit."""

import time
from dataclasses import replace
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np

from ..._core.blocks import Blocks
from ..._core.estimator import Estimator
from ..._core.memory import require_memory
from ..._core.params import BOOLEAN, COUNT, NONE, integer, one_of, sequence_of
from ..._core.records import TEXT
from ..._core.seeding import draw_seed
from ..._core.threads import ALONE
from ..._core.training import warn_unless_converged
from ..._core.types import Array, Data
from ..losses import (
    loss_parameter,
)
from ..validation import Validation
from .columns import UserTable, categorical_mask
from .encoding import fit_encoding
from .ensemble import TableEnsemble, lookup_network
from .folds import make_folds
from .importance import column_importances, sample_for_importances
from .inputs import NetworkInputs
from .training import QUICK, THOROUGH, MemberRun, draw_start, train

N_NETWORKS, HIDDEN = 10, (64, 64)
WEIGHT_COPIES = 9  # in a network's training: its moments, tables, gradient, average and best

PARAMETERS = f"""n_networks : int, default={N_NETWORKS}
        How many networks are averaged. They train at once, across the threads. A lone network
        is for speed, so it also stops sooner.
    categorical_features : "from_dtype", list of str, list of int, boolean mask or None
        The columns whose numbers stand for categories, by name, position or mask. The default,
        "from_dtype", takes those of a categorical dtype. A column of text is always categorical.
    hidden_layer_sizes : int or sequence of int, default={HIDDEN}
        The ReLU units in each hidden layer of each network.
    max_iter : int, default=500
        The most rounds. In a round each network learns from some thousands of rows.
    max_time : float, optional
        Seconds for the whole fit. The rounds shrink and the learning rate falls to suit it.
    random_state : int, RandomState or Generator, optional
        Seeds the weights, the order of the rows and the validation splits.
    callback : callable, optional
        Called after each round with the estimator, which can predict. Return True to stop.
    verbose : bool, default=False
        Show a progress bar.
    n_threads : int, optional
        By default, the cores that the process may use. It never changes the result."""

ATTRIBUTES = """feature_importances_ : ndarray of shape (n_features,)
        How much the predictions change when each column is shuffled, as shares of the total.
    validation_scores_ : ndarray of shape (n_networks,)
        Each network's accuracy or R² on the rows that it held out, or on `X_val`. The ensemble
        usually does a little better than their mean.
    validation_losses_ : ndarray of shape (n_networks,)
        The same for the loss, which for a regressor is on standardised targets.
    is_categorical_ : ndarray of bool, of shape (n_features,)
    n_iter_ : int
        The rounds that the longest-running network took.
    stop_reason_ : str
        "early_stopping", "max_iter", "max_time", "callback" or "interrupted".
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if X had names."""


class BaseTabular(Estimator[TableEnsemble]):
    _model_type = TableEnsemble
    _rules: ClassVar = {
        "n_networks": COUNT,
        "categorical_features": one_of("from_dtype")
        | NONE
        | sequence_of(TEXT)
        | sequence_of(integer(0))
        | sequence_of(BOOLEAN),
        "hidden_layer_sizes": COUNT | sequence_of(COUNT),
    }
    _threshold: ClassVar[float | None]  # the output above which a unit says yes

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _checked_targets(self, y: Data, weights: Data, n_rows: int, suffix: str) -> Blocks:
        """Targets in the user's units, and weights. X is left for `fit` to fill in."""
        raise NotImplementedError

    def _output_layer(self, data: Blocks) -> tuple[str, str, Array, Array]:
        """Its activation and loss, and the shift and scale of the targets."""
        raise NotImplementedError

    def _first_biases(self, data: Blocks) -> Array:
        """Those of the output layer that give the best constant answer."""
        raise NotImplementedError

    def _level_targets(self, data: Blocks) -> list[Array]:
        """The values whose means describe a level of a categorical column."""
        raise NotImplementedError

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
        """Encode the table and train the networks.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Numbers, booleans, text and categories, with missing values anywhere.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            A classifier's matrix holds zeros and ones, with a column for each label.
        sample_weight : array-like of shape (n_samples,), optional
            Only their ratios count.
        X_val, y_val, sample_weight_val : array-like, optional
            Validation data for every network, which then trains on all of X. Without it, each
            network holds out a tenth of its own.

        Returns
        -------
        self
        """
        with self._fitting():
            began, seed = time.monotonic(), draw_seed(self.random_state)
            if (X_val is None) != (y_val is None) or (
                X_val is None and sample_weight_val is not None
            ):
                raise ValueError("X_val and y_val must be given together.")
            table = UserTable(self, X, reset=True)
            data = self._checked_targets(y, sample_weight, table.n_rows, "")
            output, loss, shift, scale = self._output_layer(data)
            data = _standardized(data, shift, scale)

            categorical = categorical_mask(table, self.categorical_features)
            encoding, data.X = fit_encoding(
                table, categorical, lambda: self._level_targets(data), data.weights, seed
            )
            given = None
            if X_val is not None:
                table = UserTable(self, X_val, reset=False)
                given = self._checked_targets(y_val, sample_weight_val, table.n_rows, "_val")
                if _target_columns(given) != _target_columns(data):
                    raise ValueError("y_val must have as many columns as y.")
                given = replace(_standardized(given, shift, scale), X=encoding.positions(table))

            inputs = NetworkInputs(encoding)
            sizes = (*map(int, np.atleast_1d(self.hidden_layer_sizes)), len(shift))
            self._require_memory(len(inputs.shift), sizes)
            rule = QUICK if self.n_networks == 1 else THOROUGH
            biases, runs = self._first_biases(data), []
            for number, fold in enumerate(make_folds(data, given, self.n_networks, seed)):
                network = lookup_network(inputs, sizes, output, loss)
                network.loss_parameter = loss_parameter(self) if loss != "log_loss" else 0
                draw_start(network, inputs, biases, [seed, number])
                runs.append(MemberRun(network, inputs, data, fold, seed + number, rule))

            sample = sample_for_importances(data.X, data.counted_rows())

            def publish() -> None:
                weights = np.array([run.best_weights() for run in runs])
                self._publish(
                    TableEnsemble(encoding, sizes, output, weights, shift, scale), runs, sample
                )

            train(self, runs, publish, began)
        warn_unless_converged(self)
        return self

    def _require_memory(self, n_inputs: int, sizes: tuple[int, ...]) -> None:
        n_weights = sum((a + 1) * b for a, b in pairwise((n_inputs, *sizes)))
        require_memory(
            4.0 * WEIGHT_COPIES * self.n_networks * n_weights,
            f"Training {self.n_networks:,} networks of {n_weights:,} weights",
            "Use fewer networks, fewer columns or smaller hidden_layer_sizes.",
        )

    def _publish(self, ensemble: TableEnsemble, runs: list[MemberRun], sample: Array) -> None:
        results = [
            Validation(run.fold.validation, self._threshold)(run.best_network(), ALONE)
            for run in runs
        ]
        self.feature_importances_ = column_importances(ensemble, sample, self.n_threads)
        self.validation_losses_, self.validation_scores_ = np.array(results).T.copy()
        self._model = ensemble

    @property
    def is_categorical_(self) -> Array:
        encoding = self._fitted().encoding
        return np.isin(np.arange(encoding.n_columns), encoding.columns[encoding.n_ramped :])

    def _outputs(self, X: Data) -> Array:
        ensemble = self._fitted()
        positions = ensemble.encoding.positions(UserTable(self, X, reset=False))
        return ensemble.outputs(positions, self.n_threads)


def _target_columns(data: Blocks) -> int:
    assert data.targets is not None
    return int(data.targets.shape[1]) if data.labels is None else 1


def _standardized(data: Blocks, shift: Array, scale: Array) -> Blocks:
    """With float32 targets on that scale, and weights whose mean is 1."""
    assert data.targets is not None
    with np.errstate(over="ignore"):  # training then reports divergence
        values = ((data.targets - shift) / scale).astype(np.float32)
    weights = data.weights
    if weights is not None:
        weights = weights / weights.max()
        weights /= weights[weights > 0].mean()
    return replace(data, targets=values, weights=weights)
