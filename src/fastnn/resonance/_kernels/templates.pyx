"""The two kinds of template that the vigilance search runs on: bits, and fuzzy boxes.

Bits are kept twice. Packed by category, they give an overlap by counting the bits of an AND. Packed
by feature, they let a row with few bits rule out a block of categories at once.

    templates  (capacity, n_words)                                    uint64
    columns    (capacity / BLOCK, n_features + 1, FNN_BLOCK_WORDS)    uint64

Boxes lie in panels, a category to a lane, so that one pass over a row gives a panel's overlaps.

    panels     (capacity / panel, 2 * n_features, panel)              the model's dtype
"""

cimport numpy as cnp
from libc.math cimport ceil
from libc.string cimport memcpy, memset

import numpy as np

from ..._core.memory import require_memory

from ..._core._kernels.rows cimport Rows, Table, dense_row, row_in
from ..._core._kernels.simd cimport (
    FNN_BLOCK_WORDS,
    at,
    buffer_of,
    ceil_div,
    ops_for,
    real,
    round_up,
)
from .vigilance cimport CategorySearch, extended

cnp.import_array()

cdef enum:
    BLOCK = 64 * FNN_BLOCK_WORDS  # categories whose overlaps are counted together
    FEATURE_GROUP = 8  # the counting primitive takes features this many at a time
    WORDS_PER_FEATURE = 4  # listing a feature takes as long as comparing this many words
    ROW_WORK = 2000  # a search's fixed cost, in multiply-adds; it only sizes the slices of work

# Slow learning only approaches its limit, so a gap as small as this counts as none.
cdef double SETTLED = 1e-4


cdef class Bits:
    """Bits(n_features, words=None, sparse=None): packed rows, or canonical CSR whose entries are 1."""

    cdef BitTable table
    cdef size n_rows, n_features
    cdef object owned

    def __cinit__(self, size n_features, words=None, sparse=None):
        self.n_features, self.owned = n_features, words
        if words is not None:
            self.n_rows = len(words)
            self.table.words = <uint64_t*> buffer_of(
                words, cnp.NPY_UINT64, self.n_rows * ceil_div(n_features, 64)
            )
            check_padding(words, n_features)
            return
        self.n_rows, self.n_features = sparse.shape
        indptr = np.ascontiguousarray(sparse.indptr, np.int64)
        indices = np.ascontiguousarray(sparse.indices, np.int32)
        self.owned = indptr, indices
        self.table.indptr = <int64_t*> buffer_of(indptr, cnp.NPY_INT64, self.n_rows + 1)
        self.table.indices = <int32_t*> buffer_of(indices, cnp.NPY_INT32, sparse.nnz)

    def __len__(self):
        return self.n_rows


cdef int check_padding(words, size n_features) except -1:
    cdef size row, n_words = ceil_div(n_features, 64)
    cdef const uint64_t* bits = <uint64_t*> buffer_of(words, cnp.NPY_UINT64, len(words) * n_words)
    for row in range(len(words) if n_features % 64 else 0):
        if bits[(row + 1) * n_words - 1] >> n_features % 64:
            raise ValueError("Packed rows have bits beyond their last feature.")
    return 0


cdef class BinaryCategories(Categories):
    """BinaryCategories(templates, vigilance, limit, classes, n_features), with packed templates.

    A search's row holds the packed bits, and then the list of the features that are on.
    """

    def __cinit__(self, templates, vigilance, limit, classes, size n_features):
        cdef size category, word
        cdef int32_t number
        self.ops, self.n_features = ops_for(np.dtype(np.float64)), n_features
        self.n_words, self.choice, self.unused_size = ceil_div(n_features, 64), 0.5, 1 + n_features
        self.row_bytes = 8 * self.n_words + 4 * (n_features + FEATURE_GROUP)
        check_padding(templates, n_features)
        self.template_array = templates.ravel()
        self.reserve(round_up(self.count + 1, BLOCK))
        for category in range(self.count):
            number = <int32_t> category
            self.ops.common_bits(
                1, &number, self.n_words, self.templates, self.templates + category * self.n_words,
                self.sizes + category,
            )
            for word in range(self.n_words):
                self.set_column_bits(category, word, self.templates[category * self.n_words + word])

    cdef int reserve(self, size capacity) except -1:
        """Each block ends with a feature that no template has, to pad lists of features with."""
        require_capacity(capacity, self.n_features / 4)
        self.template_array = extended(self.template_array, capacity * self.n_words, np.uint64)
        self.templates = <uint64_t*> cnp.PyArray_DATA(self.template_array)
        self.column_array = extended(
            self.column_array, capacity // 64 * (self.n_features + 1), np.uint64
        )
        self.columns = <uint64_t*> cnp.PyArray_DATA(self.column_array)
        return Categories.reserve(self, capacity)

    cdef void set_column_bits(self, size category, size word, uint64_t bits) noexcept nogil:
        """Toggle the category's bit in the columns of these 64 features."""
        cdef int32_t[64] features
        cdef uint64_t* column = self.columns
        cdef size i
        column += category // BLOCK * (self.n_features + 1) * FNN_BLOCK_WORDS
        column += 64 * word * FNN_BLOCK_WORDS + category % BLOCK // 64
        for i in range(self.ops.set_bits(1, &bits, 0, features)):
            column[features[i] * FNN_BLOCK_WORDS] ^= <uint64_t> 1 << category % 64

    cdef const void* view(self, rows) except NULL:
        if (<Bits?> rows).n_features != self.n_features:
            raise ValueError("The rows and the templates differ in length.")
        return &(<Bits> rows).table

    cdef inline bint counts_columns(self, size length) noexcept nogil:
        """Whether listing a row's features costs less than comparing it with every template."""
        return self.count * self.n_words >= WORDS_PER_FEATURE * length

    cdef void load(self, const void* rows, size position, CategorySearch* search) noexcept nogil:
        cdef const BitTable* table = <BitTable*> rows
        cdef uint64_t* x = <uint64_t*> search.row
        cdef int32_t* features = <int32_t*> (x + self.n_words)
        cdef size i, length
        cdef int32_t first = 0
        if table.words != NULL:
            memcpy(x, table.words + position * self.n_words, 8 * self.n_words)
            self.ops.common_bits(1, &first, self.n_words, x, x, &search.length)
            length = <size> search.length
            if self.counts_columns(length):
                self.ops.set_bits(self.n_words, x, 0, features)
        else:
            search.length = length = table.indptr[position + 1] - table.indptr[position]
            memcpy(features, table.indices + table.indptr[position], 4 * length)
            memset(x, 0, 8 * self.n_words)
            for i in range(length):
                x[features[i] // 64] |= <uint64_t> 1 << features[i] % 64
        for i in range(FEATURE_GROUP):
            features[length + i] = <int32_t> self.n_features

    cdef void find_candidates(self, CategorySearch* search, double least) noexcept nogil:
        """Counting along the columns tests a whole block at once, and reads only the row's features."""
        cdef const uint64_t* x = <uint64_t*> search.row
        cdef uint64_t[FNN_BLOCK_WORDS] passed
        cdef size block, first, words, found = 0
        cdef size length = round_up(<size> search.length, FEATURE_GROUP)
        if least <= 0 or not self.counts_columns(<size> search.length):
            found = self.count
            for first in range(found):
                search.candidates[first] = <int32_t> first
        else:
            for block in range(ceil_div(self.count, BLOCK)):
                first = block * BLOCK
                words = min(FNN_BLOCK_WORDS, ceil_div(self.count - first, 64))
                self.ops.reach_count(
                    length, <const int32_t*> (x + self.n_words), <size> ceil(least), words,
                    self.columns + first // 64 * (self.n_features + 1), passed,
                )
                found += self.ops.set_bits(words, passed, <int32_t> first, search.candidates + found)
        search.n_candidates = found
        self.ops.common_bits(found, search.candidates, self.n_words, self.templates, x, search.overlaps)

    cdef void resonate(self, size category, const CategorySearch* search) noexcept nogil:
        cdef uint64_t* template = self.templates + category * self.n_words
        cdef uint64_t lost
        cdef size word
        cdef int32_t first = 0
        for word in range(self.n_words):
            lost = template[word] & ~(<uint64_t*> search.row)[word]
            if lost:
                self.set_column_bits(category, word, lost)
                template[word] ^= lost
                self.changed = True
        self.ops.common_bits(1, &first, self.n_words, template, template, self.sizes + category)

    cdef void commit(self, const CategorySearch* search) noexcept nogil:
        cdef size word
        memcpy(self.templates + self.count * self.n_words, search.row, 8 * self.n_words)
        for word in range(self.n_words):
            self.set_column_bits(self.count, word, (<uint64_t*> search.row)[word])

    cdef double row_work(self) noexcept nogil:
        return (self.count / 64.0 + 20) * self.n_features + ROW_WORK

    def learnt_templates(self):
        return self.template_array[:self.count * self.n_words].reshape(-1, self.n_words).copy()


def require_capacity(size capacity, double bytes_each):
    require_memory(
        2 * capacity * (bytes_each + 40), f"Room for {capacity:,} categories",
        "Lower the vigilance, or set max_categories.",
    )


cdef double ordered_sum(size n, const real* x) noexcept nogil:
    """The sum, added as the overlaps are so that they can equal it."""
    cdef size k
    cdef real total = 0
    for k in range(n):
        total += x[k]
    return total


cdef double complement(size n, const real* counts, real* x) noexcept nogil:
    """Append 1 - x, and return the sum."""
    cdef size k
    for k in range(n):
        x[n + k] = counts[k] - x[k]
    return ordered_sum(2 * n, x)


cdef double shrink(
    size n, real* column, size stride, const real* x, real rate, real* most
) noexcept nogil:
    """w = rate * min(x, w) + (1 - rate) * w. Returns the new size; `most` gets the largest change."""
    cdef size k
    cdef real old, total = 0
    for k in range(n):
        old = column[k * stride]
        if x[k] < old:
            column[k * stride] = x[k] if rate == 1 else old + rate * (x[k] - old)
            most[0] = max(most[0], old - x[k])
        total += column[k * stride]
    return total


cdef class FuzzyCategories(Categories):
    """FuzzyCategories(templates, vigilance, limit, classes, shift, scale, choice, rate, fence,
    projection)

    A row is clipped to the fence and multiplied by the projection, unless those are None. The result
    x is coded as a = (x - shift) * scale followed by 1 - a. Templates lie across the lanes.
    A feature of scale 0 is coded as two zeros, so that it has no say, unless all are like that.
    """

    cdef size n_inputs, n_features  # before the projection, and after it
    cdef const double* fence
    cdef const double* projection
    cdef double rate
    cdef char* panels
    cdef const char* shift
    cdef const char* scale
    cdef const char* counts  # per feature, 1 or 0
    cdef object panel_array, scaling, coding

    def __cinit__(
        self, templates, vigilance, limit, classes, shift, scale, double choice, double rate, fence,
        projection,
    ):
        cdef size category, n = len(shift)
        cdef const char* rows
        counts = (scale != 0).astype(templates.dtype)
        cdef size n_counted = np.count_nonzero(counts)
        if not n_counted:
            counts[:], n_counted = 1, n
        self.ops, self.n_features, self.scaling = ops_for(templates.dtype), n, (shift, scale, counts)
        self.counts = buffer_of(counts, templates.dtype.num, n)
        self.shift = buffer_of(shift, templates.dtype.num, n)
        self.scale = buffer_of(scale, templates.dtype.num, n)
        self.choice, self.unused_size, self.rate = choice, choice + 2 * n_counted, rate
        self.n_inputs, self.coding = n if projection is None else len(projection), (fence, projection)
        if fence is not None:
            self.fence = <double*> buffer_of(fence, cnp.NPY_FLOAT64, 2 * self.n_inputs)
        if projection is not None:
            self.projection = <double*> buffer_of(projection, cnp.NPY_FLOAT64, self.n_inputs * n)
        self.row_bytes = 2 * n * self.ops.itemsize + 8 * n  # the code, and then the raw row
        self.reserve(round_up(self.count + 1, 64))
        templates = np.ascontiguousarray(templates)
        rows = buffer_of(templates, templates.dtype.num, self.count * 2 * n)
        for category in range(self.count):
            self.ops.copy_rows(2 * n, 1, rows, 1, self.column_of(category), self.ops.panel)
            self.sizes[category] = (
                ordered_sum[float](2 * n, <float*> rows) if self.ops.itemsize == 4
                else ordered_sum[double](2 * n, <double*> rows)
            )
            rows = at(self.ops, rows, 2 * n)

    def _by_category(self):
        return self.panel_array.reshape(-1, 2 * self.n_features, self.ops.panel).transpose(0, 2, 1)

    cdef int reserve(self, size capacity) except -1:
        require_capacity(capacity, 2 * self.n_features * self.ops.itemsize)
        self.panel_array = extended(
            self.panel_array, capacity * 2 * self.n_features, self.scaling[0].dtype
        )
        self.panels = cnp.PyArray_BYTES(self.panel_array)
        return Categories.reserve(self, capacity)

    cdef const void* view(self, rows) except NULL:
        if (<Rows?> rows).table.n_features != self.n_inputs or (<Rows> rows).order is not None:
            raise ValueError("The rows and the templates differ in length.")
        return &(<Rows> rows).table

    cdef inline void add_projected(self, size column, double value, double* sums) noexcept nogil:
        cdef size k
        cdef const double* weights = self.projection + column * self.n_features
        if value == 0:
            return
        if self.fence != NULL:
            value = min(max(value, self.fence[column]), self.fence[self.n_inputs + column])
        for k in range(self.n_features):
            sums[k] += value * weights[k]

    cdef void project(self, const Table* table, size row, double* sums) noexcept nogil:
        memset(sums, 0, sizeof(double) * self.n_features)
        if table.ops.itemsize == 4:
            project_row(self, table, <const float*> table.values, row, sums)
        else:
            project_row(self, table, <const double*> table.values, row, sums)

    cdef void load(self, const void* rows, size position, CategorySearch* search) noexcept nogil:
        cdef size n = self.n_features
        cdef char* scratch = at(self.ops, search.row, 2 * n)
        cdef const char* raw
        if self.projection != NULL:
            self.project(<Table*> rows, position, <double*> scratch)
            self.ops.standardize(n, scratch, 8, self.shift, self.scale, search.row)
        else:
            raw = row_in(self.ops, <Table*> rows, position, scratch)
            if self.fence == NULL:
                self.ops.standardize(n, raw, self.ops.itemsize, self.shift, self.scale, search.row)
            else:
                self.ops.clip_row(
                    n, raw, self.ops.itemsize, self.fence, self.fence + n, self.shift, self.scale,
                    search.row,
                )
        if self.ops.itemsize == 4:
            search.length = complement[float](n, <float*> self.counts, <float*> search.row)
        else:
            search.length = complement[double](n, <double*> self.counts, <double*> search.row)

    cdef void find_candidates(self, CategorySearch* search, double least) noexcept nogil:
        search.n_candidates = self.ops.fuzzy_overlaps(
            self.count, 2 * self.n_features, self.panels, search.row, least, search.candidates,
            search.overlaps,
        )

    cdef inline char* column_of(self, size category) noexcept nogil:
        cdef size first = category & -self.ops.panel
        return at(self.ops, self.panels, first * 2 * self.n_features + category - first)

    cdef void resonate(self, size category, const CategorySearch* search) noexcept nogil:
        cdef size n = 2 * self.n_features, stride = self.ops.panel
        cdef char* column = self.column_of(category)
        cdef float single = 0
        cdef double most = 0
        if self.ops.itemsize == 4:
            self.sizes[category] = shrink[float](
                n, <float*> column, stride, <float*> search.row, self.rate, &single
            )
        else:
            self.sizes[category] = shrink[double](
                n, <double*> column, stride, <double*> search.row, self.rate, &most
            )
        self.changed |= single + most > (0 if self.rate == 1 else SETTLED)

    cdef void commit(self, const CategorySearch* search) noexcept nogil:
        self.ops.copy_rows(
            2 * self.n_features, 1, search.row, 1, self.column_of(self.count), self.ops.panel
        )

    cdef double row_work(self) noexcept nogil:
        return (self.count + 100.0) * 8 * self.n_features + 20 * self.n_inputs + ROW_WORK

    def learnt_templates(self):
        return self._by_category().reshape(-1, 2 * self.n_features)[:self.count].copy()


cdef void project_row(
    FuzzyCategories categories, const Table* table, const real* values, size row, double* sums
) noexcept nogil:
    """Sparse and dense rows add the same terms in the same order."""
    cdef size i
    if table.indices == NULL:
        values = <const real*> dense_row(table, row)
        for i in range(categories.n_inputs):
            categories.add_projected(i, values[i], sums)
    else:
        for i in range(table.indptr[row], table.indptr[row + 1]):
            categories.add_projected(table.indices[i], values[i], sums)
