"""Each algorithm in a few lines of plain NumPy, in float64. The kernels are held to these."""
