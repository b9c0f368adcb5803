"""The kernels behind the C API."""
