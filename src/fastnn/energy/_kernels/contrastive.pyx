"""Contrastive divergence for a restricted Boltzmann machine.

The weights are a one-layer `Network`. A group of hidden units keeps its panels on one core: it does
their upward pass, their update, and their share of the next downward pass. A Gibbs step is thus two
parallel passes: bands of visible units add up those shares and sample, then the groups do theirs.

    weights    (n_visible + 1, n_hidden), in panels; the last row holds the hidden biases
    visible    (n_chains + n_data, stride)
    chains     (n_chains, padded n_hidden)
    partials   (n_groups, n_visible, lanes)
"""

cimport numpy as cnp
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy, memset

from ..._core._kernels.rows cimport Rows, Table, prefetch_ahead, row_at, row_in
from ..._core._kernels.simd cimport (
    FNN_GIBBS,
    FNN_LOGISTIC,
    FNN_STEP,
    MAX_PANEL,
    aligned,
    at,
    buffer_of,
    ceil_div,
    fnn_flush_denormals,
    fnn_ops,
    fnn_set_fp_mode,
    fnn_units,
    ops_for,
    round_up,
    size,
    typenum_of,
    wide_product,
)
from ..._core._kernels.team cimport Team
from ...feedforward._kernels.network cimport Layer, Net, Network, panel_offset, panel_width
from .spins cimport sweep_key

cnp.import_array()

cdef enum:
    MAX_GROUPS = 8  # of hidden units: each adds a partial sum to every visible unit
    RUN = 1024  # potentials that `sample` takes at a time
    BAND = 64  # visible units that one task samples

cdef enum Stage:
    FROM_CHAINS  # the hidden states are the stored ones
    FROM_DATA
    FROM_SAMPLES
    LEARN


cdef struct GibbsPass:
    const Net* net
    size n_visible, stride, n_groups, group_width
    size n_data, n_chains, lanes  # `lanes` pads the number of chains
    char* visible  # the chains' rows, then the data's, each ending with a 1
    char* biases  # of the visible units
    char* chains  # the hidden states, a padded row per chain
    char* partials  # per group, a row of `lanes` per visible unit
    char* scratch
    size scratch_size
    Stage stage
    bint persistent, last
    double rate
    uint64_t seed, draw


cdef void sample_units(
    const fnn_ops* ops, size count, uint64_t key, char* z, char* noise
) noexcept nogil:
    """Replace potentials by samples: a unit is on with probability 1 / (1 + e^-z)."""
    sample_panel(ops, 1, count, 0, 0, key, z, noise)


cdef void sample_panel(
    const fnn_ops* ops, size n_rows, size width, size first, size stride, uint64_t key, char* z,
    char* noise
) noexcept nogil:
    """`sample_units` on a panel that starts at `first` in a table whose rows are `stride` apart.

    A unit's noise follows its place in that table, so it is the same for any width of panel.
    """
    cdef uint32_t short_key = <uint32_t> key
    cdef fnn_units units = fnn_units(n_rows * width, 0, FNN_STEP, 1, 0, 0)
    cdef size i
    for i in range(n_rows):
        ops.noise(FNN_GIBBS, first + i * stride, width, 1, &short_key, 1, at(ops, noise, i * width))
    ops.axpy(n_rows * width, 1, noise, z)
    ops.activate(&units, 1, z, z)


def sample(cnp.ndarray potentials not None, uint64_t seed, uint64_t call, uint64_t layer):
    """`sample_units`, in place."""
    cdef const fnn_ops* ops = ops_for(potentials.descr)
    cdef size run, count, n = potentials.size
    cdef char* values = buffer_of(potentials, typenum_of(ops), n)
    cdef double[RUN] z, noise
    seed = sweep_key(~seed, call, layer)
    memset(z, 0, sizeof(z))
    with nogil:
        for run in range(ceil_div(n, RUN)):
            count = min(RUN, n - run * RUN)
            memcpy(z, at(ops, values, run * RUN), count * ops.itemsize)
            sample_units(ops, count, sweep_key(seed, 0, run), <char*> z, <char*> noise)
            memcpy(at(ops, values, run * RUN), z, count * ops.itemsize)


cdef void hidden_panel(
    const GibbsPass* job, size column, bint first, char* partial, char* z
) noexcept nogil:
    cdef const Net* net = job.net
    cdef const fnn_ops* ops = net.ops
    cdef size width = panel_width(net, net.layers, column), depth = job.n_visible + 1
    cdef size live = min(width, net.layers.units.n - column), both = job.n_chains + job.n_data
    cdef char* panel = at(ops, net.params, panel_offset(net.layers, column))
    cdef char* stored = at(ops, job.chains, column)
    cdef char* h = at(ops, z, both * width)
    cdef char* spare = at(ops, h, both * width)
    cdef const char* rows = job.visible
    cdef fnn_units units = fnn_units(both * width, 0, FNN_LOGISTIC, 1, 0, 0)
    cdef size i

    if job.stage == FROM_CHAINS:
        ops.copy_rows(job.n_chains, width, stored, net.layers.width, z, width)
    else:
        if job.stage == FROM_DATA:
            rows = at(ops, rows, job.n_chains * job.stride)
        ops.product(
            both if job.stage == LEARN else job.n_chains, width, depth, rows, job.stride, 1, panel,
            width, z, width, False,
        )
    if job.stage == LEARN:
        ops.activate(&units, 1, z, spare)
        memset(h, 0, both * width * ops.itemsize)
        ops.axpy(job.n_chains * width, -job.rate / job.n_chains, spare, h)
        i = job.n_chains * width
        ops.axpy(job.n_data * width, job.rate / job.n_data, at(ops, spare, i), at(ops, h, i))
        if live < width:
            for i in range(both):
                memset(at(ops, h, i * width + live), 0, (width - live) * ops.itemsize)
        ops.product(depth, width, both, job.visible, 1, job.stride, h, width, panel, width, True)
        if not job.persistent:
            return
    if job.stage != FROM_CHAINS:
        sample_panel(
            ops, job.n_chains, width, column, net.layers.units.n, sweep_key(job.seed, 0, job.draw), z,
            spare,
        )
    if job.stage == LEARN and job.last:
        ops.copy_rows(job.n_chains, width, z, width, stored, net.layers.width)
        return
    ops.transpose(job.n_chains, live, z, width, spare, job.lanes)
    wide_product(
        ops, job.n_visible, job.lanes, live, panel, width, spare, job.lanes, partial, job.lanes,
        not first,
    )


cdef void hidden_task(void* context, size group, int member) noexcept nogil:
    cdef const GibbsPass* job = <GibbsPass*> context
    cdef const fnn_ops* ops = job.net.ops
    cdef size first = group * job.group_width, column = first
    while column < min(first + job.group_width, job.net.layers.width):
        hidden_panel(
            job, column, column == first, at(ops, job.partials, group * job.n_visible * job.lanes),
            at(ops, job.scratch, member * job.scratch_size),
        )
        column += ops.panel


cdef void visible_task(void* context, size band, int member) noexcept nogil:
    cdef const GibbsPass* job = <GibbsPass*> context
    cdef const fnn_ops* ops = job.net.ops
    cdef size i, first = band * BAND, count = min(BAND, job.n_visible - first)
    cdef char* z = at(ops, job.scratch, member * job.scratch_size)
    cdef char* rows = at(ops, z, BAND * job.lanes)
    cdef char* out = at(ops, job.visible, first)
    cdef char* biases = at(ops, job.biases, first)
    memcpy(z, at(ops, job.partials, first * job.lanes), count * job.lanes * ops.itemsize)
    for i in range(1, job.n_groups):
        ops.axpy(count * job.lanes, 1, at(ops, job.partials, (i * job.n_visible + first) * job.lanes), z)
    ops.transpose(count, job.n_chains, z, job.lanes, rows, BAND)
    for i in range(job.n_chains):
        ops.axpy(count, 1, biases, at(ops, rows, i * BAND))
    sample_units(ops, job.n_chains * BAND, sweep_key(job.seed, 2 * first + 1, job.draw), rows, z)
    ops.copy_rows(job.n_chains, count, rows, BAND, out, job.stride)
    if job.stage == LEARN:
        for i in range(job.n_chains + job.n_data):
            ops.axpy(
                count, -job.rate / job.n_chains if i < job.n_chains else job.rate / job.n_data,
                at(ops, out, i * job.stride), biases,
            )


cdef class ContrastiveDivergence:
    """ContrastiveDivergence(network, visible_biases, chains, batch, team), which it updates in place.

    `chains` has a row of hidden states for each persistent chain; None starts them from each batch.
    """

    cdef GibbsPass job
    cdef Network network
    cdef Team team
    cdef object memory, biases, chains, padded_chains
    cdef size batch

    def __cinit__(self, Network network not None, biases, chains, size batch, Team team not None):
        cdef GibbsPass* job = &self.job
        cdef const fnn_ops* ops = network.net.ops
        cdef const Layer* layer = network.net.layers
        self.network, self.team, self.batch = network, team, batch
        self.biases, self.chains = biases, chains
        job.net, job.n_visible, job.stride = &network.net, layer.n_in, layer.in_stride
        job.biases, job.persistent = buffer_of(biases, typenum_of(ops), layer.n_in), chains is not None
        job.n_chains = len(chains) if job.persistent else batch
        if min(batch, job.n_chains) < 1:
            raise ValueError("There must be a row in each batch, and a chain.")
        job.group_width = round_up(ceil_div(layer.width, MAX_GROUPS), MAX_PANEL)
        job.n_groups = ceil_div(layer.width, job.group_width)
        cdef size lanes = round_up(job.n_chains, ops.lanes), both = lanes + batch
        job.scratch_size = 3 * both * MAX_PANEL + 16
        cdef size partials = job.n_groups * job.n_visible * lanes
        self.memory = aligned(
            both * job.stride + partials + team.members * job.scratch_size, network.dtype
        )
        self.padded_chains = aligned(job.n_chains * layer.width, network.dtype).reshape(job.n_chains, -1)
        job.visible, job.chains = cnp.PyArray_BYTES(self.memory), cnp.PyArray_BYTES(self.padded_chains)
        job.partials = at(ops, job.visible, both * job.stride)
        job.scratch = at(ops, job.partials, partials)
        self.memory[:both * job.stride].reshape(both, -1)[:, job.n_visible] = 1

    cdef inline void hidden(self, Stage stage) noexcept nogil:
        self.job.stage = stage
        self.team.run(hidden_task, &self.job, self.job.n_groups)

    cdef void step(self, const Table* table, size start, size gibbs_steps) noexcept nogil:
        cdef GibbsPass* job = &self.job
        cdef const fnn_ops* ops = job.net.ops
        cdef char* to
        cdef const char* row
        cdef size i
        for i in range(job.n_data):
            to = at(ops, job.visible, (job.n_chains + i) * job.stride)
            if table.indices == NULL:
                prefetch_ahead(table, start + i, 0, job.n_visible)
            row = row_in(ops, table, row_at(table, start + i), to)
            if row != to:
                memcpy(to, row, job.n_visible * ops.itemsize)
        if not job.persistent:
            self.hidden(FROM_DATA)
        for i in range(gibbs_steps):
            job.draw += 1
            job.stage = LEARN if i + 1 == gibbs_steps else FROM_SAMPLES
            self.team.run(visible_task, job, ceil_div(job.n_visible, BAND))
            self.hidden(job.stage)
        job.draw += 1

    def run(self, Rows rows not None, size start, size stop, double rate, size gibbs_steps,
            uint64_t seed, uint64_t draws):
        """Learn the rows at these positions, a batch at a time. Returns the new count of draws."""
        cdef GibbsPass* job = &self.job
        cdef size n_hidden = job.net.layers.units.n
        if rows.table.n_features != job.n_visible or not 0 <= start < stop <= rows.table.n:
            raise ValueError("The rows do not go with the machine.")
        job.rate, job.seed, job.draw = rate, seed, draws
        job.lanes = round_up(job.n_chains, job.net.ops.lanes)
        if job.persistent:
            self.padded_chains[:, :n_hidden] = self.chains
        with nogil:
            mode = fnn_flush_denormals()
            if job.persistent:
                self.hidden(FROM_CHAINS)
            while start < stop:
                job.n_data = min(self.batch, stop - start)
                job.last = start + job.n_data == stop
                if not job.persistent:
                    job.n_chains, job.lanes = job.n_data, round_up(job.n_data, job.net.ops.lanes)
                self.step(&rows.table, start, gibbs_steps)
                start += job.n_data
            fnn_set_fp_mode(mode)
        if job.persistent:
            self.chains[:] = self.padded_chains[:, :n_hidden]
        return job.draw
