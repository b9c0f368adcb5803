"""The choice of instruction set. This is the only module that links the tables of primitives."""

cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetName, PyCapsule_GetPointer
from libc.string cimport memcpy, memset

import os
from importlib import import_module

import numpy as np

cnp.import_array()


cdef extern from "ops.h":
    ctypedef struct fnn_isa:
        const char* name
        bint supported()
        const fnn_ops* f32
        const fnn_ops* f64

    const fnn_isa fnn_isas[]


cdef const fnn_isa* chosen

cdef dict ACTIVATIONS = {
    "identity": FNN_IDENTITY,
    "relu": FNN_RELU,
    "logistic": FNN_LOGISTIC,
    "tanh": FNN_TANH,
    "softsign": FNN_SOFTSIGN,
    "saturating": FNN_SATURATING,
    "gaussian": FNN_GAUSSIAN,
    "wavelet": FNN_WAVELET,
    "exp": FNN_EXP,
    "softmax": FNN_SOFTMAX,
    "step": FNN_STEP,
    "sign": FNN_SIGN,
}


cdef dict supported():
    cdef int i = 0
    found = {}
    while fnn_isas[i].name != NULL:
        if fnn_isas[i].supported():
            found[fnn_isas[i].name.decode()] = i
        i += 1
    return found


def available_isas():
    """The instruction sets that this build has and this CPU runs, slowest first."""
    return list(supported())


def current_isa():
    return chosen.name.decode()


def select_isa(str name):
    """Choose the table for kernels that are set up from now on."""
    global chosen
    found = supported()
    if name not in found:
        raise RuntimeError(
            f"FASTNN_ISA={name!r} is not available on this CPU; choose from {', '.join(found)}."
        )
    chosen = &fnn_isas[<int> found[name]]


select_isa(os.environ.get("FASTNN_ISA") or available_isas().pop())


cdef const fnn_ops* ops_for(cnp.dtype dtype) except NULL:
    if dtype.type_num == cnp.NPY_FLOAT32:
        return chosen.f32
    if dtype.type_num == cnp.NPY_FLOAT64:
        return chosen.f64
    raise TypeError(f"Kernels take float32 or float64, not {dtype}.")


cdef void* isa_function(str module, str name) except NULL:
    """The `cdef api` function of that name in MODULE_isa.pyx, for the instruction set in use."""
    capsule = import_module(f"{module}_{current_isa()}").__pyx_capi__[name]
    return PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule))


cdef fnn_activation activation_named(str name) except *:
    return ACTIVATIONS[name]


cdef char* buffer_of(cnp.ndarray array, int typenum, size count) except NULL:
    """The data of an array, after the checks that keep a kernel inside it."""
    if array is None:
        raise TypeError("A kernel was given None for an array.")
    if (
        not cnp.PyArray_EquivTypenums(cnp.PyArray_TYPE(array), typenum)
        or not cnp.PyArray_ISCARRAY_RO(array)
        or cnp.PyArray_SIZE(array) != count
    ):
        raise ValueError(
            f"Expected {count} contiguous {cnp.PyArray_DescrFromType(typenum)} values, "
            f"not a {array.dtype} array of shape {(<object> array).shape}."
        )
    return <char*> cnp.PyArray_DATA(array)


cpdef cnp.ndarray aligned(size count, dtype, bint zeroed=True):
    """A vector that starts on a cache line, so that no load straddles two."""
    cdef cnp.dtype descr = dtype if isinstance(dtype, cnp.dtype) else np.dtype(dtype)
    cdef cnp.npy_intp wanted = count, padded = count + CACHE_LINE
    cdef cnp.ndarray allocation = cnp.PyArray_EMPTY(1, &padded, descr.type_num, False)
    if zeroed:
        memset(cnp.PyArray_DATA(allocation), 0, cnp.PyArray_NBYTES(allocation))
    cdef cnp.ndarray vector = cnp.PyArray_SimpleNewFromData(
        1, &wanted, descr.type_num, <void*> round_up(<size> cnp.PyArray_DATA(allocation), CACHE_LINE)
    )
    cnp.set_array_base(vector, allocation)
    return vector


def activate(cnp.ndarray potentials not None, str activation, double steepness=1):
    """Apply an element-wise activation function to a float array."""
    cdef const fnn_ops* ops = ops_for(potentials.descr)
    cdef size n = cnp.PyArray_SIZE(potentials), whole = n & -ops.lanes
    cdef fnn_units units = fnn_units(whole, 0, activation_named(activation), steepness, 0, 0)
    cdef cnp.ndarray values = cnp.PyArray_NewCopy(potentials, cnp.NPY_CORDER)
    cdef char* data = cnp.PyArray_BYTES(values)
    cdef double[8] tail  # the widest vector
    ops.activate(&units, 1, data, data)
    units.n = n - whole
    memset(tail, 0, sizeof(tail))
    memcpy(tail, at(ops, data, whole), units.n * ops.itemsize)
    ops.activate(&units, 1, tail, tail)
    memcpy(at(ops, data, whole), tail, units.n * ops.itemsize)
    return values
