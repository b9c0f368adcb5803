"""Multilayer networks on public problems."""

import time

from bench import datasets
from fastnn import MLPClassifier


def fashion_mnist():
    """raw pixels, hidden (256, 128), 15 epochs, defaults otherwise. Target: 88%."""
    train, test = datasets.fashion_mnist("train"), datasets.fashion_mnist("t10k")
    yield "Seed", "Test accuracy", "Seconds"
    for seed in range(3):
        start = time.perf_counter()
        model = MLPClassifier((256, 128), max_iter=15, random_state=seed).fit(*train)
        seconds = time.perf_counter() - start
        yield str(seed), f"{model.score(*test):.2%}", f"{seconds:.1f}"


CHECKS = [fashion_mnist]
