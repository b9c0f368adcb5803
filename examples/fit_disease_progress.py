"""Fit a small, noisy medical table with Levenberg-Marquardt, and let the data set the penalty."""

from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split

from fastnn import MLPRegressor

table = load_diabetes(scaled=False)
X, X_test, y, y_test = train_test_split(table.data, table.target, random_state=0)
model = MLPRegressor(hidden_layer_sizes=3, activation="tanh", solver="lm", random_state=0)

for alpha in 0, "auto":
    model.set_params(alpha=alpha).fit(X, y)
    scores = f"R² {model.score(X, y):.2f} in training, {model.score(X_test, y_test):.2f} in test"
    print(f"alpha={alpha!r}: {scores}")
print(f"The data determine {model.effective_parameters_:.0f} of the 37 weights.")

effects = abs(model.input_gradients(X)).mean(axis=0) * X.std(axis=0)
print("The strongest features:", *(table.feature_names[i] for i in effects.argsort()[:-4:-1]))
