"""This family's algorithms, in Cython without the GIL."""
