"""Files and pickles."""

import os
import pickle
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib

import fastnn
from bench.sweep.energy import fitted_machines
from bench.sweep.feedforward import fitted_networks
from bench.sweep.inputs import bits, table
from bench.sweep.maps import fitted_layers
from bench.sweep.row import Sides, add_cases, close, make

CASES = []
rows = partial(add_cases, CASES)

folder = cache(TemporaryDirectory)


def twins(kind, name):
    """A fitted model, and scikit-learn's of the same size if it has one."""
    if kind == "MLPClassifier":
        return fitted_networks(kind, name)
    if kind == "SOM":
        return fitted_layers(kind, name)
    if kind == "RBM":
        return fitted_machines(name)
    if kind == "Hopfield":
        return make(kind).fit(bits(name)[:5]), None
    return make(kind, max_iter=1).fit(*table(name)), None


def dump_safely(model, path):
    """As `fastnn.save` does, so that a crash cannot leave half a file."""
    draft = path.with_suffix(".part")
    with open(draft, "wb") as file:
        joblib.dump(model, file)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


@rows("MLPClassifier.save", "joblib", "tiny wide")
@rows("MLPClassifier.load", "joblib", "tiny wide")
@rows("SOM.save", "joblib", "usual")
@rows("SOM.load", "joblib", "usual")
@rows("Hopfield.save", "joblib", "odd")
@rows("Hopfield.load", "joblib", "odd")
@rows("ARTMAP.save", "joblib", "usual")
@rows("ARTMAP.load", "joblib", "usual")
def files(kind, method, name):
    """The same model on both sides."""
    model = twins(kind, name)[0]
    ours, peer = (Path(folder().name, f"{kind}-{name}.{end}") for end in ("fastnn", "joblib"))
    saves = Sides(partial(fastnn.save, model, ours), partial(dump_safely, model, peer), None)
    if method == "save":
        return saves
    saves.ours(), saves.peer()
    ask, X = ("energy", bits(name)) if kind == "Hopfield" else ("predict", table(name)[0])
    return Sides(
        partial(fastnn.load, ours),
        partial(joblib.load, peer),
        lambda *models: close(*(getattr(each, ask)(X) for each in models)),
    )


@rows("MLPClassifier.pickle", "scikit-learn", "tiny wide")
@rows("MLPClassifier.unpickle", "scikit-learn", "tiny wide")
@rows("SOM.pickle", "scikit-learn", "usual")
@rows("SOM.unpickle", "scikit-learn", "usual")
@rows("RBM.pickle", "scikit-learn", "usual")
@rows("RBM.unpickle", "scikit-learn", "usual")
def pickles(kind, method, name):
    dumps = [partial(pickle.dumps, model) for model in twins(kind, name)]
    loads = (partial(pickle.loads, dump()) for dump in dumps)
    return Sides(*(dumps if method == "pickle" else loads), None)
