"""The published cases. To add one, append a `Case` to the `CASES` of its module."""

MODULES = "mlp", "tables", "solvers", "prototypes", "supervised_prototypes", "energy", "resonance"
