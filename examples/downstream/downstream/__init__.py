"""fastnn's kernels, called without the GIL: `learners` is Cython, and `spins` is C."""
