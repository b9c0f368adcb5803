"""Parallel loops over numbered tasks. Tasks are cut by shape alone, never by thread count."""

from cpython.exc cimport PyErr_CheckSignals

from .simd cimport fnn_fp_mode, fnn_set_fp_mode


cdef extern from "team.h" nogil:
    fnn_team* fnn_team_new(int members)
    void fnn_team_free(fnn_team* team)
    void fnn_team_run(fnn_team* team, fnn_task task, void* job, size count)
    void fnn_team_serve(fnn_team* team, int member)
    void fnn_team_dismiss(fnn_team* team)


WORK_PER_SLICE = SLICE_WORK


cdef struct Slice:
    fnn_task task
    void* job
    size first


cdef void slice_task(void* job, size task, int member) noexcept nogil:
    cdef Slice* part = <Slice*> job
    part.task(part.job, part.first + task, member)


cdef void python_task(void* job, size task, int member) noexcept with gil:
    function, items, errors = <tuple> job
    if not errors:
        try:
            function(items[task])
        except BaseException as error:  # Ctrl-C too
            errors.append(error)


cdef class Team:
    """The calling thread, helped by whichever threads are inside `serve`."""

    def __cinit__(self, int members):
        self.members = max(members, 1)
        if members > 1:
            self.shared = fnn_team_new(members)
            if self.shared == NULL:
                raise MemoryError

    def __dealloc__(self):
        fnn_team_free(self.shared)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        if self.shared != NULL:
            fnn_team_dismiss(self.shared)

    def serve(self, int member):
        """Work as one of members 1 and up until the leader leaves its `with` block."""
        if not 0 < member < self.members:
            raise ValueError(f"A team of {self.members} has no helper {member}.")
        with nogil:
            fnn_team_serve(self.shared, member)

    def for_each(self, function, list items not None):
        """Call a Python function, which should mostly run without the GIL, on each item.

        After an error no further call begins, and it is raised once the others have ended.
        """
        cdef size count = len(items)
        cdef tuple job = (function, items, [])
        with nogil:
            self.run(python_task, <void*> job, count)
        if job[2]:
            raise job[2][0]

    cdef void run(self, fnn_task task, void* job, size count) noexcept nogil:
        cdef size i
        if self.shared != NULL and count > 1:
            fnn_team_run(self.shared, task, job, count)
        else:
            for i in range(count):
                task(job, i, 0)

    cdef int run_sliced(self, fnn_task task, void* job, size count, double task_work) except -1:
        """Run any amount of work without the GIL, looking for Ctrl-C between slices."""
        cdef size step = self.members * <size> (1 + SLICE_WORK / max(task_work, 1000.0))
        cdef Slice part = Slice(task, job, 0)
        while part.first < count:
            with nogil:
                self.run(slice_task, &part, min(step, count - part.first))
            part.first += step
            PyErr_CheckSignals()
        return 0


cdef int check_signals(uint64_t python_fp_mode) except -1 nogil:
    """Look for Ctrl-C from inside a kernel that has changed the floating-point mode."""
    cdef uint64_t kernel_mode = fnn_fp_mode()
    fnn_set_fp_mode(python_fp_mode)
    with gil:
        PyErr_CheckSignals()
    fnn_set_fp_mode(kernel_mode)
    return 0
