"""Every public call, on many kinds of input, beside a peer that does the same job.

To profile one: `calls()["SOM.predict usual vs scikit-learn"]().ours` takes no arguments.
"""

from importlib import import_module

FAMILIES = "feedforward", "maps", "supervised", "energy", "resonance", "saving", "capi"


def calls():
    """From each row's name to a function that sets the row up and returns its `Sides`."""
    for family in FAMILIES:
        import_module(f"bench.sweep.{family}")
    return dict(import_module("bench.sweep.row").ROWS)
