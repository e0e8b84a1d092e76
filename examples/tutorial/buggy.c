/* The padding kernel of docs/c-tutorial.md. buggy.c has two bugs, and fixed.c has none. */
#include "jagcheck.h"

/* Copies each row of `values` to a row of `out`, and pads it with `fill`. */
static void pad(const int32_t *values, const int64_t *splits, int64_t rows, int64_t width,
                int32_t fill, int32_t *out) {
    int64_t start = 0, end = splits[1];
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t i = 0; i < width; i++)
            out[row * width + i] = start + i < end ? values[start + i] : 0;
        start = end;
        end = splits[row + 2];
    }
}

static jagcheck_status call_pad(const jagcheck_ragged_to_dense_args *args) {
    pad((const int32_t *)args->input.values.data, (const int64_t *)args->input.partitions[0].data,
        args->out.shape[0], args->out.shape[1], *(const int32_t *)args->fill.data,
        (int32_t *)args->out.data);
    return JAGCHECK_OK;
}

const jagcheck_kernels jagcheck_library = {
    .abi_version = JAGCHECK_ABI_VERSION,
    .name = "pad",
    .capabilities = "{\"dtypes\": [\"int32\"], \"index_dtypes\": [\"int64\"],"
                    " \"partition_types\": [\"ROW_SPLITS\"], \"max_ragged_rank\": 1,"
                    " \"valid_only\": true, \"without\": [\"inner-axes\", \"other-row-count\"]}",
    .ragged_to_dense = call_pad,
};
