"""A random network and data, in the kernels' form and the reference's."""

from types import SimpleNamespace

import numpy as np
from scipy import sparse

from fastnn._core._kernels.rows import Rows
from fastnn.feedforward._kernels.network import Network
from tests.reference import mlp

HIDDEN = [name for name in mlp.CURVES if name not in ("exp", "softmax")]
OUTPUTS = [
    ("softmax", "log_loss"),
    ("logistic", "log_loss"),
    ("exp", "poisson"),
    *((name, "squared_error") for name in mlp.CURVES),
]


def problem(sizes, n_rows, dtype, hidden="tanh", output=OUTPUTS[0], steepness=1.0, csr=False):
    rng = np.random.default_rng([*sizes, n_rows])
    architecture = sizes, (hidden,) * (len(sizes) - 2) + output[:1], steepness, output[1]
    network, net = Network(*architecture, dtype), mlp.Net(*architecture)
    w = rng.normal(size=network.n_weights)
    for layer in net.layers(w):
        layer /= np.sqrt(2 * len(layer))
    w = w.astype(dtype).astype(float)
    network.params[:] = network.expand(w)
    network.set_scaling(rng.normal(size=sizes[0]) / 4, rng.uniform(0.5, 1.5, sizes[0]))

    X = (rng.normal(size=(n_rows, sizes[0])) * (rng.random((n_rows, sizes[0])) < 0.7)).astype(dtype)
    weights = rng.uniform(0.2, 2, n_rows)
    if output[0] == "softmax":
        labels = rng.integers(sizes[-1], size=n_rows, dtype=np.int32)
        T, targets = np.eye(sizes[-1])[labels], np.zeros((1, sizes[-1]), dtype)
    else:
        labels, T = None, rng.integers(2, size=(n_rows, sizes[-1])).astype(float)
        targets = T.astype(dtype)
    rows = Rows(sparse.csr_array(X) if csr else X, labels, targets, weights)
    X = (X.astype(float) - network.shift) * network.scale
    return SimpleNamespace(network=network, rows=rows, net=net, w=w, X=X, T=T, weights=weights)
