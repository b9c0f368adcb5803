/* One table of primitives. The build compiles this file once per instruction set and dtype,
 * setting FNN_TABLE (its name), FNN_VECTOR_BYTES and FNN_ITEMSIZE. */
#include "vector.h"

#include "primitives/activation.h"
#include "primitives/lookup.h"
#include "primitives/loss.h"
#include "primitives/match.h"
#include "primitives/overlap.h"
#include "primitives/precise.h"
#include "primitives/product.h"
#include "primitives/rows.h"
#include "primitives/screen.h"
#include "primitives/spins.h"
#include "primitives/step.h"

const fnn_ops FNN_TABLE = {
    .itemsize = FNN_ITEMSIZE,
    .lanes = LANES,
    .panel = PANEL,
    .product = product,
    .row_dots = row_dots,
    .dots = dots,
    .outer = outer,
    .transpose = transpose,
    .sparse_product = sparse_product,
    .sparse_outer = sparse_outer,
    .fill_table = fill_table,
    .fold_table = fold_table,
    .look_up = look_up,
    .scatter = scatter,
    .axpy = axpy,
    .multiply = multiply,
    .dot = dot,
    .copy_rows = copy_rows,
    .all_finite = all_finite,
    .standardize = standardize,
    .standardize_tile = standardize_tile,
    .clip_row = clip_row,
    .add_moments = add_moments,
    .argmax_rows = argmax_rows,
    .activate = activate,
    .chain_slope = chain_slope,
    .drop = drop,
    .add_curvature = add_curvature,
    .loss = loss,
    .adam = adam,
    .momentum = momentum,
    .momentum_outer = momentum_outer,
    .match = match,
    .match_many = match_many,
    .pull_unit = pull_unit,
    .smallest = smallest,
    .neighborhood = neighborhood,
    .scaled_root = scaled_root,
    .spline = spline,
    .screen_rows = screen_rows,
    .distance = distance,
    .add_to_units = add_to_units,
    .noise = noise,
    .next_flip = next_flip,
    .spread = spread,
    .spread_bytes = spread_bytes,
    .common_bits = common_bits,
    .set_bits = set_bits,
    .reach_count = reach_count,
    .fuzzy_overlaps = fuzzy_overlaps,
};
