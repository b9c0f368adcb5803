"""How far the table estimators' probabilities and quantiles can be trusted."""

import numpy as np

from bench import tables
from bench.cases.tables import catboost_inputs, our_model


def calibration_error(chances, classes, y):
    """The mean gap between confidence and accuracy, over ten equal groups of rows."""
    confidence, right = chances.max(axis=1), classes[chances.argmax(axis=1)] == y
    groups = np.array_split(np.argsort(confidence), 10)
    return np.mean([abs(confidence[rows].mean() - right[rows].mean()) for rows in groups])


def table_calibration():
    """expected calibration error on the main tables. Target: no more than CatBoost's."""
    yield "Table", "fastnn", "CatBoost"
    errors = []
    for name, (regression, read) in tables.MAIN.items():
        if not regression:
            X, X_test, y, y_test = tables.split(read)
            sides = (our_model(False), X, X_test), catboost_inputs(False, X, X_test)
            answers = (model.fit(rows, y).predict_proba(new) for model, rows, new in sides)
            errors.append([calibration_error(each, np.unique(y), y_test) for each in answers])
            yield name, *map("{:.4f}".format, errors[-1])
    yield "Mean", *map("{:.4f}".format, np.mean(errors, axis=0))


def table_quantiles():
    """new rows between the 5% and 95% quantiles. Target: 87% to 93%."""
    yield "Table", "Covered"
    for members in tables.SETS.values():
        for name, (regression, read) in members.items():
            if regression:
                X, X_test, y, y_test = tables.split(read)
                low, high = (
                    our_model(True, loss="quantile", quantile=quantile).fit(X, y).predict(X_test)
                    for quantile in (0.05, 0.95)
                )
                yield name, f"{np.mean((low <= y_test) & (y_test <= high)):.1%}"


CHECKS = [table_calibration, table_quantiles]
