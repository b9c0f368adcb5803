"""One small instance of each public model, and how to question it and to train it further."""

import numpy as np
from scipy import sparse

import fastnn
from fastnn import problems
from tests.every_model.models import OUTPUT_METHODS

W = np.array([[0, 1, -2, 0.1], [1, 0, 3, 0], [-2, 3, 0, 1], [0.1, 0, 1, 0]])


def given_models():
    sampled = fastnn.BoltzmannMachine(W, 0.5, random_state=0)
    sampled.sample(2)
    return {
        "Neuron": fastnn.Neuron(W[0], 0.3, "tanh", 2),
        "Ising": fastnn.Ising(W[0], W, 1.5),
        "QUBO": fastnn.QUBO(np.triu(W + 1), 2),
        "QUBO-sparse": fastnn.QUBO(sparse.coo_matrix(W)),
        "Polynomial": fastnn.Polynomial({(0, 1, 3): -2, (1,): 0.5, (): 1}, "spin", 5),
        "MaxCut": problems.MaxCut(sparse.csc_array(abs(W))),
        "TravellingSalesman": problems.TravellingSalesman(abs(W)),
        "QuadraticAssignment": problems.QuadraticAssignment(W, np.triu(W + 1)),
        "BoltzmannMachine": sampled,
        "ContinuousHopfield": fastnn.ContinuousHopfield(W, 0.1, gain=2, activation="logistic"),
        "Hopfield-given": fastnn.Hopfield.from_weights(W, W[0], random_state=0),
    }


def outputs(model, X=None):
    if isinstance(model, fastnn.Neuron):
        return {"call": model(W)}
    if isinstance(model, (fastnn.Ising, fastnn.QUBO, fastnn.Polynomial)):
        return {"energy": model.energy(np.ones((1, model.n_variables)))}
    if isinstance(model, fastnn.BoltzmannMachine):
        return {"energy": model.energy(W > 0), "sample": model.sample(3, burn_in=2)}
    if isinstance(model, fastnn.ContinuousHopfield):
        return {"energy": model.energy(abs(W) / 4)}
    X = np.where(W > 0, 1, -1) if X is None else X
    return {name: getattr(model, name)(X) for name in OUTPUT_METHODS if hasattr(model, name)}


def resume(model, X, y):
    """Train a little more, in each way that the model offers."""
    if hasattr(model, "partial_fit") and not getattr(model, "early_stopping", False):
        model.partial_fit(X, y)
    settings = {"warm_start": True, "max_iter": 2, "n_iter": 2}
    known = model.get_params(deep=False)
    if "warm_start" in known or not hasattr(model, "partial_fit"):
        model.set_params(**{k: v for k, v in settings.items() if k in known}).fit(X, y)
    return model
