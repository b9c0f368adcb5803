"""Learning vector quantisation: a classifier made of labelled prototypes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin

from .._core import targets
from .._core._kernels.rows import Rows
from .._core.blocks import Blocks
from .._core.inputs import check_rows
from .._core.lazy import lazy
from .._core.params import (
    ARRAY,
    AUTO,
    COUNT,
    DICT,
    FRACTION,
    NON_NEGATIVE,
    NONE,
    POSITIVE,
    Rule,
    one_of,
    sequence_of,
)
from .._core.records import (
    DOUBLES,
    array,
    record,
    same,
    saved,
)
from .._core.seeding import draw_seed, generator
from .._core.training import diverged
from .._core.types import Array, Callback, Data, Seed
from . import lvq_probabilities, lvq_start, starts
from ._kernels import tables
from ._kernels.lvq import LVQLearner
from .base import PrototypeEstimator, WeightsAttribute
from .codebook import Prototypes, given_weights, require_memory_for_units
from .lvq_checks import BestCheckpoint, bounding_box, have_diverged
from .metric import (
    SCALING,
    Scaling,
    clip_to_fence,
    new_scaling,
    resumed_scaling,
    scaled_metric,
    suits_features,
)
from .schedules import ONLINE_RULES, TrainingProgress, rate_schedule

# Each rule's starting rate, and the rows that it needs per prototype.
RULES = {
    "lvq1": (0.03, 100),
    "olvq1": (0.3, 40),
    "lvq2.1": (0.02, 40),
    "lvq3": (0.05, 200),
    "glvq": (0.1, 200),
}
PLACING_STEPS = 30  # rows per prototype that carry it from a sample to a centroid
SLOWING = 0.25  # of an automatic rate, after epochs that had to be undone
RANGE_ROWS = 64  # of each call, from which the rows' range is judged
STREAM_PROTOTYPES = 10  # per class, since a stream's length is unknown
REMEDY = (
    "Where most rows are misclassified, prototypes are repelled without end. Use "
    "rule='lvq3', or a lower learning_rate."
)


@saved(
    "labelled_codebook",
    {
        "prototypes": record(Prototypes),
        "bounds": array("p", 1),
        "rates": DOUBLES,
        "progress": record(TrainingProgress),
        "scaling": SCALING,
        "box": NONE | array("d", 2),
        "sharpness": POSITIVE,
        "smoothing": FRACTION,
    },
    added={"scaling": None, "box": None, "sharpness": 1.0, "smoothing": 0.0},
    stored_as={"progress": "course"},
)
@dataclass(frozen=True)
class LabelledCodebook:
    """Class c has the prototypes from bounds[c] to bounds[c + 1]."""

    prototypes: Prototypes
    bounds: Array
    rates: Array  # olvq1's, per prototype
    progress: TrainingProgress
    scaling: Scaling
    box: Array | None  # the range of some of the rows so far, which tells when training diverges
    sharpness: float = 1.0  # these two calibrate the probabilities
    smoothing: float = 0.0

    @property
    def codes(self) -> Array:
        return np.repeat(np.arange(len(self.bounds) - 1), np.diff(self.bounds))

    @property
    def n_features(self) -> int:
        return self.prototypes.n_features

    def suits_classes(self, n_classes: int) -> bool:
        return len(self.bounds) == n_classes + 1

    def is_consistent(self) -> bool:
        return bool(
            self.bounds[0] == 0
            and same(self.bounds[-1], len(self.rates), len(self.prototypes))
            and np.diff(self.bounds).min() >= 0
            and suits_features(self.scaling, self.n_features)
            and (self.box is None or self.box.shape == (2, self.n_features))
        )


class LVQ(ClassifierMixin, PrototypeEstimator[LabelledCodebook]):
    """Kohonen's learning vector quantisation. A row gets the class of its nearest prototype.

    Parameters
    ----------
    rule : {"lvq3", "lvq1", "olvq1", "lvq2.1", "glvq"}, default="lvq3"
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
        Of the logistic function through which "glvq" sees (d+ - d-) / (d+ + d-); 0 for none.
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
    classes_ : ndarray of shape (n_classes,)
    n_iter_, stop_reason_
        As in `SOM`.

    Examples
    --------
    >>> from fastnn import LVQ
    >>> LVQ(random_state=0).fit([[0], [1], [8], [9]], list("aabb")).predict([[7]]).tolist()
    ['b']
    """

    _model_type = LabelledCodebook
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
    }
    prototypes_ = WeightsAttribute()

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

    def _grouped(self, model: LabelledCodebook, codes: Array) -> LabelledCodebook:
        """With its prototypes, whose classes these are, sorted by class."""
        order = np.argsort(codes, kind="stable")
        return replace(
            model,
            prototypes=model.prototypes.moved(model.prototypes.weights[order]),
            bounds=np.searchsorted(codes[order], np.arange(len(self.classes_) + 1)),
            rates=model.rates[order],
        )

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
        wanted = max(RULES[self.rule][1] * n_units, 5 * n_rows)
        progress = TrainingProgress.planned(
            self, seed, n_rows, 5 * wanted if partial else wanted, partial
        )
        prototypes = Prototypes(weights, "euclidean", factors, data.fence)
        rates = np.full(len(codes), rate)
        return self._grouped(
            LabelledCodebook(prototypes, codes, rates, progress, scaling, None), codes
        )

    def _resumed_model(self, data: Blocks, scaling: Scaling, rate: float) -> LabelledCodebook:
        old = self._model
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
        return self._grouped(model, np.r_[old.codes, codes])

    def _learner(
        self, model: LabelledCodebook, rows: Rows, sample: Array, rule: str, rate: Any, n_steps: int
    ) -> LVQLearner:
        constants = model.bounds, model.rates, self.window, self.epsilon, self.steepness
        codebook, mean_weight = model.prototypes.trainable(sample), model.progress.mean_weight
        return LVQLearner(codebook, rows, rate, n_steps, mean_weight, rule, *constants)

    def _placed(self, model: LabelledCodebook, data: Blocks, sample: Array) -> LabelledCodebook:
        """With each prototype at a centroid of its class's rows."""
        rows, steps = data.rows(data.counted_rows()), PLACING_STEPS * len(model.prototypes)
        placer = self._learner(model, rows, sample, "own_class", (0.3, 0.02, "linear"), steps)
        for step in range(0, steps, len(rows)):
            rows.shuffle(model.progress.seed + 1, step)
            placer.run(0, min(len(rows), steps - step), step)
        prototypes = model.prototypes.moved(placer.codebook.learnt_weights())
        centroids = lvq_start.class_centroids(data, prototypes, model.codes, self.n_threads)
        prototypes, codes = prototypes.moved(centroids), model.codes
        if isinstance(self.prototypes_per_class, str):
            seed = model.progress.seed
            kept, codes = lvq_start.pruned(data, prototypes, codes, seed, self.n_threads)
            prototypes = prototypes.moved(kept)
        return self._grouped(replace(model, prototypes=prototypes), codes)

    def _fit(self, X: Data, y: Data, weights: Data, stream: Array | None) -> None:
        partial = stream is not None
        resumed = partial and self.__sklearn_is_fitted__()
        X = check_rows(self, X, reset=not resumed, accept_sparse=True)
        codes, weights = targets.classify(self, y, weights, X.shape[0], stream, resumed)
        data, rate = Blocks(X, codes, None, weights), rate_schedule(self, RULES[self.rule][0])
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
        if not partial and isinstance(self.init, str) and self.init == "centroids":
            model = self._placed(model, data, sample)
        learner = self._learner(model, rows, sample, self.rule, rate, progress.n_steps)
        checkpoint = None
        if not partial and isinstance(self.learning_rate, str):
            checkpoint = BestCheckpoint(
                data, model.prototypes, model.codes, progress.seed, self.n_threads
            )

        def review() -> LVQLearner:
            nonlocal learner, rate
            if checkpoint and not checkpoint.accepts(learner.codebook.learnt_weights()):
                rate = SLOWING * rate[0], SLOWING * rate[1], rate[2]
                model.rates.clip(None, rate[0], out=model.rates)
                best = replace(model, prototypes=checkpoint.best)
                learner = self._learner(best, rows, sample, self.rule, rate, progress.n_steps)
            return learner

        def publish() -> None:
            learnt = learner.codebook.learnt_weights()
            if have_diverged(learnt, model.prototypes.feature_weights, box):
                if checkpoint is None:
                    raise diverged(REMEDY)
                learnt = checkpoint.best.weights  # the epochs since then are yet to be undone
            moved = model.prototypes.moved(learnt)
            self._model = replace(model, prototypes=moved, box=box)

        progress.run(self, learner, rows, partial, publish, review=review if checkpoint else None)
        if not partial:
            sharpness, smoothing = lvq_probabilities.calibrate(
                data, self._model.prototypes, model.bounds, progress.seed, self.n_threads
            )
            self._model = replace(self._model, sharpness=sharpness, smoothing=smoothing)

    @property
    def prototype_labels_(self) -> Array:
        model = self._fitted()
        return np.asarray(targets.checked_classes(self, len(model.bounds) - 1)[model.codes])

    @lazy
    def predict(self, X: Data) -> Array:
        """Return the class of each row's nearest prototype.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        winners, bounds = self._winners(X), self._model.bounds
        classes = targets.checked_classes(self, len(bounds) - 1)
        return np.asarray(classes[bounds[1:].searchsorted(winners, "right")])

    def _closeness(self, X: Data) -> Array:
        """Per class, (the least distance / the distance to its nearest prototype) squared."""
        distances = self._look_up(tables.distances, X, bounds=self._fitted().bounds)
        return lvq_probabilities.closeness(distances)

    @lazy
    def decision_function(self, X: Data) -> Array:
        """Return (d- - d+) / (d- + d+) per class, from -1 to 1.

        d+ and d- are the squared distances to the nearest prototype of that class and of any other.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            For two classes, the second's value alone.
        """
        own = self._closeness(X)
        best = np.arange(len(own)), own.argmax(axis=1)
        own[best] = 0
        runner_up = own.max(axis=1)
        margins = own + 1
        own -= 1
        np.divide(own, margins, out=margins)
        margins[best] = (1 - runner_up) / (1 + runner_up)
        return margins[:, 1] if margins.shape[1] == 2 else margins

    @lazy
    def predict_proba(self, X: Data) -> Array:
        """Return class probabilities, which follow a power of 1 / d+ (see `decision_function`).

        `fit` chooses the power, and a small share for all classes alike, by the log-loss on a
        sample of its rows. `partial_fit` leaves them as they are: at first, 1 and none.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        closeness, model = self._closeness(X), self._model
        return lvq_probabilities.probabilities(closeness, model.sharpness, model.smoothing)
