"""The parts of their docstrings that RBF networks share."""

PARAMETERS = """centers : "auto", int, "all" or array of shape (n_centers, n_features)
        How many; one at every row; or these. "auto" is 8 sqrt(n_samples), at most half of the rows
        and at most 500. Copies of a row do not count.
    init : {"competitive", "sample"}, default="competitive"
        For a number of centres: sampled rows moved by batch competitive learning, or as they are.
    kernel : {"auto", "gaussian", "thin_plate", "cubic"}, default="auto"
        A unit's activity at distance r: a bell, or the splines r^2 log r and r^3, which come with
        a linear term. "auto" is "gaussian", except that ``centers="all"`` takes "thin_plate" if
        none of the next three is given and there are five rows per feature, or at most 3 features.
    normalized : bool, optional
        Divide the Gaussians' activities by their sum. They are, unless this is False.
    width : "auto", float or array of shape (n_centers,), optional
        The Gaussians' sigma, on standardised features if `standardize`. By default, as for "auto",
        it is `width_factor` times the distance to the nearest other centre. For normalised units
        that distance counts as at most its mean.
    width_factor : float, optional
        By default 2; to interpolate, the one from 0.7 to 2 that best predicts left-out rows.
    alpha : "auto" or float, default="auto"
        The ridge penalty of "lstsq", in units of the activities' mean variance. "auto" picks it by
        generalised cross-validation; with ``centers="all"`` it is 0, which interpolates.
        A regressor picks one for each output.
    solver : {"lstsq", "delta"}, default="lstsq"
        Least squares over blocks of rows, or the normalised delta rule.
    learning_rate : float, default=0.5
        The share of a row's error that "delta" corrects at first. It falls linearly to zero.
    max_iter : int, default=50
        The epochs of "delta". "lstsq" counts as one.
    standardize : bool, default=True
        Measure distances on scaled features, as `MLPClassifier` scales them. X is not copied.
        To interpolate without a `width` or `width_factor`, it scales only if that helps.
    shuffle, random_state, max_time, callback, verbose, n_threads
        As in `MLPClassifier`."""

ATTRIBUTES = """centers_ : ndarray of shape (n_centers, n_features)
        In raw units.
    kernel_ : str
    widths_ : ndarray of shape (n_centers,)
        For a spline, the unit of r, which does not change an interpolant.
    coef_ : ndarray of shape (n_outputs, n_centers)
    linear_coef_ : ndarray of shape (n_outputs, n_features)
        A spline's linear term, in raw units. Zero for Gaussians.
    intercept_ : ndarray of shape (n_outputs,)
    alpha_ : float, or ndarray of shape (n_outputs,) for a regressor with several
    n_iter_ : int
    stop_reason_ : str
        "solved", or one that all models share."""
