"""Every public call, on many kinds of input, beside a peer that does the same job."""

MODULES = "feedforward", "maps", "supervised", "energy", "resonance", "saving", "capi"
