"""The kernels that all families share, and the tables of vector primitives."""
