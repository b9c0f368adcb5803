"""Whole-batch learning rules that treat each weight on its own. Arrays are updated in place."""

from ..._core._kernels.simd cimport real, size


cdef inline real sign(real x) noexcept nogil:
    return <real> (x > 0) - <real> (x < 0)


def rprop(
    real[::1] w, const real[::1] g, real[::1] previous, real[::1] sizes,
    double increase, double decrease, double min_step, double max_step,
):
    """iRprop-: a step size per weight, which grows while the gradient keeps its sign."""
    cdef size i
    cdef real agreement, direction, factor
    cdef real up = increase, down = decrease, low = min_step, high = max_step
    with nogil:
        for i in range(w.shape[0]):
            direction = sign(g[i])
            agreement = direction * previous[i]
            factor = up if agreement > 0 else down if agreement < 0 else 1
            sizes[i] = max(low, min(high, sizes[i] * factor))
            previous[i] = 0 if agreement < 0 else direction
            w[i] -= previous[i] * sizes[i]


def adapt_rates(
    real[::1] rates, const real[::1] g, const real[::1] previous,
    double increase, double decrease, double max_rate,
):
    """Silva and Almeida: a rate grows while its gradient keeps its sign, and shrinks on a flip."""
    cdef size i
    cdef real agreement, up = increase, down = decrease, high = max_rate
    with nogil:
        for i in range(rates.shape[0]):
            agreement = sign(g[i]) * sign(previous[i])
            rates[i] = min(high, rates[i] * (up if agreement > 0 else down if agreement < 0 else 1))


def delta_bar_delta(
    real[::1] w, const real[::1] g, real[::1] mean, real[::1] rates,
    double kappa, double phi, double theta,
):
    """Jacobs: compare the gradient with the running mean of the earlier ones."""
    cdef size i
    cdef real agreement, gain = kappa, kept = 1 - phi, memory = theta
    with nogil:
        for i in range(w.shape[0]):
            agreement = sign(g[i]) * sign(mean[i])
            rates[i] = rates[i] * (kept if agreement < 0 else 1) + (gain if agreement > 0 else 0)
            mean[i] = (1 - memory) * g[i] + memory * mean[i]
            w[i] -= rates[i] * g[i]


def supersab(
    real[::1] w, const real[::1] g, real[::1] previous, real[::1] steps, real[::1] rates,
    double increase, double decrease, double max_rate, double momentum,
):
    """Tollenaere: momentum and a rate per weight. A flip takes that weight's last step back."""
    cdef size i
    cdef bint flipped
    cdef real agreement, step, up = increase, down = decrease, high = max_rate, inertia = momentum
    with nogil:
        for i in range(w.shape[0]):
            agreement = sign(g[i]) * previous[i]
            flipped = agreement < 0
            rates[i] = min(high, rates[i] * (up if agreement > 0 else down if flipped else 1))
            step = inertia * steps[i] - rates[i] * g[i]
            w[i] += -steps[i] if flipped else step
            steps[i] = 0 if flipped else step
            previous[i] = 0 if flipped else sign(g[i])


def quickprop(
    real[::1] w, const real[::1] g, real[::1] previous, real[::1] steps,
    double rate, double max_growth,
):
    """Fahlman: jump to the minimum of the parabola through the last two slopes."""
    cdef size i
    cdef real direction, slope, gap, secant, step
    cdef real alpha = rate, mu = max_growth, shrink = max_growth / (1 + max_growth)
    with nogil:
        for i in range(w.shape[0]):
            direction, slope, gap = sign(steps[i]), -g[i], previous[i] - g[i]
            secant = g[i] / (gap if gap != 0 else 1)
            step = steps[i] * (mu if direction * slope > shrink * direction * -previous[i] else secant)
            step += alpha * slope if direction * slope > 0 or direction == 0 else 0
            w[i] += step
            steps[i], previous[i] = step, g[i]
