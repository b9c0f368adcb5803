"""LVQ's rules: their defaults, and the kernels that learn by them."""

from typing import Any, NamedTuple

import numpy as np

from .._core._kernels.rows import Rows
from .._core.types import Array
from ._kernels.lvq import LVQLearner
from ._kernels.relevance_lvq import RelevanceLearner
from .lvq_state import LabelledCodebook
from .schedules import RowLearner


class RuleDefaults(NamedTuple):
    rate: float  # at the start
    rows_per_prototype: int  # that it needs to learn
    metric_ndim: int = 0  # of the metric that it learns: 1 for a vector, 2 for a matrix


RULES = {
    "lvq1": RuleDefaults(0.03, 100),
    "olvq1": RuleDefaults(0.3, 40),
    "lvq2.1": RuleDefaults(0.02, 40),
    "lvq3": RuleDefaults(0.05, 200),
    "glvq": RuleDefaults(0.1, 200),
    "grlvq": RuleDefaults(0.3, 200, 1),
    "gmlvq": RuleDefaults(0.3, 200, 2),
}
# A metric's automatic share of the rate; faster ones drop useful features by chance. The vector's
# is divided by the number of features, as its entries are.
VECTOR_RATE, MATRIX_RATE = 0.06, 0.01

Schedule = tuple[float, float, str]


def run_steps(learner: RowLearner, rows: Rows, n_steps: int, seed: int) -> None:
    """A short run that prepares a start, on shuffled rows."""
    for step in range(0, n_steps, len(rows)):
        rows.shuffle(seed, step)
        learner.run(0, min(len(rows), n_steps - step), step)


class FixedMetricTraining:
    """A `learner` that starts from the model, and a way to read it. `settings` is the estimator."""

    def __init__(
        self,
        settings: Any,
        model: LabelledCodebook,
        rows: Rows,
        sample: Array,
        rate: Schedule,
        n_steps: int,
        rule: str | None = None,
    ) -> None:
        self.learner = LVQLearner(
            model.prototypes.trainable(sample),
            rows,
            rate,
            n_steps,
            model.progress.mean_weight,
            rule or settings.rule,
            model.bounds,
            model.rates,
            settings.window,
            settings.epsilon,
            settings.steepness,
        )

    def learnt(self) -> tuple[Array, Array | None]:
        """The prototypes' weights and the metric."""
        return self.learner.codebook.learnt_weights(), None


class RelevanceTraining:
    """The same, for the rules that learn their metric."""

    def __init__(
        self,
        settings: Any,
        model: LabelledCodebook,
        rows: Rows,
        sample: Array,
        rate: Schedule,
        n_steps: int,
        relevance_rate: str | float | None = None,
    ) -> None:
        assert model.metric is not None
        self.weights, (shift, scale) = model.prototypes.weights, model.matcher.frame
        if model.scaling is None:  # one unit for all features, so that a rate means the same
            offsets = np.subtract(np.vstack([self.weights, sample]), shift, dtype=np.float64)
            spread = np.hypot.reduce(offsets, axis=1) / np.sqrt(model.n_features)
            scale = model.prototypes.like(scale / (np.median(spread) or spread.max() or 1))
        self.scale, self.first = scale, (self.weights - shift) * scale
        relevance_rate = relevance_rate or settings.relevance_rate
        if isinstance(relevance_rate, str):
            vector = model.metric.ndim == 1
            relevance_rate = VECTOR_RATE / model.n_features if vector else MATRIX_RATE
        self.learner = RelevanceLearner(
            self.first,
            model.metric,
            shift,
            scale,
            rows,
            model.bounds,
            rate,
            n_steps,
            model.progress.mean_weight,
            relevance_rate,
            settings.steepness,
        )

    def learnt(self) -> tuple[Array, Array]:
        units, metric = self.learner.learnt()
        with np.errstate(over="ignore", invalid="ignore"):  # the caller looks for divergence
            moves = (units - self.first) / np.where(self.scale > 0, self.scale, np.inf)
            return self.weights + moves, metric
