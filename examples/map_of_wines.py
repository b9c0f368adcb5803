"""Map scikit-learn's bundled wines, then cluster them, fill in gaps and spot a typing error."""

import numpy as np
from sklearn.datasets import load_wine
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

from fastnn import SOM

wines = load_wine()
X, cultivar = scale(wines.data), wines.target
gaps = np.random.default_rng(0).random(X.shape) < 0.1
measured = np.where(gaps, np.nan, X)  # as if a tenth of the assays were lost

som = SOM().fit(measured)
print(f"A map of {som.shape_} units")
print(f"quantisation error {som.quantization_error(measured):.2f}")
print(f"topographic error  {som.topographic_error(measured):.2f}")

print("\nThe commonest cultivar at each unit:")
for row, labels in enumerate(som.unit_labels(measured, cultivar)):
    print(" " * (row % 2), *labels)

agreement = adjusted_rand_score(cultivar, som.cluster(measured, 3))
print(f"\nThree clusters against the cultivars: adjusted Rand index {agreement:.2f}")

by_map, by_mean = (np.abs(guess - X)[gaps].mean() for guess in (som.impute(measured), 0))
print(f"Error of the filled gaps: {by_map:.2f} from the map, {by_mean:.2f} from column means")

measured[42, wines.feature_names.index("magnesium")] = 12
distances = som.transform(measured).min(axis=1)
print(f"After a typing error in wine 42, the farthest from the map is wine {distances.argmax()}")
