"""The C API beside the matching Python call, both on one thread.

The functions are reached by ctypes, which adds up to a microsecond to each call.
"""

import ctypes
import weakref
from ctypes import c_double, c_int, c_ssize_t, c_uint64, c_void_p
from functools import partial

import numpy as np

import fastnn
from bench.sweep.energy import EVERY_GLASS, glass
from bench.sweep.feedforward import fitted_networks
from bench.sweep.inputs import table, training
from bench.sweep.maps import RADIUS, sheet, start_for
from bench.sweep.row import Sides, add_cases, close, make

CASES = []
rows = partial(add_cases, CASES)

ENTRIES = (  # of `fastnn_api` in fastnn.h
    "version open store close describe mlp_predict mlp_step best_match map_update sweep "
    "vigilance_search"
)
SIZES = "row batch usual"


def entry(name, result, *arguments):
    find = ctypes.PYFUNCTYPE(c_void_p, ctypes.c_char_p, c_int)(
        ("PyCapsule_Import", ctypes.pythonapi)
    )
    pointers = ctypes.cast(find(b"fastnn._C_API", 0), ctypes.POINTER(c_void_p))
    return ctypes.PYFUNCTYPE(result, *arguments)(pointers[ENTRIES.split().index(name)])


def in_c(name, model, *arguments):
    """The function, bound to a handle of the model and to arrays and ctypes values."""
    handle = c_void_p(entry("open", c_void_p, ctypes.py_object)(model))
    values = [a.ctypes.data_as(c_void_p) if isinstance(a, np.ndarray) else a for a in arguments]
    call = partial(entry(name, c_int, c_void_p, *map(type, values)), handle, *values)
    weakref.finalize(call, entry("close", None, c_void_p), handle)
    return call


def succeeds(status, _):
    return status == 0


def fills(out):
    return lambda status, expected: status == 0 and close(out, expected)


@rows("C.mlp_predict", "Python", SIZES)
@rows("C.mlp_step", "Python", SIZES)
def network(_, function, name):
    model, (X, y) = fitted_networks("MLPClassifier", name)[0].set_params(n_threads=1), table(name)
    out = np.eye(len(model.classes_))[y]
    if function == "mlp_predict":
        ours = in_c(function, model, c_ssize_t(len(X)), X, out)
        return Sides(ours, partial(model.predict_proba, X), fills(out))
    loss = np.zeros(())
    ours = in_c(function, model, c_ssize_t(len(X)), X, out, loss)
    return Sides(ours, partial(model.partial_fit, X, y), lambda a, b: fills(loss)(a, b.loss_))


@rows("C.best_match", "Python", SIZES)
@rows("C.map_update", "Python", SIZES)
def som(_, function, name, rate=0.1):
    seen, X = training(name)[0], table(name)[0]
    model = sheet(start_for(seen), max_iter=3, learning_rate=(rate, rate), shuffle=False)
    model.set_params(n_threads=1).fit(seen)
    if function == "best_match":
        winners = np.empty(len(X), np.intp)
        ours = in_c(function, model, c_ssize_t(len(X)), X, winners, c_void_p())
        return Sides(ours, partial(model.predict, X), fills(winners))
    ours = in_c(function, model, c_ssize_t(len(X)), X, c_double(rate), c_double(RADIUS))
    return Sides(ours, partial(model.partial_fit, X), succeeds)


@rows("C.sweep", "Python, 1 sweep", EVERY_GLASS, sweeps=1)
@rows("C.sweep", "Python, 100 sweeps", EVERY_GLASS, sweeps=100)
def spins(_, function, name, sweeps):
    """One chain of a Boltzmann machine, at a temperature of 1."""
    J, gibbs = glass(name)[1], c_int(1)
    model, state = fastnn.BoltzmannMachine(J + J.T, n_threads=1), np.zeros(J.shape[0], np.int8)
    seed = c_uint64()
    call = in_c(function, model, state, c_ssize_t(sweeps), np.ones(sweeps), gibbs, seed, c_void_p())

    def ours():
        seed.value += 1
        return call()

    return Sides(ours, partial(model.sample, 1, burn_in=sweeps - 1, thin=1), succeeds)


@rows("C.vigilance_search", "Python", SIZES, learn=False)
@rows("C.vigilance_search", "Python, learning", SIZES, learn=True)
def categories(_, function, name, learn):
    model = make("FuzzyART", max_iter=1).set_params(n_threads=1).fit(training(name)[0])
    X = table(name)[0]
    found = np.empty(len(X), np.intp)
    ours = in_c(function, model, c_ssize_t(len(X)), X, c_int(learn), found, c_void_p())
    peer = (lambda: model.partial_fit(X).labels_) if learn else partial(model.predict, X)
    return Sides(ours, peer, fills(found))
