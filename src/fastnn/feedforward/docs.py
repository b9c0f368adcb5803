"""The parts of the docstring that the two multilayer networks share."""

PARAMETERS = """hidden_layer_sizes : int or sequence of int, default=(100,)
        The units in each hidden layer.
    activation : str or sequence of str, default="relu"
        For all hidden layers, or one for each: "relu", "logistic", "tanh", "identity", "softsign",
        "saturating" (clipped to [0, 1]), "gaussian" or "wavelet" (the Mexican hat).
    solver : str, default="adam"
        On mini-batches: "adam", "sgd", "perturbation". On the whole batch: "lbfgs", "rprop",
        "silva_almeida", "delta_bar_delta", "supersab", "quickprop", "pseudo_newton", "newton", and
        "lm" (Levenberg-Marquardt).
    alpha : float or "auto", default=0.0001
        The L2 penalty on the weights, as they act on standardised data. With "lm", "auto" finds it
        by Bayesian regularisation.
    batch_size : int or "auto", default="auto"
        Rows per step for "adam" and "sgd"; "auto" is at most 200.
    learning_rate : {"constant", "invscaling", "adaptive"}, default="constant"
        The schedule of "sgd": fixed; divided by (rows seen + 1) ** `power_t`; or divided by 5
        whenever progress stalls.
    learning_rate_init : float, default=0.001
        The rate of "adam", and the starting rate of "sgd".
    power_t : float, default=0.5
        The exponent of "invscaling".
    max_iter : int, default=200
        The most epochs in one call to `fit`.
    shuffle : bool, default=True
        Whether each epoch visits the rows in a new order.
    random_state : int, RandomState or Generator, optional
        Seeds the weights, the shuffling and the validation split.
    tol : float, default=1e-4
        The least gain that counts as progress. It is a share of the loss for solvers other than
        "adam" and "sgd", and a bound on the gradient for "lbfgs".
    verbose : bool, default=False
        Show a progress bar.
    warm_start : bool, default=False
        Make `fit` go on from the current weights, scaling, solver state and schedule.
    momentum : float, default=0.9
        The momentum of "sgd".
    nesterovs_momentum : bool, default=True
        False gives the textbook's momentum.
    early_stopping : bool, default=False
        Stop when validation stalls, and keep the best epoch's weights whatever ends the run.
    validation_fraction : float, default=0.1
        The share of rows held out for `early_stopping`, unless `fit` gets `X_val`.
    beta_1, beta_2, epsilon : float, default=0.9, 0.999, 1e-8
        The constants of "adam".
    n_iter_no_change : int, default=10
        Training stops after more epochs than this without progress.
    max_fun : int, default=15000
        The most loss evaluations for "lbfgs".
    standardize : bool, default=True
        Scale each feature, and a regressor's targets, inside the model, and clip a feature's wild
        values, such as -9999. X is not copied.
    steepness : float, default=1.0
        Multiplies the potential of every unit, outputs included, that is not "identity" or "exp".
    output_activation : str, default="auto"
        The output units' function; "auto" is the one that suits the loss.
    solver_options : dict, optional
        The constants and rates of the classical solvers, such as ``{"increase": 1.3}`` for "rprop".
    monitor : {"score", "loss"}, default="score"
        What `early_stopping` watches: accuracy or R², or the validation loss. The loss also decides
        between epochs whose accuracies are equal, or no better than chance.
    target_loss : float, optional
        Stop once `loss_` is this low, and not for a flat loss. 0 means as low as it will go.
    n_init : int, default=1
        Runs from new weights. The best on validation is kept, or else the lowest loss.
    max_time : float, optional
        Seconds of training, over all runs.
    callback : callable, optional
        Called after each epoch with the estimator, which can predict. Return True to stop.
    n_threads : int, optional
        By default, the cores that the process may use. It never changes the result.
    dropout : float, default=0.0
        The share of hidden units that "adam" and "sgd" switch off at random for each training row.
        Prediction uses them all."""

ATTRIBUTES = """coefs_, intercepts_ : list of ndarray
        Each layer's weights (inputs x units) and biases, on raw inputs and targets. Assign a list
        or one of its items to change the network; the arrays themselves are read-only.
    loss_, best_loss_ : float
        The last and the lowest training loss, penalty included, in the targets' units.
    loss_curve_ : list of float
    validation_scores_, validation_loss_curve_ : list of float or None
    best_validation_score_ : float or None
    stop_reason_ : str
        "converged", "early_stopping", "target_loss", "max_iter", "max_fun", "max_time", "callback",
        "damping_ceiling" or "interrupted"; or, with a warning, "stalled" (the loss is flat, but no
        better than a constant answer's) or "line_search_failed".
    alpha_, effective_parameters_ : float
        Only with ``alpha="auto"``: the penalty found, and how many weights the data determine.
    n_iter_ : int
        Epochs in the last call.
    t_ : int
        Rows trained on in all calls.
    n_layers_, n_outputs_, n_features_in_ : int
    out_activation_ : str
    feature_names_in_ : ndarray of str
        Only if X had names."""
