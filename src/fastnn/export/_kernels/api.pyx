"""The function table of include/fastnn.h."""

from cpython.pycapsule cimport PyCapsule_New
from cpython.ref cimport Py_DECREF, Py_INCREF
from libc.stdint cimport int8_t, uint64_t

from ..._core._kernels.simd cimport size
from .handles cimport FASTNN_BAD_INPUT, Handle, fastnn_shape


cdef extern from *:
    enum:
        FASTNN_API_VERSION

    ctypedef struct Model "fastnn_model"

    ctypedef struct fastnn_api:
        int version
        Model* (*open)(object) except NULL
        int (*store)(Model*) except -1
        void (*close)(Model*) noexcept
        fastnn_shape (*describe)(Model*) noexcept nogil
        int (*mlp_predict)(Model*, size, const void*, void*) noexcept nogil
        int (*mlp_step)(Model*, size, const void*, const void*, double*) noexcept nogil
        int (*best_match)(Model*, size, const void*, size*, double*) noexcept nogil
        int (*map_update)(Model*, size, const void*, double, double) noexcept nogil
        int (*sweep)(Model*, int8_t*, size, const double*, int, uint64_t, size*) noexcept nogil
        int (*vigilance_search)(Model*, size, const void*, int, size*, double*) noexcept nogil


cdef Model* open_model(object model) except NULL:
    from ..embedding import handle_for

    cdef Handle handle = handle_for(model)
    Py_INCREF(handle)
    return <Model*> <void*> handle


cdef int store(Model* model) except -1:
    if model == NULL:
        raise ValueError("There is no model to store: the pointer is null.")
    if (<Handle> model).store is not None:
        (<Handle> model).store()
    return 0


cdef void close(Model* model) noexcept:
    if model != NULL:
        (<Handle> model).store = None  # it may refer back to the handle
        Py_DECREF(<Handle> model)


cdef fastnn_shape describe(Model* model) noexcept nogil:
    if model == NULL:
        return fastnn_shape(0, 0, 0)
    return (<Handle> model).shape


cdef int mlp_predict(Model* model, size n, const void* x, void* out) noexcept nogil:
    if model == NULL or n < 0 or x == NULL or out == NULL:
        return FASTNN_BAD_INPUT
    return (<Handle> model).mlp_predict(n, <const char*> x, <char*> out)


cdef int mlp_step(Model* model, size n, const void* x, const void* targets, double* loss) noexcept nogil:
    cdef double unwanted = 0
    if model == NULL or n < 0 or x == NULL or targets == NULL:
        return FASTNN_BAD_INPUT
    return (<Handle> model).mlp_step(
        n, <const char*> x, <const char*> targets, loss if loss else &unwanted
    )


cdef int best_match(
    Model* model, size n, const void* x, size* winners, double* distances
) noexcept nogil:
    if model == NULL or n < 0 or x == NULL or winners == NULL:
        return FASTNN_BAD_INPUT
    return (<Handle> model).best_match(n, <const char*> x, winners, distances)


cdef int map_update(Model* model, size n, const void* x, double rate, double radius) noexcept nogil:
    if model == NULL or n < 0 or x == NULL:
        return FASTNN_BAD_INPUT
    return (<Handle> model).map_update(n, <const char*> x, rate, radius)


cdef int sweep(
    Model* model, int8_t* state, size n, const double* temperatures, int rule, uint64_t seed, size* flips
) noexcept nogil:
    cdef size unwanted = 0
    if model == NULL or n < 0 or state == NULL or temperatures == NULL:
        return FASTNN_BAD_INPUT
    return (<Handle> model).sweeps(state, n, temperatures, rule, seed, flips if flips else &unwanted)


cdef int vigilance_search(
    Model* model, size n, const void* x, int learn, size* categories, double* matches
) noexcept nogil:
    if model == NULL or n < 0 or x == NULL or categories == NULL:
        return FASTNN_BAD_INPUT
    return (<Handle> model).resonate(n, <const char*> x, learn, categories, matches)


cdef fastnn_api table = fastnn_api(
    FASTNN_API_VERSION, open_model, store, close, describe, mlp_predict, mlp_step, best_match,
    map_update, sweep, vigilance_search,
)
capsule = PyCapsule_New(&table, "fastnn._C_API", NULL)
