"""The models that this folder's tests run on. To cover a new one, add a `Case` to `CASES`."""

import pickle
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score
from sklearn.utils import get_tags

import fastnn

OUTPUT_METHODS = ("predict", "predict_proba", "decision_function", "transform", "recall")


@dataclass(frozen=True)
class Case:
    """Methods, shared parameters and support for sparse input or NaN are read from the model."""

    name: str
    estimator: type
    kind: str  # "classifier", "regressor", "clusterer", "transformer" or "memory"
    quick: Mapping = field(default_factory=dict)  # settings that learn `data()` in milliseconds
    values: str = "real"  # or "binary"
    units: str | None = None  # the change of units that it ignores: "each" feature's, or "common"
    tables: bool = False  # it takes text and infinity, and answers in float64 whatever X is
    good: float = 0.9  # the `quality` that it reaches on `data()`
    resumes: bool = True  # two warm starts give the bits of one fit that is twice as long
    # Each of these is laid over `quick`. None means that the model cannot be made to do it.
    endless: Mapping | None = None  # no stopping rule of its own ends a fit of some dozen epochs
    heavy: Mapping | None = None  # on `large_data()`, keeps threads busy and takes a while
    diverges: Mapping | None = None
    too_large: Mapping | None = None
    expected_failures: Mapping = field(default_factory=dict)  # scikit-learn's check -> the reason

    def make(self, **changes):
        model = self.estimator(**self.quick)
        return model.set_params(**{**self.known(random_state=0), **changes})

    def known(self, **settings):
        """Those of the settings that this model has."""
        names = self.estimator(**self.quick).get_params()
        return {name: value for name, value in settings.items() if name in names}

    def has(self, name):
        """Whether it has this parameter, this method or, for "sparse" and "allow_nan", this tag."""
        model = self.make()
        if name in ("sparse", "allow_nan"):
            return getattr(get_tags(model).input_tags, name)
        return name in model.get_params() or hasattr(model, name)

    def data(self, n_rows=90, n_features=6, seed=0):
        """Three clear groups, in values that float32 holds exactly. y is the group or a target."""
        rng = np.random.default_rng(seed)
        groups = np.arange(n_rows) % 3
        marks = groups[:, None] == np.arange(n_features) % 3
        if self.values == "binary":
            X = (marks ^ (rng.random(marks.shape) < 0.02)).astype(float)
        else:
            X = 4 * marks + np.round(32 * rng.standard_normal(marks.shape)) / 64
        return X, groups + 0.25 * X[:, 0] if self.kind == "regressor" else groups

    def large_data(self):
        return self.data(1200, 96)

    def fitted(self, **changes):
        X, y = self.data()
        return self.make(**changes).fit(X, y), X, y

    def partial_fit(self, model, X, y, classes=(0, 1, 2)):
        return model.partial_fit(X, y, **{"classes": classes} if self.kind == "classifier" else {})

    def quality(self, model, X, y):
        """1 is perfect. A transformer's outputs must put rows of one group next to each other."""
        if self.kind in ("classifier", "regressor"):
            return model.score(X, y)
        if self.kind == "clusterer":  # purity, since a map has more units than there are groups
            found = np.unique(model.predict(X), return_inverse=True)[1]
            majority = np.array(
                [np.bincount(y[found == k]).argmax() for k in range(found.max() + 1)]
            )
            return adjusted_rand_score(y, majority[found])
        codes = np.asarray(answer(model, X), float)
        distances = ((codes[:, None] - codes) ** 2).sum(axis=2) + np.diag(np.full(len(X), np.inf))
        return np.mean(y[distances.argmin(axis=1)] == y)


def mlp(estimator, kind, solver, **changes):
    quick = {"hidden_layer_sizes": (8,), "solver": solver, "max_iter": 40}
    if solver in ("sgd", "adam"):
        quick["learning_rate_init"] = 0.05
    settings = {
        "units": "each",
        "endless": {"tol": 0, "n_iter_no_change": np.inf, "activation": "tanh", "max_fun": 10**9},
        "heavy": {"hidden_layer_sizes": (128, 64), "learning_rate_init": 0.001},
        "too_large": {"hidden_layer_sizes": (10**6, 10**6)},
    }
    if solver == "sgd":
        settings["diverges"] = {"learning_rate_init": 10 if kind == "regressor" else 1e6}
    return Case(f"{estimator.__name__}-{solver}", estimator, kind, quick, **settings | changes)


ONLINE = dict.fromkeys(
    [
        "check_sample_weight_equivalence_on_dense_data",
        "check_sample_weight_equivalence_on_sparse_data",
    ],
    "Learning row by row, one step of twice the size is not two steps.",
)

SIZED_BY_ROWS = dict.fromkeys(ONLINE, "The number of rows, not their weight, sets its size.")
UNITS = {"check_clustering": "It has more units than the check has clusters."}
LVQ = {"units": "each", "endless": {}, "expected_failures": ONLINE}
RBF = {"units": "each", "too_large": {"centers": 10**11}}
TABULAR = {
    "quick": {"n_networks": 3, "hidden_layer_sizes": 8, "max_iter": 6},
    "units": "each",
    "tables": True,
    "endless": {},
    "heavy": {"hidden_layer_sizes": (128, 64)},
    "too_large": {"hidden_layer_sizes": (10**6, 10**6)},
    "expected_failures": ONLINE,
}
MODULAR = {
    "quick": {"n_experts": 2, "max_iter": 40},
    "units": "each",
    "too_large": {"n_experts": 10**11},
    "expected_failures": ONLINE,
}


def kohonen(estimator, kind, algorithm, **quick):
    return Case(
        f"{estimator.__name__}-{algorithm}",
        estimator,
        kind,
        {"algorithm": algorithm, **quick},
        units="common" if kind == "clusterer" else "each",
        endless={},
        heavy={"shape": (24, 24)},
        too_large={"shape": (10**6, 10**6)},
        expected_failures=UNITS | SIZED_BY_ROWS,
    )


CASES = [
    mlp(fastnn.MLPClassifier, "classifier", "adam"),
    mlp(fastnn.MLPClassifier, "classifier", "sgd"),
    mlp(fastnn.MLPClassifier, "classifier", "rprop"),
    mlp(fastnn.MLPRegressor, "regressor", "adam"),
    mlp(fastnn.MLPRegressor, "regressor", "sgd"),
    mlp(fastnn.MLPRegressor, "regressor", "lbfgs", resumes=False),  # SciPy keeps the curvature
    mlp(fastnn.MLPRegressor, "regressor", "lm", heavy={"hidden_layer_sizes": (4,)}),
    mlp(fastnn.MLPClassifier, "classifier", "newton", heavy={"hidden_layer_sizes": (4,)}),
    mlp(fastnn.MLPRegressor, "regressor", "pseudo_newton"),
    mlp(fastnn.MLPClassifier, "classifier", "quickprop"),
    mlp(fastnn.MLPClassifier, "classifier", "perturbation", heavy={"hidden_layer_sizes": (8,)}),
    Case("TabularClassifier", fastnn.TabularClassifier, "classifier", **TABULAR),
    Case("TabularRegressor", fastnn.TabularRegressor, "regressor", **TABULAR),
    Case("Perceptron", fastnn.Perceptron, "classifier", units="each", expected_failures=ONLINE),
    Case(
        "Adaline",
        fastnn.Adaline,
        "classifier",
        units="each",
        endless={"n_iter_no_change": np.inf},
        diverges={"learning_rate": 10},
        expected_failures=ONLINE,
    ),
    kohonen(fastnn.SOM, "clusterer", "batch"),
    kohonen(fastnn.SOM, "clusterer", "online"),
    kohonen(fastnn.CounterPropagationClassifier, "classifier", "batch"),
    kohonen(fastnn.CounterPropagationClassifier, "classifier", "online", target_weight=0.5),
    kohonen(fastnn.CounterPropagationRegressor, "regressor", "batch"),
    kohonen(fastnn.CounterPropagationRegressor, "regressor", "online", joint=True),
    Case(
        "CompetitiveLearning",
        fastnn.CompetitiveLearning,
        "clusterer",
        {"n_clusters": 4},
        units="common",
        endless={},
        too_large={"n_clusters": 10**11},
        expected_failures=ONLINE,
    ),
    Case(
        "HierarchicalSOM",
        fastnn.HierarchicalSOM,
        "clusterer",
        {"shape": (2, 2), "max_depth": 2},
        units="common",
        too_large={"shape": (10**6, 10**6)},
        expected_failures=UNITS | SIZED_BY_ROWS,
    ),
    *(
        Case(f"LVQ-{rule}", fastnn.LVQ, "classifier", {"rule": rule}, **LVQ)
        for rule in ("lvq3", "olvq1", "glvq", "grlvq", "gmlvq")
    ),
    Case("RBFClassifier", fastnn.RBFClassifier, "classifier", **RBF),
    Case("RBFRegressor", fastnn.RBFRegressor, "regressor", **RBF),
    Case(
        "RBF-delta",
        fastnn.RBFRegressor,
        "regressor",
        {"solver": "delta"},
        endless={},
        expected_failures=ONLINE,
        **RBF,
    ),
    Case("ModularClassifier", fastnn.ModularClassifier, "classifier", **MODULAR),
    Case("ModularRegressor", fastnn.ModularRegressor, "regressor", **MODULAR),
    Case("ART1", fastnn.ART1, "clusterer", {"binarize": 0.5}, values="binary"),
    Case("FuzzyART", fastnn.FuzzyART, "clusterer", {"vigilance": 0.7}, units="each"),
    Case("ARTMAP", fastnn.ARTMAP, "classifier", units="each"),
    Case("Hopfield", fastnn.Hopfield, "memory", {"binarize": 0.5}, values="binary"),
    Case(
        "RBM",
        fastnn.RBM,
        "transformer",
        {"n_components": 8},
        values="binary",
        endless={},
        heavy={"n_components": 256, "batch_size": 100, "n_iter": 2},
        too_large={"n_components": 10**11},
        expected_failures=dict.fromkeys(
            ["check_methods_sample_order_invariance", "check_methods_subset_invariance"],
            "As in BernoulliRBM, score_samples flips a feature that is drawn for each position.",
        ),
    ),
]


def every_model(*needs, where=lambda case: True):
    """Run a test on each `case` that `has` all of `needs` and satisfies `where`."""
    cases = [case for case in CASES if all(map(case.has, needs)) and where(case)]
    return pytest.mark.parametrize("case", cases, ids=[case.name for case in cases])


def output_methods(model):
    return [getattr(model, name) for name in OUTPUT_METHODS if hasattr(model, name)]


def answer(model, X):
    """The model's most detailed output."""
    return output_methods(model)[-1](X)


def assert_same(model, other, X):
    for mine, theirs in zip(output_methods(model), output_methods(other), strict=True):
        np.testing.assert_array_equal(mine(X), theirs(X), strict=True)


def snapshot(model):
    """Bytes that differ whenever what the model has learnt does."""
    parameters = model.get_params(deep=False)
    return {k: pickle.dumps(v) for k, v in vars(model).items() if k not in parameters}
