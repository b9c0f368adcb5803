"""The prototype rules in float64 NumPy. `rates` has an entry per row, with its weight."""

import numpy as np


def distances(X, W, metric="euclidean", feature_weights=None):
    """Rows x units. A row with NaN counts as if the rest were like the values that it has."""
    X, W = np.asarray(X, float)[:, None], np.asarray(W, float)[None]
    whole = np.ones(X.shape[-1]) if feature_weights is None else feature_weights
    f, X = whole * ~np.isnan(X), np.nan_to_num(X)
    with np.errstate(invalid="ignore", divide="ignore"):
        share = f.sum(-1) / whole.sum()
        if metric == "euclidean":
            return np.sqrt((f * (X - W) ** 2).sum(-1) / share)
        if metric == "manhattan":
            return (f * np.abs(X - W)).sum(-1) / share
        x, w = (np.sqrt((f * A**2).sum(-1, keepdims=True)) for A in (X, W))
        d = 0.5 * (f * (X / x - W / w) ** 2).sum(-1)  # 1 - cos, without the cancellation
    return np.where(x[..., 0] == 0, np.nan, np.where(w[..., 0] == 0, 1, d))


def ranking(D):
    """Each row's winner and runner-up; -1 where there is none."""
    order = np.c_[np.argsort(D, axis=1, kind="stable"), np.full(len(D), -1)][:, :2]
    return np.where(np.isnan(D[:, :1]), -1, order).T


def winner_sums(X, winners, n_units, origin, weights, missing):
    member = (winners == np.arange(n_units)[:, None]) * weights
    counted = ~np.isnan(X) if missing else np.ones((len(X), 1))
    return member @ np.c_[np.nan_to_num(X.astype(float) - origin), counted]


def chi_squared(X, errors, W, feature_weights=1):
    """Rows x units; NaN for a row with no value. A NaN or infinite error marks a missing one."""
    terms = ((X.astype(float)[:, None] - W) / errors.astype(float)[:, None]) ** 2
    present = (~np.isnan(X) & np.isfinite(errors))[:, None]
    sums = (feature_weights * np.where(present, terms, 0)).sum(-1)
    return np.where(present.any(-1), sums, np.nan)


def soft_winners(squares):
    """In proportion to exp(-squares / 2)."""
    squares = np.nan_to_num(squares)
    shares = np.exp(-(squares - squares.min(1, keepdims=True)) / 2)
    return shares / shares.sum(1, keepdims=True)


def inverse_variance_epoch(X, errors, W, closeness, weights):
    """`closeness` is the neighbourhood's table of units x units."""
    winners = ranking(chi_squared(X, errors, W))[0]
    precisions = np.where(np.isnan(X + errors), 0, errors.astype(float) ** -2)
    pulls = closeness[:, winners] * weights
    return (pulls @ (precisions * np.nan_to_num(X))) / (pulls @ precisions)


def unit_spreads(D, neighbours):
    """The geometric mean distance of a unit's rows, of its neighbours' at half weight, and of half
    a row that is usual for the map. `neighbours` is a table of units x units."""
    winners, logs = D.argmin(1), np.log(np.maximum(D.min(1), 0.01 * D.min(1).mean()))
    say = (np.eye(len(neighbours)) + 0.5 * neighbours)[:, winners]
    return np.exp((say @ logs + np.average(logs, weights=say.sum(0)) / 2) / (say.sum(1) + 0.5))


def schedule(start, end, decay, progress):
    """A curve cannot reach zero, so it aims for a thousandth of its start."""
    t, fall = np.minimum(progress, 1), end / start if end else 1e-3
    curves = {
        "linear": start + (end - start) * t,
        "exponential": start * fall**t,
        "inverse": start / (1 + (1 / fall - 1) * t),
    }
    return np.where(t < 1, curves[decay], end)


def winner_take_all(X, W, shares, rates, consciences, fadings):
    """DeSieno's rule, in which a unit's bias is C (1/N - p)."""
    W, shares = W.astype(float), shares.astype(float)
    for x, rate, conscience, fading in zip(X, rates, consciences, fadings, strict=True):
        winner = np.argmin(((x - W) ** 2).sum(1) - conscience**2 * (1 / len(W) - shares))
        shares += min(1, fading) * ((np.arange(len(W)) == winner) - shares)
        W[winner] += min(1, rate) * (x - W[winner])
    return W, shares


def neighborhood(kind, squared, radius, lobe):
    q = squared / (2 * radius**2 + 1e-30)
    if kind == "bubble":
        return squared <= radius**2 * (1 + 1e-6)
    return np.exp(-q) * (1 - lobe * q if kind == "mexican_hat" else 1)


def online_map(X, W, rates, radii, grid, kind, metric="euclidean", feature_weights=None):
    """The hat repels, so its units are held within the range of the rows and the first weights."""
    both, W, winners = np.r_[X, W], W.astype(float), []
    squared = grid_squared_distances(grid.shape, grid.hexagonal, grid.toroidal)
    for x, rate, radius in zip(X, rates, radii, strict=True):
        winners.append(ranking(distances([x], W, metric, feature_weights))[0, 0])
        if winners[-1] >= 0:
            pull = min(1, rate) * neighborhood(kind, squared[winners[-1]], radius, grid.lobe)
            W += pull[:, None] * np.nan_to_num(x - W)
            if kind == "mexican_hat":
                W = W.clip(np.nanmin(both, 0), np.nanmax(both, 0))
    return W, np.array(winners)


def smooth(values, axis, taps):
    i = np.arange(len(taps))
    return np.moveaxis(np.tensordot(taps[abs(i[:, None] - i)], values, (1, axis)), 0, axis)


def outstar(targets, winners, weights, rate, n_units):
    totals = np.zeros((n_units, targets.shape[1] + 1))
    for target, unit, weight in zip(targets, winners, weights, strict=True):
        if weight and unit >= 0:
            totals[unit] = (1 - rate) * totals[unit] + weight * np.r_[target, 1]
    return totals


def lvq_moves(rule, d, right, window, epsilon, steepness):
    """Which units move towards a row, and by what multiple of the rate, at squared distances d."""
    order = np.argsort(d, kind="stable")
    own, other, sign = order[right[order]], order[~right[order]], np.where(right, 1, -1)
    if not len(own):
        return {}
    if rule == "own_class":
        return {own[0]: 1}
    if rule in ("lvq1", "olvq1"):
        return {order[0]: sign[order[0]]}
    if len(d) == 1 or (rule == "glvq" and not len(other)):
        return {}
    if rule == "glvq":
        near, far = d[own[0]], d[other[0]]
        s = 1 / (1 + np.exp(-steepness * (near - far) / (near + far)))
        gain = 8 * s * (1 - s) / (near + far)
        return {own[0]: gain * far, other[0]: -gain * near}
    a, b = order[:2]
    if right[a] != right[b] and np.sqrt(d[a] / d[b]) > (1 - window) / (1 + window):
        return {a: sign[a], b: sign[b]}
    return {a: epsilon, b: epsilon} if rule == "lvq3" and right[a] and right[b] else {}


def lvq_step(rule, x, right, W, rate, own_rates, cap, *settings):
    """Changes W and olvq1's `own_rates` in place. For olvq1, `rate` is only the row's weight."""
    for unit, gain in lvq_moves(rule, ((x - W) ** 2).sum(1), right, *settings).items():
        step = np.clip(gain * rate * (own_rates[unit] if rule == "olvq1" else 1), -1, 1)
        W[unit] += step * (x - W[unit])
        if rule == "olvq1":
            own_rates[unit] = min(cap, own_rates[unit] / max(1 + step, 1e-9))


def radial(X, W, widths, normalized):
    z = -0.5 * (distances(X, W) / widths) ** 2
    if not normalized:
        return np.exp(z)
    e = np.exp(z - z.max(1, keepdims=True))
    return e / e.sum(1, keepdims=True)


def delta_rule(inputs, targets, weights, rate, V):
    V, loss = V.astype(float), 0
    for a, target, weight in zip(inputs, targets, weights, strict=True):
        error = target - V @ a
        loss += weight * error @ error
        V += min(1, rate * weight) * np.outer(error, a) / (a @ a)
    return V, loss


def grid_squared_distances(shape, hexagonal, toroidal):
    """Units x units, from plain coordinates."""
    points, period = np.array(list(np.ndindex(shape)), float), np.array(shape, float)
    if hexagonal and len(shape) > 1 and shape[-2] > 1:
        points[:, -1] += points[:, -2] % 2 / 2
        points[:, -2] *= 0.75**0.5
        period[-2] *= 0.75**0.5
    gaps = np.abs(points[:, None] - points)
    return ((np.minimum(gaps, period - gaps) if toroidal else gaps) ** 2).sum(-1)


def batch_map(X, W, weights, squared, kind, radius, lobe):
    """One epoch. The hat keeps a quarter of the bell's weight, and its units stay in range."""
    winners = ranking(distances(X, W))[0]
    present, values = ~np.isnan(X) * weights[:, None], np.nan_to_num(X) * weights[:, None]
    pull = neighborhood(kind, squared, radius, lobe)[:, winners]
    sums, counts = pull @ values, pull @ present
    if kind == "mexican_hat":
        bell = neighborhood("gaussian", squared, radius, lobe)[:, winners]
        lacking = np.maximum(0, 0.25 - counts / (bell @ present))
        sums, counts = sums + lacking * (bell @ values), counts + lacking * (bell @ present)
    moved = np.divide(sums, counts, out=W.astype(float), where=counts > 0)
    both = np.r_[X[weights > 0], W]
    return moved.clip(np.nanmin(both, 0), np.nanmax(both, 0))
