"""Learning vector quantisation: a classifier made of labelled prototypes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from .._core import targets
from .._core.blocks import Blocks
from .._core.inputs import check_rows
from .._core.params import (
    ARRAY,
    AUTO,
    COUNT,
    DICT,
    FRACTION,
    NON_NEGATIVE,
    NONE,
    Rule,
    one_of,
    sequence_of,
)
from .._core.seeding import draw_seed, generator
from .._core.training import diverged
from .._core.types import Array, Callback, Data, Seed
from . import lvq_probabilities, lvq_start, starts
from .codebook import Prototypes, given_weights, require_memory_for_units
from .lvq_checks import BestCheckpoint, bounding_box, have_diverged
from .lvq_learners import RULES, FixedMetricTraining, RelevanceTraining, run_steps
from .lvq_metric import first_matrix
from .lvq_readings import LVQReadings
from .lvq_state import LabelledCodebook
from .metric import (
    Scaling,
    clip_to_fence,
    new_scaling,
    resumed_scaling,
    scaled_metric,
)
from .schedules import ONLINE_RULES, RowLearner, TrainingProgress, rate_schedule

PLACING_STEPS = 30  # rows per prototype that carry it from a sample to a centroid
# The run of grlvq before gmlvq: its rows per prototype, and its rate.
SCREENING_STEPS, SCREENING_RATE = 100, (0.3, 0.003, "linear")
SCREENING_WORK = 1e9  # multiply-adds at most, since max_time and Ctrl-C must wait for it
EVEN_SHARE = 0.1  # of gmlvq's first relevances, since a row of zeros in its matrix stays zero
SLOWING = 0.25  # of an automatic rate, after epochs that had to be undone
RANGE_ROWS = 64  # of each call, from which the rows' range is judged
STREAM_PROTOTYPES = 10  # per class, since a stream's length is unknown
REMEDY = (
    "Where most rows are misclassified, prototypes are repelled without end. Use "
    "rule='lvq3', or a lower learning_rate."
)


class LVQ(LVQReadings):
    """Kohonen's learning vector quantisation. A row gets the class of its nearest prototype.

    Parameters
    ----------
    rule : {"lvq3", "lvq1", "olvq1", "lvq2.1", "glvq", "grlvq", "gmlvq"}, default="lvq3"
        "grlvq" also learns a weight for each feature, and "gmlvq" a matrix of them.
    prototypes_per_class : "auto", int, sequence or dict, default="auto"
        A count for all classes, or for each. "auto" is the square root of a class's rows, or 10 in
        a stream. A class gets no more prototypes than there are points where it is the commonest.
    init : {"centroids", "sample"} or (prototypes, labels), default="centroids"
        Rows of each class by k-means++, moved by competitive learning within it; those rows as they
        are; or these.
    standardize : bool, default=True
        Measure distances as if the features had been scaled, as in `MLPClassifier`. Prototypes stay
        in the units of X.
    window : float, default=0.2
        The width w of "lvq2.1" and "lvq3": a pair moves if d1 / d2 > (1 - w) / (1 + w).
    epsilon : float, default=0.2
        The share of the rate by which "lvq3" attracts a pair that is right.
    steepness : float, default=4.0
        Of the logistic function through which "glvq", "grlvq" and "gmlvq" see
        (d+ - d-) / (d+ + d-); 0 for none.
    relevance_rate : "auto" or float, default="auto"
        The rate at which "grlvq" and "gmlvq" learn their metric, as a share of `learning_rate`.
    n_components : int, optional
        The rank of the matrix of "gmlvq". By default, the number of features, up to 100.
    learning_rate, rate_decay, max_iter, n_steps
        As in `SOM`. "auto" suits the rule, and is at least 5 epochs. "olvq1" takes only the start.
        With an "auto" rate, `fit` undoes epochs that clearly add errors, and goes on more slowly.
    class_weight : dict or "balanced", optional
        Multiplies the rate for each class's rows, and the rows that "auto" prototypes count.
    shuffle, random_state, max_time, callback, verbose, n_threads
        As in `MLPClassifier`.

    Attributes
    ----------
    prototypes_ : ndarray of shape (n_prototypes, n_features)
        Grouped by class.
    prototype_labels_ : ndarray of shape (n_prototypes,)
    relevances_ : ndarray of shape (n_features,)
        With "grlvq" or "gmlvq": each scaled feature's share of the squared distance. They sum to 1.
    relevance_matrix_ : ndarray of shape (n_features, n_features)
        The whole metric, with `relevances_` on its diagonal.
    classes_ : ndarray of shape (n_classes,)
    n_iter_, stop_reason_
        As in `SOM`.

    Examples
    --------
    >>> from fastnn import LVQ
    >>> LVQ(random_state=0).fit([[0], [1], [8], [9]], list("aabb")).predict([[7]]).tolist()
    ['b']
    """

    _rules: ClassVar = {
        **ONLINE_RULES,
        "rule": one_of(*RULES),
        "prototypes_per_class": AUTO | COUNT | sequence_of(COUNT) | DICT,
        "init": one_of("centroids", "sample")
        | Rule(
            lambda v: (
                isinstance(v, (tuple, list))
                and len(v) == 2
                and ARRAY.accepts(v[0])
                and np.ndim(v[0]) == 2
            ),
            "a pair (prototypes, labels)",
        ),
        "window": FRACTION,
        "epsilon": FRACTION,
        "steepness": NON_NEGATIVE,
        "relevance_rate": AUTO | FRACTION,
        "n_components": NONE | COUNT,
    }

    def __init__(
        self,
        rule: str = "lvq3",
        prototypes_per_class: str | int | Sequence[int] | Mapping[Any, int] = "auto",
        *,
        init: Data = "centroids",
        standardize: bool = True,
        window: float = 0.2,
        epsilon: float = 0.2,
        steepness: float = 4.0,
        relevance_rate: str | float = "auto",
        n_components: int | None = None,
        learning_rate: str | float | Sequence[float] = "auto",
        rate_decay: str = "linear",
        max_iter: str | int = "auto",
        n_steps: int | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        shuffle: bool = True,
        random_state: Seed = None,
        max_time: float | None = None,
        callback: Callback = None,
        verbose: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Place and train the prototypes. Parameters are as in `Perceptron.fit`."""
        with self._fitting():
            self._fit(X, y, sample_weight, None)
        return self

    def partial_fit(
        self, X: Data, y: Data, classes: Data = None, sample_weight: Data = None
    ) -> Self:
        """Learn these rows once, going on with the schedule.

        A class that is short of prototypes first takes its new rows as such. Parameters are as in
        `Perceptron.partial_fit`.
        """
        with targets.streaming(self, classes), self._fitting():
            self._fit(X, y, sample_weight, targets.stream_classes(self, classes))
        return self

    def _wanted(self, class_sizes: Array | None) -> Array:
        """Prototypes per class. A stream has no sizes."""
        wanted, names = self.prototypes_per_class, self.classes_.tolist()
        if isinstance(wanted, str) and class_sizes is not None:
            # A class that weighs under a hundredth of a row gets none.
            return np.ceil(np.sqrt(class_sizes) - 0.1).astype(int)
        if isinstance(wanted, Mapping):
            wanted = [wanted.get(name) for name in names]
        if np.ndim(wanted) and (len(wanted) != len(names) or not all(map(COUNT.accepts, wanted))):
            raise ValueError(f"prototypes_per_class needs a positive count for each of {names}.")
        return np.full(len(names), STREAM_PROTOTYPES if isinstance(wanted, str) else wanted)

    def _new_model(
        self, data: Blocks, scaling: Scaling, rate: float, partial: bool
    ) -> LabelledCodebook:
        seed, n_rows = draw_seed(generator(self.random_state)), data.n_counted()
        factors, n_features = scaled_metric(scaling)[0], data.X.shape[1]
        if isinstance(self.init, str):
            assert data.labels is not None
            sizes = np.bincount(data.labels, data.weights, len(self.classes_))
            sizes = sizes * (n_rows / sizes.sum())
            counts = self._wanted(None if partial else sizes)
            require_memory_for_units(
                min(int(counts.sum()), n_rows), n_features, "Use fewer prototypes."
            )
            rng = np.random.default_rng(seed)
            weights, codes = lvq_start.first_prototypes(data, counts, factors, rng)
            n_units = int(counts.sum()) if partial else len(codes)
        else:
            n_units = len(self.init[0])
            weights = given_weights(self.init[0], "init", (n_units, n_features), data.X.dtype)
            labels = targets.check_labels(self.init[1], n_units, "init's labels")
            codes = targets.encode(labels, self.classes_, "init")
            if lacking := np.delete(self.classes_, codes).tolist():
                raise ValueError(f"init has no prototype for the classes {lacking}.")
        wanted = max(RULES[self.rule].rows_per_prototype * n_units, 5 * n_rows)
        progress = TrainingProgress.planned(
            self, seed, n_rows, 5 * wanted if partial else wanted, partial
        )
        prototypes = Prototypes(weights, "euclidean", factors, data.fence)
        rates = np.full(len(codes), rate)
        model = LabelledCodebook(prototypes, codes, rates, progress, scaling, None)
        return model.grouped(codes, len(self.classes_))

    def _resumed_model(self, data: Blocks, scaling: Scaling, rate: float) -> LabelledCodebook:
        old = self._model
        if RULES[self.rule].metric_ndim != (0 if old.metric is None else old.metric.ndim):
            raise ValueError(f"rule={self.rule!r} has another metric than the model. Call fit.")
        prototypes, progress, bounds = old.prototypes, old.progress.copy(), old.bounds
        if scaling is not old.scaling:
            factors, fence = scaled_metric(scaling)
            prototypes = Prototypes(
                clip_to_fence(prototypes.weights, fence), "euclidean", factors, fence
            )
        model = replace(
            old, prototypes=prototypes, rates=old.rates.copy(), progress=progress, scaling=scaling
        )
        if not isinstance(self.init, str):
            return model
        present = bounds[1:] - bounds[:-1]
        short = np.maximum(self._wanted(None) - present, 0)
        if progress.steps >= progress.n_steps:  # only a new class gets any after the end
            short *= present == 0
        if not np.count_nonzero(short[data.labels]):
            return model
        rng = np.random.default_rng([progress.seed, progress.epochs])
        weights, codes = lvq_start.further_prototypes(data, prototypes, bounds, short, rng)
        prototypes = prototypes.moved(np.vstack([prototypes.weights, weights]))
        rates = np.r_[model.rates, np.full(len(codes), rate)]
        model = replace(model, prototypes=prototypes, rates=rates)
        return model.grouped(np.r_[old.codes, codes], len(self.classes_))

    def _placed(self, model: LabelledCodebook, data: Blocks, sample: Array) -> LabelledCodebook:
        """With each prototype at a centroid of its class's rows."""
        rows, steps = data.rows(data.counted_rows()), PLACING_STEPS * len(model.prototypes)
        rate = 0.3, 0.02, "linear"
        placer = FixedMetricTraining(self, model, rows, sample, rate, steps, "own_class").learner
        run_steps(placer, rows, steps, model.progress.seed + 1)
        prototypes = model.prototypes.moved(placer.codebook.learnt_weights())
        centroids = lvq_start.class_centroids(data, prototypes, model.codes, self.n_threads)
        prototypes, codes = prototypes.moved(centroids), model.codes
        if isinstance(self.prototypes_per_class, str):
            seed = model.progress.seed
            kept, codes = lvq_start.pruned(data, prototypes, codes, seed, self.n_threads)
            prototypes = prototypes.moved(kept)
        return replace(model, prototypes=prototypes).grouped(codes, len(self.classes_))

    def _with_metric(
        self, model: LabelledCodebook, data: Blocks, sample: Array, placed: bool
    ) -> LabelledCodebook:
        """With the rule's first metric, in which all features count alike.

        A matrix has so many entries that it can fit noise. So after `placed` prototypes it starts
        from the relevances that a short run of grlvq finds.
        """
        if not (ndim := RULES[self.rule].metric_ndim):
            return model
        even = np.full(model.n_features, 1 / model.n_features)
        model = replace(model, metric=even)
        if ndim == 1:
            return model
        relevances = even
        if placed and self.relevance_rate != 0:
            rows, most = data.rows(data.counted_rows()), SCREENING_WORK / model.prototypes.work(1)
            steps = min(SCREENING_STEPS * len(model.prototypes), 1 + int(most))
            screen = RelevanceTraining(self, model, rows, sample, SCREENING_RATE, steps, "auto")
            run_steps(screen.learner, rows, steps, model.progress.seed + 2)
            relevances = EVEN_SHARE * even + (1 - EVEN_SHARE) * screen.learnt()[1]
        omega = first_matrix(
            data, model.prototypes, relevances, self.n_components, model.progress.seed
        )
        return replace(model, metric=omega)

    def _fit(self, X: Data, y: Data, weights: Data, stream: Array | None) -> None:
        partial = stream is not None
        resumed = partial and self.__sklearn_is_fitted__()
        X = check_rows(self, X, reset=not resumed, accept_sparse=True)
        codes, weights = targets.classify(self, y, weights, X.shape[0], stream, resumed)
        data, rate = Blocks(X, codes, None, weights), rate_schedule(self, RULES[self.rule].rate)
        if resumed:
            scaling = resumed_scaling(self._model.scaling, data, self.standardize)
        else:
            scaling = new_scaling(data, self.standardize, partial)
        data.fence = scaled_metric(scaling)[1]
        if resumed:
            model = self._resumed_model(data, scaling, rate[0])
        else:
            model = self._new_model(data, scaling, rate[0], partial)
        rows, progress = data.rows(data.counted_rows()), model.progress
        progress.weigh(rows)
        sample = starts.spaced_rows(data, RANGE_ROWS)
        box = bounding_box(model.prototypes.weights if model.box is None else model.box, sample)
        if placed := not partial and isinstance(self.init, str) and self.init == "centroids":
            model = self._placed(model, data, sample)
        if not resumed:
            model = self._with_metric(model, data, sample, placed)
        elif model.metric is not None:
            model = lvq_probabilities.recalibrated(data, model, self.n_threads)
        kind = FixedMetricTraining if model.metric is None else RelevanceTraining
        training = kind(self, model, rows, sample, rate, progress.n_steps)
        checkpoint = None
        if not partial and isinstance(self.learning_rate, str):
            checkpoint = BestCheckpoint(data, model, self.n_threads)

        def review() -> RowLearner:
            nonlocal training, rate
            if checkpoint and not checkpoint.accepts(*training.learnt()):
                rate = SLOWING * rate[0], SLOWING * rate[1], rate[2]
                model.rates.clip(None, rate[0], out=model.rates)
                training = kind(self, checkpoint.best, rows, sample, rate, progress.n_steps)
            return training.learner

        def publish() -> None:
            weights, metric = training.learnt()
            if have_diverged(weights, model.prototypes.feature_weights, box):
                if checkpoint is None:
                    raise diverged(REMEDY)
                # The epochs since then are yet to be undone.
                weights, metric = checkpoint.best.prototypes.weights, checkpoint.best.metric
            moved = model.prototypes.moved(weights)
            self._model = replace(model, prototypes=moved, metric=metric, box=box)

        progress.run(
            self, training.learner, rows, partial, publish, review=review if checkpoint else None
        )
        if not partial:
            self._model = lvq_probabilities.calibrated(data, self._model, self.n_threads)
