/* activation.h, loss.h and step.h. */
#include "check.h"

/* A curve's value and first two derivatives. */
typedef struct {
    double value, slope, bend;
} point;

static point curve(fnn_activation kind, double x) {
    const double logistic = 1 / (1 + exp(-x)), soft = 1 / (1 + fabs(x)), q = x * x;
    const double hump = logistic * (1 - logistic), flat = 1 / squared(cosh(x)), bell = exp(-q / 2);
    switch (kind) {
    case FNN_RELU: return (point){fmax(0, x), x > 0, 0};
    case FNN_LOGISTIC: return (point){logistic, hump, hump * (1 - 2 * logistic)};
    case FNN_TANH: return (point){tanh(x), flat, -2 * tanh(x) * flat};
    case FNN_SOFTSIGN: return (point){x * soft, soft * soft, copysign(2 * pow(soft, 3), -x)};
    case FNN_SATURATING: return (point){fmin(1, fmax(0, x)), x > 0 && x < 1, 0};
    case FNN_GAUSSIAN: return (point){exp(-q), -2 * x * exp(-q), (4 * q - 2) * exp(-q)};
    case FNN_WAVELET: return (point){(1 - q) * bell, x * (q - 3) * bell, (6 * q - q * q - 3) * bell};
    case FNN_EXP: return (point){exp(x), exp(x), exp(x)};
    case FNN_STEP: return (point){x >= 0, 0, 0};
    case FNN_SIGN: return (point){x >= 0 ? 1 : -1, 0, 0};
    default: return (point){x, 1, 0};
    }
}

static void activation(fnn_activation kind, fnn_size m, fnn_size n) {
    const double s = 0.5, flat_spot = kind == FNN_LOGISTIC ? 0.1 : 0;
    const fnn_units units = {n, padded(n), kind, s, flat_spot, 0};
    const fnn_size size = m * padded(n);
    real *z = between(size, -6, 6), *y = values(size), *e = values(size), *dz = values(size);
    real *delta = copy(size, e), *bend = copy(size, e);
    OP(activate)(&units, m, z, y);
    OP(chain_slope)(&units, m, z, y, delta);
    OP(add_curvature)(&units, m, z, y, e, dz, bend);
    for (fnn_size row = 0; row < size; row += padded(n)) {
        double total = 0, mean_e = 0, mean_dz = 0, mean_both = 0;
        for (fnn_size at = row; kind == FNN_SOFTMAX && at < row + n; at++) {
            total += exp(s * z[at]), mean_both += y[at] * e[at] * dz[at];
            mean_e += y[at] * e[at], mean_dz += y[at] * dz[at];
        }
        for (fnn_size at = row; at < row + n; at++) {
            point f = curve(kind, s * z[at]);
            double first = e[at] * (f.slope + flat_spot), second = e[at] * dz[at] * f.bend;
            if (kind == FNN_SOFTMAX) {
                f.value = exp(s * z[at]) / total;
                first = f.value * (e[at] - mean_e);
                second = first * (dz[at] - mean_dz) - f.value * (mean_both - mean_e * mean_dz);
            }
            CLOSE(y[at], f.value);
            CLOSE(delta[at], s * first);
            CLOSE(bend[at], e[at] + s * s * second);
        }
    }
}

/* Conversions and comparisons at the extremes are where architectures differ. */
static void extremes(void) {
    const fnn_size n = 16;
    real *z = values(n), *y = values(n);
    z[0] = NAN, z[1] = 1e30f, z[2] = -1e30f, z[3] = 1000, z[4] = -1000;
    for (fnn_activation kind = FNN_IDENTITY; kind <= FNN_EXP; kind++) {
        OP(activate)(&(fnn_units){n, n, kind, 1, 0, 0}, 1, z, y);
        EQUAL(isnan(y[0]) != 0, 1);
        for (int j = 1; j < n; j++) CLOSE(y[j], curve(kind, z[j]).value);
    }
}

static void loss(fnn_loss kind, fnn_activation output, fnn_size m, fnn_size n) {
    const double s = output == FNN_IDENTITY ? 1 : 0.5; /* identity layers have no steepness */
    const fnn_size stride = padded(n), size = m * stride;
    const fnn_units units = {n, stride, output, s, 0, 0};
    real *z = between(size, -4, 4), *y = values(size), *weight = between(padded(m), 0, 2);
    real *t = output == FNN_SOFTMAX ? ZEROS(real, size) : between(size, 0.01, 1);
    if (output == FNN_SOFTMAX) FOR(i, m) t[i * stride + below(n)] = 1;
    real *delta = copy(size, t);
    OP(activate)(&units, m, z, y);
    const double got = OP(loss)(kind, 0, &units, m, z, y, weight, delta);
    long double total = 0;
    FOR(at, size) {
        if (at % stride >= n) {
            EQUAL(delta[at], 0);
            continue;
        }
        const double w = weight[at / stride], p = y[at], target = t[at];
        const double slope = kind == FNN_SQUARED_ERROR ? curve(output, s * z[at]).slope : 1;
        CLOSE(delta[at], w * s * slope * (p - target));
        if (kind == FNN_SQUARED_ERROR) total += w * squared(p - target) / 2;
        else if (kind == FNN_POISSON) total += w * (target * log(target / p) - target + p);
        else if (output == FNN_SOFTMAX) total -= w * target * log(p);
        else total -= w * (target * log(p) + (1 - target) * log(1 - p));
    }
    CLOSE(got, (double)total);
}

static double sum_of_squares(fnn_size n, const real *x) {
    double sum = 0;
    FOR(i, n) sum += squared(x[i]);
    return sum;
}

static void adam(const fnn_step *step, fnn_size n, fnn_size n_decayed) {
    real *g = values(n), *w = values(n), *mean = values(n), *square = between(n, 0.1, 1);
    const real *w0 = copy(n, w), *mean0 = copy(n, mean), *square0 = copy(n, square);
    CLOSE(OP(adam)(step, n, n_decayed, g, w, mean, square), sum_of_squares(n_decayed, w0));
    FOR(i, n) {
        const double slope = g[i] + (i < n_decayed) * step->decay * w0[i];
        CLOSE(mean[i], step->momentum * mean0[i] + slope);
        CLOSE(square[i], step->beta_2 * square0[i] + slope * slope);
        WITHIN((w0[i] - w[i]) / step->rate, mean[i] / (sqrt(square[i]) + step->epsilon),
               sizeof(real) == 4 ? 1e-3 : 1e-13);
    }
}

/* The gradient is an outer product, so that both forms of the step can take it. */
static void momentum(const fnn_step *step, fnn_size n_in, int fused) {
    const fnn_size width = panel_width(), n_decayed = n_in * width, n = n_decayed + width;
    real *x = values(n_in), *delta = values(width), *g = values(n), *w = values(n), *v = values(n);
    const real *w0 = copy(n, w), *v0 = copy(n, v);
    FOR(i, n) g[i] = (i < n_decayed ? x[i / width] : 1) * delta[i % width];
    const double got = fused ? OP(momentum_outer)(step, n_in, width, x, delta, w, v)
                             : OP(momentum)(step, n, n_decayed, g, w, v);
    CLOSE(got, fused && step->decay == 0 ? 0 : sum_of_squares(n_decayed, w0));
    FOR(i, n) {
        const double push = -step->rate * (g[i] + (i < n_decayed) * step->decay * w0[i]);
        CLOSE(v[i], step->momentum * v0[i] + push);
        CLOSE(w[i], w0[i] + (step->nesterov ? step->momentum * v[i] + push : v[i]));
    }
}

void check_learning(fnn_size m, fnn_size n) {
    for (fnn_activation kind = FNN_IDENTITY; kind <= FNN_SIGN; kind++) activation(kind, m, n);
    extremes();
    loss(FNN_SQUARED_ERROR, FNN_IDENTITY, m, n);
    loss(FNN_SQUARED_ERROR, FNN_TANH, m, n);
    loss(FNN_LOG_LOSS, FNN_LOGISTIC, m, n);
    loss(FNN_LOG_LOSS, FNN_SOFTMAX, m, n);
    loss(FNN_POISSON, FNN_EXP, m, n);
    FOR(decays, 2) FOR(nesterov, 2) {
        const fnn_step step = {0.25, 0.1 * decays, 0.9, 0.99, 0.01, nesterov, 0};
        adam(&step, padded(n) + padded(m), padded(n));
        FOR(fused, 2) momentum(&step, m, fused);
    }
}
