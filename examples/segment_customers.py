"""From a raw table of borrowers to segments, component planes and outliers.

It needs pandas and Matplotlib, and writes two pictures to the current folder.
"""

import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from fastnn import SOM, plot


def made_up_file(n_rows=3000):
    """Three kinds of borrower, with skewed amounts, gaps, and two rows that are wrong."""
    rng = np.random.default_rng(0)
    kind = rng.choice(3, n_rows, p=[0.3, 0.5, 0.2])  # starting out, settled, retired
    age = rng.normal(np.array([26, 44, 69])[kind], 4).round()
    income = rng.lognormal(np.log([24_000, 55_000, 30_000])[kind], 0.3).round(-2)
    debt = (income * rng.lognormal(np.log([0.5, 2.5, 0.1])[kind], 0.4)).round(-2)
    table = pd.DataFrame({"age": age, "income": income, "debt": debt})
    table["savings"] = rng.lognormal(np.log([1500, 15_000, 60_000])[kind], 0.6).round(-1)
    table["years at address"] = ((age - 10) * rng.beta(np.array([2, 6, 20])[kind], 10)).round()
    table["defaulted"] = rng.random(n_rows) < np.array([0.2, 0.06, 0.02])[kind]
    table.loc[rng.random(n_rows) < 0.08, "income"] = np.nan
    table.loc[100, "savings"] = -9_999_999
    table.loc[200, ["age", "years at address"]] = 23, 41  # each is usual, but not both at once
    return io.StringIO(table.to_csv(index=False))


table = pd.read_csv(made_up_file())
X, defaulted = table.drop(columns="defaulted"), table["defaulted"]
som = SOM(standardize=True, random_state=0).fit(X)

segments = som.impute(X).groupby(som.cluster(X, 4))
summary = segments.median().round()
summary["rows"], summary["default rate"] = (
    segments.size(),
    defaulted.groupby(segments.ngroup()).mean(),
)
print("The median borrower of each segment:", summary.round(2).to_string(), sep="\n")

outliers = X.assign(score=som.score_samples(X).round(1)).nsmallest(4, "score")
print("\nThe least usual rows:", outliers.to_string(), sep="\n")

ax = plot.cluster_borders(som, 4, ax=plot.component_planes(som))
ax.figure.savefig("planes.png")

figure, (left, right) = plt.subplots(1, 2, figsize=(12, 4.5), layout="constrained")
plot.cluster_borders(som, 4, ax=left).set_title("Segments")
plot.unit_values(som, som.unit_means(X, defaulted), label="default rate", vmax=0.4, ax=right)
plot.cluster_borders(som, 4, ax=right)
figure.savefig("segments.png")
plt.close("all")
