"""Multilayer networks in JAX, PyTorch, FANN and ONNX Runtime."""

import ctypes
import ctypes.util
import tempfile
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bench.case import Trial, UnavailableError


@dataclass(frozen=True)
class Recipe:
    """Per row: the textbook logistic network with momentum. Otherwise ReLU, softmax and Adam."""

    sizes: tuple[int, ...]
    batch: int
    epochs: int
    momentum = 0.9

    @property
    def textbook(self):
        return self.batch == 1

    @property
    def rate(self):
        return 0.01 if self.textbook else 0.001


def jax_network(sizes, hidden):
    """Return Glorot-uniform starting layers and the function that gives output potentials."""
    import jax.numpy as jnp

    rng = np.random.default_rng(0)
    start = [
        (jnp.asarray(rng.uniform(-1, 1, (a, b)) * np.sqrt(6 / (a + b)), "float32"), jnp.zeros(b))
        for a, b in pairwise(sizes)
    ]

    def potentials(layers, x):
        for w, b in layers[:-1]:
            x = hidden(x @ w + b)
        return x @ layers[-1][0] + layers[-1][1]

    return start, potentials


def jax_mlp(recipe, X, y):
    """A jitted `lax.scan` over each epoch; compiling happens in the untimed first run."""
    import jax
    import optax

    start, potentials = jax_network(
        recipe.sizes, jax.nn.sigmoid if recipe.textbook else jax.nn.relu
    )
    if recipe.textbook:
        optimiser = optax.sgd(recipe.rate, recipe.momentum)
    else:
        optimiser = optax.adam(recipe.rate)
    inputs, targets = jax.numpy.asarray(X), jax.nn.one_hot(y, recipe.sizes[-1])

    def loss(layers, x, t):
        z = potentials(layers, x)
        if recipe.textbook:
            return 0.5 * ((jax.nn.sigmoid(z) - t) ** 2).sum()
        return optax.softmax_cross_entropy(z, t).mean()

    @jax.jit
    def epoch(carry, inputs, targets, batches):
        def step(carry, rows):
            layers, state = carry
            value, gradient = jax.value_and_grad(loss)(layers, inputs[rows], targets[rows])
            updates, state = optimiser.update(gradient, state)
            return (optax.apply_updates(layers, updates), state), value

        return jax.lax.scan(step, carry, batches)

    def run():
        rng = np.random.default_rng(0)
        carry = start, optimiser.init(start)
        for _ in range(recipe.epochs):
            batches = rng.permutation(len(X)).astype(np.int32).reshape(-1, recipe.batch)
            carry, _ = epoch(carry, inputs, targets, batches)
        return jax.block_until_ready(carry[0])

    return Trial(run, lambda layers: float((potentials(layers, inputs).argmax(1) == y).mean()))


def torch_mlp(recipe, X, y):
    """Eager mode with the fused Adam, batches indexed straight from one tensor."""
    import torch

    inputs, labels = torch.from_numpy(X), torch.from_numpy(y)

    def run():
        torch.manual_seed(0)
        layers = [(torch.nn.Linear(a, b), torch.nn.ReLU()) for a, b in pairwise(recipe.sizes)]
        network = torch.nn.Sequential(*[module for pair in layers for module in pair][:-1])
        optimiser = torch.optim.Adam(network.parameters(), recipe.rate, fused=True)
        for _ in range(recipe.epochs):
            for rows in torch.randperm(len(X)).split(recipe.batch):
                optimiser.zero_grad()
                torch.nn.functional.cross_entropy(network(inputs[rows]), labels[rows]).backward()
                optimiser.step()
        return network

    return Trial(run, lambda network: float((network(inputs).argmax(1) == labels).float().mean()))


def fann_mlp(recipe, X, y):
    """FANN's incremental training in single precision (Debian's libfann2)."""
    path = ctypes.util.find_library("floatfann")
    if path is None:
        raise UnavailableError("libfann is not installed")
    fann, pointer, real = ctypes.CDLL(path), ctypes.c_void_p, ctypes.c_float
    fann.fann_create_standard_array.restype = fann.fann_read_train_from_file.restype = pointer
    fann.fann_run.restype = ctypes.POINTER(real)
    sizes, n_classes = np.array(recipe.sizes, np.uintc), recipe.sizes[-1]
    with tempfile.NamedTemporaryFile() as file:
        header = f"{len(X)} {X.shape[1]} {n_classes}"
        np.savetxt(
            file.name, np.hstack([X, np.eye(n_classes)[y]]), "%.9g", header=header, comments=""
        )
        data = pointer(fann.fann_read_train_from_file(file.name.encode()))
    incremental, linear_error, sigmoid = 0, 0, 3

    def run():
        network = pointer(fann.fann_create_standard_array(len(sizes), sizes.ctypes))
        fann.fann_set_training_algorithm(network, incremental)
        fann.fann_set_train_error_function(network, linear_error)
        fann.fann_set_activation_function_hidden(network, sigmoid)
        fann.fann_set_activation_function_output(network, sigmoid)
        fann.fann_set_learning_rate(network, real(recipe.rate))
        fann.fann_set_learning_momentum(network, real(recipe.momentum))
        for _ in range(recipe.epochs):
            fann.fann_shuffle_train_data(data)
            fann.fann_train_epoch(network, data)
        return network

    def accuracy(network):
        return np.mean([np.argmax(fann.fann_run(network, x.ctypes)[:n_classes]) for x in X] == y)

    return Trial(run, accuracy)


def onnx_predictor(model, row):
    """Return a function that gives a scikit-learn classifier's labels from ONNX Runtime."""
    import onnxruntime
    import skl2onnx

    graph = skl2onnx.to_onnx(model, row, options={"zipmap": False})
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    return lambda rows: session.run(["label"], {"X": rows})[0]
