"""Train on scikit-learn's bundled digits, and time scikit-learn on the same job."""

import time

from sklearn import neural_network
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastnn import MLPClassifier

X_train, X_test, y_train, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
models = {
    "fastnn": make_pipeline(MLPClassifier(random_state=0)),  # scales its inputs itself
    "scikit-learn": make_pipeline(StandardScaler(), neural_network.MLPClassifier(random_state=0)),
}

print(f"{'':13} {'accuracy':>8} {'epochs':>7} {'seconds':>8} {'rows/s':>11}")
for name, model in models.items():
    start = time.perf_counter()
    model.fit(X_train, y_train)
    seconds, epochs = time.perf_counter() - start, model[-1].n_iter_
    accuracy, rate = model.score(X_test, y_test), epochs * len(X_train) / seconds
    print(f"{name:13} {accuracy:8.3f} {epochs:7} {seconds:8.2f} {rate:11,.0f}")
