"""The linear models that a user would otherwise take."""

from sklearn.linear_model import LogisticRegression, RidgeCV

from tests.defaults.kinds import problem_of, standardized


def shortfall(model, kind, regression=False):
    """How far the model scores below a linear one that may learn from tidy or scaled rows."""
    problem, linear = (
        problem_of(kind, regression),
        RidgeCV() if regression else LogisticRegression(),
    )
    best = max(problem.score(each, tidy=True) for each in (linear, standardized(linear, problem)))
    return best - problem.score(model)
