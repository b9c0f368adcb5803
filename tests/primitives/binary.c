/* spins.h, packed.h and overlap.h. */
#include "check.h"

static int bit(const uint64_t *words, fnn_size i) { return words[i / 64] >> i % 64 & 1; }

static uint64_t *random_words(fnn_size n) {
    uint64_t *words = ZEROS(uint64_t, n);
    FOR(i, n) words[i] = random_word();
    return words;
}

/* Small whole numbers, whose sums are exact in any order. */
static real *whole(fnn_size n) {
    real *x = ZEROS(real, n);
    FOR(i, n) x[i] = below(7) - 3;
    return x;
}

static void noise(fnn_acceptance rule, fnn_size first, fnn_size count, fnn_size width) {
    uint32_t *keys = ZEROS(uint32_t, width);
    real *out = values(padded(count * width));
    FOR(j, width) keys[j] = (uint32_t)random_word();
    OP(noise)(rule, first, count, width, keys, 3, out);
    FOR(i, count) FOR(j, width) {
        uint32_t hash = keys[j] + (uint32_t)(first + i) * 0x9e3779b9u;
        hash = (hash ^ hash >> 16) * 0x7feb352du;
        hash = (hash ^ hash >> 15) * 0x846ca68bu >> 1;
        const double u = (hash + 0.5) * 0x1p-31;
        const double wanted = log(rule == FNN_METROPOLIS ? u * 32 / 31 : u / (1 - u));
        const real found = out[i * width + j];
        if (rule == FNN_METROPOLIS && isinf(found)) EQUAL(found > 0 && wanted > -1e-4, 1);
        else WITHIN(found / 3, rule == FNN_LOGISTIC_RULE ? fmin(0, wanted) : wanted, 1e-4);
    }
}

static void next_flip(fnn_size n, fnn_size width) {
    const fnn_size size = padded(n * width);
    real *spins = values(size), *fields = whole(size), *limits = whole(size), *change = values(width);
    FOR(at, size) spins[at] = spins[at] < 0 ? -1 : 1, limits[at] += below(2 * width) ? 6 : 0;
    const real *old = copy(size, spins);
    fnn_size flip = OP(next_flip)(0, n, width, spins, fields, limits, change);
    FOR(i, n) {
        int any = 0;
        FOR(j, width) {
            const fnn_size at = i * width + j;
            const int flips = old[at] * fields[at] > limits[at];
            EQUAL(spins[at], flips ? -old[at] : old[at]);
            if (flip == i) EQUAL(change[j], spins[at] - old[at]);
            any |= flips;
        }
        EQUAL(flip == i, any);
        if (any) flip = OP(next_flip)(i + 1, n, width, spins, fields, limits, change);
    }
    EQUAL(flip, n);
}

static void spread(fnn_size n, fnn_size width, int sparse) {
    const fnn_size size = padded(n * width);
    const int32_t *index = sparse ? indices(n, n) : NULL;
    real *weight = whole(padded(n)), *change = whole(width);
    real *fields = whole(size), *wanted = copy(size, fields);
    OP(spread)(n, index, weight, width, change, fields);
    FOR(p, n) FOR(j, width) wanted[(sparse ? index[p] : p) * width + j] += weight[p] * change[j];
    FOR(at, n * width) EQUAL(fields[at], wanted[at]);
}

static void spread_bytes(fnn_size width) {
    int8_t *weight = ZEROS(int8_t, width);
    real *fields = whole(width), *old = copy(width, fields);
    FOR(p, width) weight[p] = (int8_t)(below(256) - 128);
    OP(spread_bytes)(width, weight, -2, fields);
    FOR(p, width) EQUAL(fields[p], old[p] - 2 * weight[p]);
}

static void bit_rows(fnn_size m, fnn_size words) {
    const uint64_t *templates = random_words(m * words), *x = random_words(words);
    int32_t *which = indices(m, m), *places = ZEROS(int32_t, 64 * words);
    double *out = ZEROS(double, m);
    OP(common_bits)(m, which, words, templates, x, out);
    FOR(i, m) {
        int shared = 0;
        FOR(k, 64 * words) shared += bit(x, k) & bit(templates + which[i] * words, k);
        EQUAL(out[i], shared);
    }
    fnn_size count = OP(set_bits)(words, x, 5, places), seen = 0;
    FOR(k, 64 * words) if (bit(x, k)) EQUAL(places[seen++], 5 + k);
    EQUAL(count, seen);
}

static void reach_count(fnn_size count, fnn_size least) {
    const fnn_size words = 1 + below(FNN_BLOCK_WORDS);
    const int32_t *features = indices(count, 2 * count);
    uint64_t *columns = random_words(2 * count * FNN_BLOCK_WORDS), *out = random_words(FNN_BLOCK_WORDS);
    OP(reach_count)(count, features, least, words, columns, out);
    FOR(i, 64 * words) {
        fnn_size has = 0;
        FOR(p, count) has += bit(columns + features[p] * FNN_BLOCK_WORDS, i);
        EQUAL(bit(out, i), has >= least);
    }
}

static void fuzzy_overlaps(fnn_size count, fnn_size n) {
    const fnn_size panel = ops->panel;
    real *panels = between(round_up(count, panel) * n, 0, 1), *x = between(n, 0, 1);
    real *sums = ZEROS(real, count);
    int32_t *which = ZEROS(int32_t, count);
    double *out = ZEROS(double, count);
    FOR(i, count) FOR(k, n) sums[i] += (real)fmin(x[k], panels[(i / panel * n + k) * panel + i % panel]);
    const real least = sums[below(count)];
    fnn_size found = OP(fuzzy_overlaps)(count, n, panels, x, least, which, out), seen = 0;
    FOR(i, count) if (sums[i] >= least) {
        EQUAL(which[seen], i);
        EQUAL(out[seen++], sums[i]);
    }
    EQUAL(found, seen);
}

void check_binary(fnn_size m, fnn_size n) {
    FOR(chains, 2) {
        const fnn_size width = chains ? panel_width() : 1;
        FOR(rule, 3) noise(rule, m, n, width);
        next_flip(n, width);
        FOR(sparse, 2) spread(n, width, sparse);
    }
    spread_bytes(padded(n));
    bit_rows(m, 1 + n / 16);
    const fnn_size count = round_up(n, 8);
    reach_count(count, count / 2);
    reach_count(count, 1 + below(count));
    fuzzy_overlaps(m, n);
}
