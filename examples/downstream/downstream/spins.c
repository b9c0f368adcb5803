/* Sweeps of an Ising problem, a QUBO or a Boltzmann machine, through fastnn.h. */
#define PY_SSIZE_T_CLEAN
#include <fastnn.h>

#include <string.h>

/* Borrows a contiguous array's values, which must have this format. */
static int borrow(PyObject *array, const char *format, int flags, Py_buffer *view) {
    if (PyObject_GetBuffer(array, view, flags | PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) < 0) return -1;
    if (strcmp(view->format, format) == 0) return 0;
    PyErr_Format(PyExc_TypeError, "Expected an array of '%s', not of '%s'.", format, view->format);
    PyBuffer_Release(view);
    return -1;
}

static PyObject *run(PyObject *problem, Py_buffer *state, Py_buffer *temperatures, int rule,
                     uint64_t seed) {
    fastnn_model *model = fastnn->open(problem);
    if (model == NULL) return NULL;

    ptrdiff_t flips = 0, n_sweeps = temperatures->len / temperatures->itemsize;
    int status = FASTNN_BAD_INPUT;
    Py_BEGIN_ALLOW_THREADS
    if (fastnn->describe(model).n_inputs == state->len)
        status = fastnn->sweep(model, state->buf, n_sweeps, temperatures->buf, rule, seed, &flips);
    Py_END_ALLOW_THREADS

    fastnn->close(model);
    return Py_BuildValue("in", status, (Py_ssize_t)flips);
}

static PyObject *sweep(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *problem, *state_array, *temperature_array, *result = NULL;
    Py_buffer state, temperatures;
    int rule;
    unsigned long long seed;
    if (!PyArg_ParseTuple(args, "OOOiK", &problem, &state_array, &temperature_array, &rule, &seed))
        return NULL;
    if (borrow(state_array, "b", PyBUF_WRITABLE, &state) < 0) return NULL;
    if (borrow(temperature_array, "d", 0, &temperatures) == 0) {
        result = run(problem, &state, &temperatures, rule, seed);
        PyBuffer_Release(&temperatures);
    }
    PyBuffer_Release(&state);
    return result;
}

static PyMethodDef methods[] = {
    {"sweep", sweep, METH_VARARGS,
     "sweep(problem, state, temperatures, rule, seed) -> (status, flips)\n\n"
     "Sweep an int8 state in place, once at each float64 temperature."},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "spins", .m_methods = methods};

PyMODINIT_FUNC PyInit_spins(void) {
    return import_fastnn() < 0 ? NULL : PyModule_Create(&module);
}
