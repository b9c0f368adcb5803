import numpy as np
from scipy.special import expit

from fastnn import MLPClassifier


def test_the_textbook_network_row_by_row(isa):
    rate, momentum, steepness = 0.5, 0.9, 2.0
    X, y = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])
    model = MLPClassifier(
        (3,),
        "logistic",
        solver="sgd",
        loss="squared_error",
        output_activation="logistic",
        steepness=steepness,
        learning_rate_init=rate,
        momentum=momentum,
        nesterovs_momentum=False,
        batch_size=1,
        alpha=0,
        standardize=False,
        random_state=0,
    )
    start = MLPClassifier(**{**model.get_params(), "learning_rate_init": 1e-300}).fit(X, y)
    W = [np.vstack(pair) for pair in zip(start.coefs_, start.intercepts_, strict=True)]
    change = [0, 0]
    for x, d in zip(np.tile(X, (120, 1)), np.tile(y, 120), strict=True):
        inputs = np.append(x, 1)
        hidden = expit(steepness * inputs @ W[0])
        out = expit(steepness * np.append(hidden, 1) @ W[1])
        delta_out = (d - out) * steepness * out * (1 - out)
        delta_hidden = steepness * hidden * (1 - hidden) * (W[1][:-1] @ delta_out)
        change = [
            rate * np.outer(inputs, delta_hidden) + momentum * change[0],
            rate * np.outer(np.append(hidden, 1), delta_out) + momentum * change[1],
        ]
        W = [W[0] + change[0], W[1] + change[1]]

        model.partial_fit([x], [d], classes=[0, 1])
        for depth in (0, 1):
            layer = np.vstack([model.coefs_[depth], model.intercepts_[depth]])
            np.testing.assert_allclose(layer, W[depth], atol=1e-8)
        np.testing.assert_allclose(model.loss_, 0.5 * (d - out) ** 2, atol=1e-8)
    np.testing.assert_array_equal(model.predict(X), y)
