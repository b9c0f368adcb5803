cimport numpy as cnp

from ..._core._kernels.rows cimport Rows, Table
from ..._core._kernels.simd cimport size
from ..._core._kernels.team cimport Team, fnn_task
from .best_match cimport Matches
from .codebook cimport Codebook, CodebookView


# What the tasks of one pass over the rows share.
cdef struct SearchPass:
    const CodebookView* view
    const Table* table
    bint allow_nan, valid
    size start, stop, step  # task t takes `step` positions from start + t * step
    char* scratch  # per member: `match_scratch`, then a batch of gathered rows
    size scratch_size
    Matches matches
    char* out  # sums per block, or a table of distances
    size columns  # of `out`
    const size* bounds  # the first unit of each column, or NULL for a column per unit


cdef cnp.ndarray prepare_pass(
    SearchPass* search, Codebook codebook, Rows rows, Team team, bint allow_nan
)
cdef int run_pass(SearchPass* search, Team team, fnn_task task) except -1
