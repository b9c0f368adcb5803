from ..._core._kernels.simd cimport FNN_GIBBS, FNN_LOGISTIC_RULE, FNN_METROPOLIS, fnn_acceptance


cdef inline fnn_acceptance rule_named(str name) except *:
    return {"metropolis": FNN_METROPOLIS, "gibbs": FNN_GIBBS, "logistic": FNN_LOGISTIC_RULE}[name]
