"""Cluster noisy copies of ten patterns with ART1, and count the categories."""

import numpy as np

from fastnn import ART1

VIGILANCES = 0.3, 0.5, 0.7, 0.9

rng = np.random.default_rng(0)
copies = np.tile(rng.random((10, 200)) < 0.25, (50, 1))

print("Categories for 500 copies of 10 patterns. Templates only lose bits, so noise erodes them.")
print("bits flipped" + "".join(f"  vigilance {vigilance}" for vigilance in VIGILANCES))
for noise in 0, 0.002, 0.01, 0.03, 0.1:
    X = copies ^ (rng.random(copies.shape) < noise)
    counts = [ART1(vigilance).fit(X).n_categories_ for vigilance in VIGILANCES]
    print(f"{noise:12.1%}" + "".join(f"{count:15}" for count in counts))
