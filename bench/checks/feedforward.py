"""Multilayer networks on public problems."""

import time

import numpy as np
from sklearn.datasets import load_digits

from bench import datasets
from fastnn import MLPClassifier, MLPRegressor
from fastnn.feedforward.solvers import SOLVERS


def fashion_mnist():
    """raw pixels, hidden (256, 128), 15 epochs, defaults otherwise. Target: 88%."""
    train, test = datasets.fashion_mnist("train"), datasets.fashion_mnist("t10k")
    yield "Seed", "Test accuracy", "Seconds"
    for seed in range(3):
        start = time.perf_counter()
        model = MLPClassifier((256, 128), max_iter=15, random_state=seed).fit(*train)
        seconds = time.perf_counter() - start
        yield str(seed), f"{model.score(*test):.2%}", f"{seconds:.1f}"


# Hidden layers, and Prechelt's mean and standard deviation of the test error in percent.
PROBEN1 = {
    "thyroid1": ((16, 8), 2.38, 0.35),
    "cancer1": ((4, 2), 1.38, 0.49),
    "gene1": ((4, 2), 16.67, 3.75),
    "diabetes1": ((32,), 24.10, 1.91),
    "card1": ((32,), 14.05, 1.03),
    "glass1": ((16, 8), 32.70, 5.34),
}


def proben1():
    """Rprop in Prechelt's set-up, 20 seeds. Target: no more than one deviation above his error."""
    yield "Set", "Test error, %", "Prechelt", "Within target"
    for name, (hidden, published, deviation) in PROBEN1.items():
        X, y, cuts = datasets.proben1(name)
        train, (X_val, y_val), test = zip(np.split(X, cuts), np.split(y, cuts), strict=True)
        model = MLPClassifier(hidden, "softsign", solver="rprop", alpha=0, standardize=False)
        model.set_params(loss="squared_error", output_activation="identity", max_iter=3000)
        model.set_params(early_stopping=True, monitor="loss", tol=0, n_iter_no_change=200)
        errors = [
            100
            - 100
            * model.set_params(random_state=seed).fit(*train, X_val=X_val, y_val=y_val).score(*test)
            for seed in range(20)
        ]
        met = "yes" if np.mean(errors) <= published + deviation else "no"
        yield (
            name,
            f"{np.mean(errors):.2f} ± {np.std(errors):.2f}",
            f"{published:.2f} ± {deviation:.2f}",
            met,
        )


def time_to_error():
    """median milliseconds (and epochs) over 5 seeds to reach a training loss, within 3 seconds."""
    jobs = {
        "Curve, 5-20-1, to 0.003": (MLPRegressor, 20, datasets.ripples(2000, 5), 0.003),
        "Digits, 64-16-10, to 0.02": (MLPClassifier, 16, load_digits(return_X_y=True), 0.02),
        "Spirals, 2-16-16-1, to 0.003": (MLPClassifier, (16, 16), datasets.two_spirals(), 0.003),
    }
    yield "Solver", *jobs
    for solver in SOLVERS:
        cells = []
        for kind, hidden, data, goal in jobs.values():
            runs = []
            for seed in range(5):
                if sum(np.isinf(seconds) for seconds, _ in runs) == 3:
                    break  # the median is settled
                model = kind(hidden_layer_sizes=hidden, activation="tanh", solver=solver)
                model.set_params(target_loss=goal, max_iter=10**6, max_time=3, random_state=seed)
                start = time.perf_counter()
                reached = model.fit(*data).stop_reason_ == "target_loss"
                runs.append((time.perf_counter() - start if reached else np.inf, model.n_iter_))
            seconds, epochs = sorted(runs)[2]
            cells.append(
                "not reached" if np.isinf(seconds) else f"{1000 * seconds:,.0f} ({epochs:,})"
            )
        yield f"`{solver}`", *cells


CHECKS = [fashion_mnist, proben1, time_to_error]
