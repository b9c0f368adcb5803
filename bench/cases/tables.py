"""The table estimators beside boosted trees: fit plus predict, with every side at its defaults."""

from functools import partial

import numpy as np
from sklearn.metrics import log_loss, root_mean_squared_error

import fastnn
from bench import tables
from bench.case import Case, Trial
from bench.datasets import blobs


def whole_job(model, regression, X, X_test, y, y_test):
    """The error is log-loss, or RMSE over the targets' standard deviation."""

    def run():
        model.fit(X, y)
        return model.predict(X_test) if regression else model.predict_proba(X_test)

    def error(answers):
        if regression:
            return root_mean_squared_error(y_test, answers) / y_test.std()
        return log_loss(y_test, answers, labels=np.unique(y))

    return Trial(run, error)


def our_model(regression, **settings):
    kind = fastnn.TabularRegressor if regression else fastnn.TabularClassifier
    return kind(random_state=0, **settings)


def lightgbm_model(regression):
    import lightgbm

    return (lightgbm.LGBMRegressor if regression else lightgbm.LGBMClassifier)(verbose=-1)


def catboost_inputs(regression, *frames):
    """CatBoost takes no missing category, so they get a name. That is not timed."""
    import catboost

    columns = frames[0].select_dtypes("category").columns.tolist()
    kind = catboost.CatBoostRegressor if regression else catboost.CatBoostClassifier
    model = kind(cat_features=columns, verbose=0, allow_writing_files=False)
    named = (
        frame.assign(**{c: frame[c].map(str, None).astype(str) for c in columns})
        for frame in frames
    )
    return model, *(frame.fillna(dict.fromkeys(columns, "nan")) for frame in named)


def catboost_job(regression, X, X_test, y, y_test):
    model, X, X_test = catboost_inputs(regression, X, X_test)
    return whole_job(model, regression, X, X_test, y, y_test)


def table_cases(group, name, regression, read):
    def job(make):
        return lambda *data: whole_job(make(regression), regression, *data)

    shared = {"data": partial(tables.split, read), "quality": "error"}
    yield Case(
        f"Table, {group}, {name}, default",
        ours=job(our_model),
        peers={"CatBoost": partial(catboost_job, regression)},
        family=f"Tables, {group}, default",
        rounds=0,
        **shared,
    )
    yield Case(
        f"Table, {group}, {name}, one network",
        ours=job(partial(our_model, n_networks=1)),
        peers={"LightGBM": job(lightgbm_model)},
        family=f"Tables, {group}, one network",
        rounds=2,
        **shared,
    )


def one_row(name, data):
    def trial(make, X, y):
        model, row = make(False).fit(X, y), X[:1]
        return Trial(lambda: model.predict(row), lambda _: model.score(X, y))

    return Case(
        f"Table, one-row predict, {name}",
        data,
        partial(trial, our_model),
        {"LightGBM": partial(trial, lightgbm_model)},
        target=2,
        work=1,
        family="Tables, one-row predict",
    )


CASES = [
    *(
        case
        for group, members in tables.SETS.items()
        for name, source in members.items()
        for case in table_cases(group, name, *source)
    ),
    one_row("array", partial(blobs, 3000, 20, 2, np.float64)),
    one_row("frame", lambda: tables.split(tables.MAIN["credit_data"][1])[::2]),
]
