# fastnn's kernels, for Cython: `from fastnn cimport capi`, then `capi.import_fastnn()` once.
# include/fastnn.h describes each function; compile with fastnn.get_include() on the include path.

from libc.stdint cimport int8_t, uint64_t


cdef extern from "fastnn.h":
    enum:
        API_VERSION "FASTNN_API_VERSION"
        OK "FASTNN_OK"
        WRONG_KIND "FASTNN_WRONG_KIND"
        BAD_INPUT "FASTNN_BAD_INPUT"
        DIVERGED "FASTNN_DIVERGED"
        NO_MEMORY "FASTNN_NO_MEMORY"
        METROPOLIS "FASTNN_METROPOLIS"
        GIBBS "FASTNN_GIBBS"
        LOGISTIC "FASTNN_LOGISTIC"

    ctypedef struct Model "fastnn_model"

    ctypedef struct Shape "fastnn_shape":
        ptrdiff_t itemsize, n_inputs, n_outputs

    int import_fastnn() except -1

    Model* open "fastnn->open"(object model) except NULL
    int store "fastnn->store"(Model* model) except -1
    void close "fastnn->close"(Model* model)

    Shape describe "fastnn->describe"(Model* model) nogil
    int mlp_predict "fastnn->mlp_predict"(Model* model, ptrdiff_t n_rows, const void* x, void* out) nogil
    int mlp_step "fastnn->mlp_step"(
        Model* model, ptrdiff_t n_rows, const void* x, const void* targets, double* loss
    ) nogil
    int best_match "fastnn->best_match"(
        Model* model, ptrdiff_t n_rows, const void* x, ptrdiff_t* winners, double* distances
    ) nogil
    int map_update "fastnn->map_update"(
        Model* model, ptrdiff_t n_rows, const void* x, double rate, double radius
    ) nogil
    int sweep "fastnn->sweep"(
        Model* model, int8_t* state, ptrdiff_t n_sweeps, const double* temperatures, int rule,
        uint64_t seed, ptrdiff_t* flips
    ) nogil
    int vigilance_search "fastnn->vigilance_search"(
        Model* model, ptrdiff_t n_rows, const void* x, bint learn, ptrdiff_t* categories, double* matches
    ) nogil
