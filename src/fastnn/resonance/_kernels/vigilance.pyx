"""The vigilance search that ART1, Fuzzy ART and ARTMAP share.

Freezing categories one by one until one resonates equals taking the best of those that would.
So a search lists the categories whose overlap |t ^ x| may pass the vigilance test, and takes the one
with the largest choice value. `templates` supplies the overlaps and the learning rule. Learning is
sequential; look-up gives each thread runs of rows, and scratch memory of its own.

    sizes, classes        (capacity,)   per category; the first `count` are in use
    candidates, overlaps  (capacity,)   per search; the first `n_candidates` are in use
    labels, matches       (n_rows,)     out
"""

cimport numpy as cnp
from libc.math cimport INFINITY

import numpy as np

from ..._core._kernels.simd cimport CACHE_LINE, aligned, buffer_of, ceil_div, round_up
from ..._core._kernels.team cimport SLICE_WORK, Team

cnp.import_array()

cdef enum:
    TASK_ROWS = 64  # enough to outweigh handing out a task, and few enough to share out evenly
    # Rough costs in multiply-adds, which size the slices of work and never change a result.
    CANDIDATE_WORK = 100  # ranking a candidate while learning
    CATEGORY_WORK = 50  # the same in a look-up, per category, as the candidates are not yet known
    UNTAUGHT = -2

# An overlap within this share of the threshold is settled by the textbook's own division.
cdef double ROUNDING = 1e-6

LEFT_OUT = UNTAUGHT  # in place of a row's class: it gets no category, and teaches nothing


cdef object extended(array, size count, dtype):
    longer = aligned(count, dtype)
    if array is not None:
        longer[:len(array)] = array
    return longer


cdef struct CategoryLookup:
    void* categories
    const void* rows
    size n_rows
    char* scratch
    size* labels
    double* matches


cdef void lookup_task(void* context, size task, int member) noexcept nogil:
    cdef const CategoryLookup* lookup = <CategoryLookup*> context
    cdef size row
    cdef CategorySearch search = (<Categories> lookup.categories).search_in(
        lookup.scratch + member * (<Categories> lookup.categories).search_bytes()
    )
    for row in range(task * TASK_ROWS, min((task + 1) * TASK_ROWS, lookup.n_rows)):
        (<Categories> lookup.categories).load(lookup.rows, row, &search)
        lookup.labels[row] = (<Categories> lookup.categories).choose(&search, False, -1)
        lookup.matches[row] = search.match


cdef class Categories:
    """Categories(templates, vigilance, limit, classes, ...), on copies of the templates.

    A category's choice value is |t ^ x| / (choice + |t|), and an unused one's |x| / unused_size.
    """

    def __cinit__(self, templates, double vigilance, size limit, classes, *_):
        self.vigilance, self.limit, self.count = vigilance, limit, len(templates)
        if classes is not None:
            buffer_of(classes, cnp.NPY_INT32, self.count)
            self.class_array = classes

    cdef const void* view(self, rows) except NULL:
        """Check the rows, and return what `load` reads them through."""
        raise NotImplementedError

    cdef void load(self, const void* rows, size position, CategorySearch* search) noexcept nogil:
        search.length = 0

    cdef void find_candidates(self, CategorySearch* search, double least) noexcept nogil:
        """List at least those categories whose overlap is `least` or more."""

    cdef void resonate(self, size category, const CategorySearch* search) noexcept nogil:
        pass

    cdef void commit(self, const CategorySearch* search) noexcept nogil:
        """Make the row the template of category `count`."""

    cdef double row_work(self) noexcept nogil:
        return 1

    cdef int reserve(self, size capacity) except -1:
        self.size_array = extended(self.size_array, capacity, np.float64)
        self.class_array = extended(self.class_array, capacity, np.int32)
        self.sizes = <double*> buffer_of(self.size_array, cnp.NPY_FLOAT64, capacity)
        self.classes = <int32_t*> buffer_of(self.class_array, cnp.NPY_INT32, capacity)
        self.capacity = capacity
        return 0

    cdef size search_bytes(self) noexcept nogil:
        return round_up(self.row_bytes, CACHE_LINE) + (sizeof(double) + sizeof(int32_t)) * self.capacity

    cdef CategorySearch search_in(self, char* scratch) noexcept nogil:
        cdef char* lists = scratch + round_up(self.row_bytes, CACHE_LINE)
        cdef int32_t* candidates = <int32_t*> (lists + sizeof(double) * self.capacity)
        return CategorySearch(scratch, 0, 0, candidates, <double*> lists, 0)

    cdef size choose(self, CategorySearch* search, bint learning, int32_t wanted) noexcept nogil:
        """The category that resonates: `count` for an unused one, which competes only in learning,
        or -1 for none. If a class is `wanted`, a winner of another raises the vigilance past itself.

        Choices are compared as cross products, which are exact for bits.
        """
        cdef size i, kept, best
        cdef double overlap, denominator, top, bottom, passed = -INFINITY, length = search.length
        cdef double least = self.vigilance * length, sure = least * (1 + ROUNDING)
        cdef bint unused = learning and self.count < self.limit
        search.match = 0
        if not length > 0:
            return -1
        self.find_candidates(search, least * (1 - ROUNDING))
        while passed < length:
            best, kept, top, bottom = -1, 0, -INFINITY, 1
            for i in range(search.n_candidates):
                overlap = search.overlaps[i]
                if overlap <= passed or (overlap < sure and overlap / length < self.vigilance):
                    continue
                search.candidates[kept], search.overlaps[kept] = search.candidates[i], overlap
                denominator = self.choice + self.sizes[search.candidates[kept]]
                if overlap * bottom > top * denominator:
                    best, top, bottom = search.candidates[kept], overlap, denominator
                kept += 1
            search.n_candidates = kept
            if unused and length * bottom > top * self.unused_size:
                search.match = 1
                return self.count
            if best < 0 or wanted < 0 or self.classes[best] == wanted:
                search.match = 0 if best < 0 else top / length
                return best
            passed = top
        return -1

    cdef size learn_row(self, CategorySearch* search, int32_t wanted) noexcept nogil:
        """`capacity` must exceed `count`, so that a new category fits."""
        cdef size category = self.choose(search, True, wanted)
        if category == self.count:
            self.commit(search)
            self.sizes[category], self.classes[category] = search.length, wanted
            self.count, self.changed = self.count + 1, True
        elif category >= 0:
            self.resonate(category, search)
        return category

    def learn(self, rows, size start, size[::1] labels not None, double[::1] matches not None,
              classes=None):
        """Learn a slice of the rows from `start`, and return where it ended. `changed` says whether
        any template has, since row 0."""
        cdef const int32_t* wanted = NULL
        cdef const void* table = self.view(rows)
        cdef size n_rows = len(rows)
        cdef double work = 0
        if classes is not None:
            wanted = <int32_t*> buffer_of(classes, cnp.NPY_INT32, n_rows)
        if start < 0 or min(len(labels), len(matches)) < n_rows:
            raise ValueError("The outputs do not go with the rows.")
        if self.count == self.capacity:
            self.reserve(2 * self.capacity)
        self.changed = self.changed and start > 0
        scratch = aligned(self.search_bytes(), np.uint8)
        cdef CategorySearch search = self.search_in(cnp.PyArray_BYTES(scratch))
        with nogil:
            while start < n_rows and work < SLICE_WORK and self.count < self.capacity:
                if wanted != NULL and wanted[start] == UNTAUGHT:
                    labels[start], matches[start], start = -1, 0, start + 1
                    continue
                self.load(table, start, &search)
                labels[start] = self.learn_row(&search, -1 if wanted == NULL else wanted[start])
                matches[start] = search.match
                work += self.row_work() + CANDIDATE_WORK * search.n_candidates
                start += 1
        return start

    def look_up(self, rows, Team team not None):
        """Each row's category and match, with no learning."""
        cdef size n_rows = len(rows)
        labels, matches = np.empty(n_rows, np.intp), np.empty(n_rows)
        scratch = aligned(team.members * self.search_bytes(), np.uint8)
        cdef CategoryLookup lookup = CategoryLookup(
            <void*> self, self.view(rows), n_rows, cnp.PyArray_BYTES(scratch),
            <size*> cnp.PyArray_DATA(labels), <double*> cnp.PyArray_DATA(matches),
        )
        team.run_sliced(
            lookup_task, &lookup, ceil_div(n_rows, TASK_ROWS),
            TASK_ROWS * (self.row_work() + CATEGORY_WORK * self.count),
        )
        return labels, matches

    @property
    def work(self):
        """Multiply-adds, or their like in time, to search for one row."""
        return self.row_work()

    def category_classes(self):
        return self.class_array[:self.count].copy()
