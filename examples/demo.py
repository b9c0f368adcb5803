"""Learn a raw table of made-up customers, and time scikit-learn's boosted trees on the same job."""

import time

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

from fastnn import TabularClassifier

rng, n = np.random.default_rng(0), 8000
income, age, calls = rng.lognormal(10.5, 0.8, n), rng.integers(18, 90, n), rng.poisson(1.5, n)
town, plan = rng.integers(40, size=n), rng.choice(["basic", "family", "business"], n)
risk = (
    (calls > 3) * 3 - np.log(income / 4e4) * (plan != "business") + np.sin(town) - (age - 50) / 25
)
leaves = rng.random(n) < 1 / (1 + np.exp(1 - risk))
table = pd.DataFrame(
    {
        "income": np.where(rng.random(n) < 0.03, -9999, income),  # a code for "not given"
        "age": np.where(rng.random(n) < 0.1, np.nan, age),
        "calls": calls,
        "town": pd.Categorical([f"town {number}" for number in town]),
        "plan": pd.Categorical(plan),
    }
)
print(table.head(), end="\n\n")

X_train, X_test, y_train, y_test = train_test_split(table, leaves, random_state=0)
models = {
    "TabularClassifier": TabularClassifier(random_state=0),
    "  with n_networks=1": TabularClassifier(n_networks=1, random_state=0),
    "HistGradientBoosting": HistGradientBoostingClassifier(random_state=0),
}
print(f"{'':21} {'log-loss':>8} {'seconds':>8}")
for name, model in models.items():
    start = time.perf_counter()
    chances = model.fit(X_train, y_train).predict_proba(X_test)
    seconds = time.perf_counter() - start
    print(f"{name:21} {log_loss(y_test, chances):8.3f} {seconds:8.2f}")
