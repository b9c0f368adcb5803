"""The parameters that the docstrings of `SOM` and counter-propagation share."""

_PARAMETERS = """shape : "auto", int or tuple of int, default="auto"
        Units along each axis of the grid. "auto" is a sheet of about 5 sqrt(n_samples) units, at
        most 2,500, whose sides follow the data's two main spreads. A stream gets 10 by 10.
    topology : {"hexagonal", "rectangular"}, default="hexagonal"
        A hexagonal grid shifts its odd rows by half a step; rows and columns are the last two axes.
    toroidal : bool, default=False
        Join the opposite edges.
    neighborhood : {"gaussian", "bubble", "mexican_hat"}, default="gaussian"
    algorithm : {"batch", "online"}, default="batch"
        "batch" sets each unit to a weighted mean once per epoch; "online" learns row by row.
    init : {"pca", "sample", "random"} or array of shape (*shape, n_features), default="pca"
        A sheet on the principal axes; rows of X; uniform within each feature's range; or these.
    metric : {"euclidean", "manhattan", "cosine"}, default="euclidean"
        It chooses the winner. Units move towards the rows themselves under each.
    standardize : bool, default=$standardize
        Measure distances as if the features had been scaled, as in `MLPClassifier`. Weights stay in
        the units of X. The cosine still takes its angles about zero.
    feature_weights : array-like of shape (n_features,), optional
        Multiplies each feature's term of the distance. A feature of weight 0 is still learnt.
    radius : "auto", float or (start, end), default="auto"
        The Gaussian's sigma or the bubble's reach, in grid steps. A float is the start. "auto"
        falls from a quarter of the longest side to 0.5 (for a bubble, from half of it to 1). The
        batch Gaussian goes from 0.7 towards 0.35 while the topographic error is at most 0.04.
        It starts at the whole side (a bubble, at 0.7 of the diagonal) in a stream with no
        `n_steps`. From there, too, the batch rule first orders a "sample" or "random" start.
    learning_rate : "auto", float or (start, end), default="auto"
        Of the online rule. A float is the start, and it ends at a hundredth of that; "auto" is 0.5.
    radius_decay, rate_decay : {"linear", "exponential", "inverse"}
        How each goes from its start to its end. The defaults are "exponential" and "linear".
    max_iter : "auto" or int, default="auto"
        Epochs, over which the schedules run. "auto" is from 120 batch epochs on small data to 15
        on large, or enough online ones for 500 rows per unit.
    n_steps : int, optional
        The online schedules' length in rows, in place of whole epochs. Without it, a stream's
        schedules fall fast and then ever more slowly, so that it can stop at any time.
    shuffle, random_state, max_time, callback, verbose, n_threads
        As in `MLPClassifier`."""


def parameters(standardize: bool) -> str:
    return _PARAMETERS.replace("$standardize", str(standardize))
