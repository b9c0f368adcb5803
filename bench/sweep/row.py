"""How the sweep writes a `Case` per kind of input, and how its two answers are compared."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import fastnn
from bench.case import Case, Trial

THREADS = int(os.environ.get("THREADS") or 0) or None
ROUNDS = 2  # few, since there are hundreds of cases


def close(ours, peer):
    """The same shape and values, to rounding; and two arrays of floats have the same dtype."""
    ours, peer = np.asarray(ours), np.asarray(peer)
    if ours.shape != peer.shape:
        return False
    if ours.dtype.kind != "f":
        return np.mean(ours == peer) >= 0.999  # rounding can break a near tie either way
    if ours.ndim and peer.dtype.kind == "f" and ours.dtype != peer.dtype:
        return False
    return np.allclose(ours, peer, rtol=1e-3, atol=1e-4 * np.abs(peer).max())


def alike(ours, peer=None, within=0.1):
    """For runs that draw different random numbers: a measure of each result is about the same."""
    return lambda a, b: np.isclose(ours(a), (peer or ours)(b), rtol=within, atol=within)


@dataclass
class Sides:
    """One job, set up and ready for fastnn and for a peer."""

    ours: Callable[[], Any]
    peer: Callable[[], Any]
    agree: Callable[[Any, Any], bool] | None = close  # None if the results cannot be compared


def both(ours, peer, method, *arguments, agree=close):
    """The same call on two models."""
    return Sides(*(partial(getattr(model, method), *arguments) for model in (ours, peer)), agree)


def make(kind, *arguments, **settings):
    """The fastnn model of that name, seeded and held to THREADS."""
    model = getattr(fastnn, kind)(*arguments, n_threads=THREADS, **settings)
    return model.set_params(random_state=0) if hasattr(model, "random_state") else model


def add_cases(cases, call, peer, inputs, **settings):
    """Add a case per input to `cases`. The function takes `call`'s halves and the input's name."""
    kind, method = call.split(".")

    def add(build):
        cases.extend(
            Case(
                f"{call} {name} vs {peer}",
                lambda name=name: (build(kind, method, name, **settings),),
                lambda sides: Trial(sides.ours),
                {peer.partition(",")[0]: lambda sides: Trial(sides.peer, agree=sides.agree)},
                family=kind,
                tags=("sweep",),
                rounds=ROUNDS,
                threads=THREADS,
            )
            for name in inputs.split()
        )
        return build

    return add
