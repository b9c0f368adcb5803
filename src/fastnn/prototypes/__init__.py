"""Networks whose units are points among the data: maps, competitive layers, LVQ and RBF."""
