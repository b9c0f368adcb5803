# The primitives of csrc/ops.h, and helpers for kernels that serve both dtypes with one body.
cimport numpy as cnp
from libc.stddef cimport ptrdiff_t as size
from libc.stdint cimport int8_t, int32_t, int64_t, uint32_t, uint64_t


cdef extern from "ops.h" nogil:
    ctypedef enum fnn_activation:
        FNN_IDENTITY, FNN_RELU, FNN_LOGISTIC, FNN_TANH, FNN_SOFTSIGN, FNN_SATURATING
        FNN_GAUSSIAN, FNN_WAVELET, FNN_EXP, FNN_SOFTMAX, FNN_STEP, FNN_SIGN

    ctypedef enum fnn_loss:
        FNN_SQUARED_ERROR, FNN_LOG_LOSS, FNN_POISSON, FNN_ABSOLUTE_ERROR, FNN_HUBER, FNN_QUANTILE

    ctypedef struct fnn_units:
        size n, stride
        fnn_activation activation
        double steepness, flat_spot, dropped

    ctypedef struct fnn_step:
        double rate, decay, momentum, beta_2, epsilon
        bint nesterov
        double shrink

    ctypedef struct fnn_lookup:
        size n_features, n_ramped
        const int32_t* starts
        const void* shift
        const void* scale
        const void* trend

    ctypedef enum fnn_metric:
        FNN_EUCLIDEAN, FNN_MANHATTAN, FNN_COSINE

    ctypedef struct fnn_query:
        size n
        fnn_metric metric
        bint plain
        const void* x
        const void* factor
        double inverse_length

    ctypedef struct fnn_pull:
        bint plain
        const void* x
        const void* gate
        const void* low
        const void* high
        const void* rate

    ctypedef enum fnn_neighborhood:
        FNN_GAUSSIAN_BELL, FNN_BUBBLE, FNN_MEXICAN_HAT

    enum:
        FNN_MAX_AXES, FNN_SCREEN_GROUP, FNN_BLOCK_WORDS

    ctypedef struct fnn_grid:
        fnn_neighborhood kind
        int n_axes
        size width
        const void* places
        double* period
        double* squared_pitch
        double lobe

    ctypedef enum fnn_acceptance:
        FNN_METROPOLIS, FNN_GIBBS, FNN_LOGISTIC_RULE

    ctypedef struct fnn_moments:
        size n
        const void* floor
        const void* ceiling
        void* low
        void* high
        const double* pivot
        double* sum
        double* squares
        double* present
        double* nonzero

    ctypedef struct fnn_ops:
        size itemsize, lanes, panel

        void (*product)(size m, size width, size k, const void* a, size a_row, size a_step,
            const void* b, size ldb, void* c, size ldc, bint accumulate) nogil
        void (*row_dots)(size rows, size width, const void* panel, const void* x, void* out,
            bint accumulate) nogil
        void (*dots)(size rows, size width, const void* matrix, const void* x, void* out) nogil
        void (*outer)(size m, size n, const void* a, const void* b, const void* a2, const void* b2,
            void* out) nogil
        void (*transpose)(size rows, size cols, const void* source, size ld_source, void* to,
            size ld_to) nogil
        void (*sparse_product)(size count, const int32_t* index, const void* value,
            const void* scale, size width, const void* panel, const void* start, void* out) nogil
        void (*sparse_outer)(size count, const int32_t* index, const void* value, const void* scale,
            size width, const void* row, void* panel) nogil

        void (*fill_table)(const fnn_lookup* lookup, size width, const void* weights, void* table) nogil
        void (*fold_table)(const fnn_lookup* lookup, size width, void* gradient) nogil
        void (*look_up)(const fnn_lookup* lookup, size count, const float** rows, size width,
            const void* table, const void* biases, void* z, size stride) nogil
        void (*scatter)(const fnn_lookup* lookup, size count, const float** rows, size width,
            const void* deltas, size stride, void* table) nogil

        void (*axpy)(size n, double a, const void* x, void* y) nogil
        void (*multiply)(size n, const void* x, void* y) nogil
        double (*dot)(size n, const void* x, const void* y) nogil
        void (*copy_rows)(size rows, size n, const void* source, size ld_source, void* to,
            size ld_to) nogil
        bint (*all_finite)(size rows, size n, const void* x, size stride) nogil
        void (*standardize)(size n, const void* x, size x_itemsize, const void* shift,
            const void* scale, void* out) nogil
        bint (*standardize_tile)(size rows, size n, const void* x, size stride, const size* order,
            const void* shift, const void* scale, void* out, size out_stride) nogil
        void (*clip_row)(size n, const void* x, size x_itemsize, const double* low,
            const double* high, const void* shift, const void* scale, void* out) nogil
        void (*add_moments)(size count, const void** rows, const double* weights,
            const fnn_moments* moments) nogil
        void (*argmax_rows)(size rows, size n, const void* x, size stride, size* out) nogil

        void (*activate)(const fnn_units* units, size rows, const void* z, void* y) nogil
        void (*chain_slope)(const fnn_units* units, size rows, const void* z, const void* y,
            void* delta) nogil
        void (*drop)(const fnn_units* units, size rows, uint32_t key, size first_row, void* x) nogil
        void (*add_curvature)(const fnn_units* units, size rows, const void* z, const void* y,
            const void* e, const void* dz, void* out) nogil

        double (*loss)(fnn_loss loss, double parameter, const fnn_units* units, size rows,
            const void* z, const void* y, const void* weight, void* target_to_delta) nogil

        double (*adam)(const fnn_step* step, size n, size n_decayed, const void* g, void* w,
            void* mean, void* square) nogil
        double (*momentum)(const fnn_step* step, size n, size n_decayed, const void* g, void* w,
            void* velocity) nogil
        double (*momentum_outer)(const fnn_step* step, size n_in, size width, const void* x,
            const void* delta, void* w, void* velocity) nogil

        void (*match)(const fnn_query* query, const fnn_pull* pull, size width, void* panels,
            void* out) nogil
        void (*match_many)(size rows, size n, const void* x, const void* factor, size width,
            const void* panels, void* out, size stride) nogil
        void (*pull_unit)(size n, size width, void* panels, size unit, double rate,
            const void* x) nogil
        size (*smallest)(size n, const void* values) nogil
        void (*neighborhood)(const fnn_grid* grid, size winner, double radius, double rate,
            size first, size stop, void* out) nogil
        void (*scaled_root)(size n, double factor, void* x) nogil
        void (*spline)(size n, bint cubic, void* x) nogil

        void (*screen_rows)(size rows, size n, const void* x, size stride, const void* centre,
            const void* scale, float* z) nogil

        double (*distance)(fnn_metric metric, size n, const void* x, const void* w,
            const double* scale) nogil
        void (*add_to_units)(size rows, size n, const void* x, size stride, const size* units,
            const double* weights, const void* origin, bint missing, double* totals) nogil

        void (*noise)(fnn_acceptance rule, size first, size count, size width, const uint32_t* keys,
            double scale, void* out) nogil
        size (*next_flip)(size i, size n, size width, void* spins, const void* fields,
            const void* limits, void* change) nogil
        void (*spread)(size count, const int32_t* index, const void* weight, size width,
            const void* change, void* fields) nogil
        void (*spread_bytes)(size width, const int8_t* weight, double change, void* fields) nogil

        void (*common_bits)(size count, const int32_t* which, size words, const uint64_t* templates,
            const uint64_t* x, double* out) nogil
        size (*set_bits)(size words, const uint64_t* x, int32_t base, int32_t* out) nogil
        void (*reach_count)(size count, const int32_t* features, size least, size words,
            const uint64_t* columns, uint64_t* out) nogil
        size (*fuzzy_overlaps)(size count, size n, const void* panels, const void* x, double least,
            int32_t* which, double* out) nogil


cdef extern from "machine.h" nogil:
    uint64_t fnn_fp_mode()
    uint64_t fnn_flush_denormals()
    void fnn_set_fp_mode(uint64_t mode)
    void prefetch "fnn_prefetch"(const void* address)


ctypedef fused real:
    float
    double

cdef enum:
    CACHE_LINE = 64
    MAX_PANEL = 64  # no instruction set has wider panels, in elements

cdef const fnn_ops* ops_for(cnp.dtype dtype) except NULL
cdef void* isa_function(str module, str name) except NULL
cdef fnn_activation activation_named(str name) except *
cdef char* buffer_of(cnp.ndarray array, int typenum, size count) except NULL
cpdef cnp.ndarray aligned(size count, dtype, bint zeroed=*)


cdef inline int typenum_of(const fnn_ops* ops) noexcept nogil:
    return cnp.NPY_FLOAT32 if ops.itemsize == 4 else cnp.NPY_FLOAT64


cdef inline size ceil_div(size n, size by) noexcept nogil:
    return (n + by - 1) // by


cdef inline size round_up(size n, size power_of_two) noexcept nogil:
    return (n + power_of_two - 1) & -power_of_two


cdef inline char* at(const fnn_ops* ops, const void* base, size index) noexcept nogil:
    return <char*> base + index * ops.itemsize


cdef inline double get(const fnn_ops* ops, const void* base, size index) noexcept nogil:
    return (<const float*> base)[index] if ops.itemsize == 4 else (<const double*> base)[index]


cdef inline void put(const fnn_ops* ops, void* base, size index, double value) noexcept nogil:
    if ops.itemsize == 4:
        (<float*> base)[index] = <float> value
    else:
        (<double*> base)[index] = value


cdef inline void wide_product(
    const fnn_ops* ops, size m, size width, size k, const char* a, size lda, const char* b, size ldb,
    char* c, size ldc, bint accumulate,
) noexcept nogil:
    """`ops.product` for row-major matrices and any width."""
    cdef size column = 0
    while column < width:
        ops.product(
            m, min(ops.panel, width - column), k, a, lda, 1, at(ops, b, column), ldb,
            at(ops, c, column), ldc, accumulate,
        )
        column += ops.panel
