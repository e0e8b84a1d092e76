/* Plain float32 kernels for the six ops of arithmetic, which check their offsets.
 *
 *     cc -shared -fPIC -Iinclude examples/c/arithmetic.c -o arithmetic.so -lm
 *     jagcheck check --library arithmetic.so
 */
#include "jagcheck.h"

#include <math.h>

#define FLOATS(tensor) ((float *)(tensor).data)

/* Walks the rows, with `start` and `end` the range of each one's items. */
#define EACH_ROW(offsets)                                                                          \
    for (int64_t row = 0, start = 0, end;                                                          \
         row + 1 < (offsets).count && (end = jagcheck_index(&(offsets), row + 1), 1);              \
         row++, start = end)

static int covers(jagcheck_partition offsets, jagcheck_tensor tensor) {
    EACH_ROW(offsets) if (end < start) return 0;
    return jagcheck_index(&offsets, 0) == 0 &&
           jagcheck_index(&offsets, offsets.count - 1) == tensor.shape[0];
}

/* The number of elements in one item. */
static int64_t width_of(jagcheck_tensor tensor) {
    int64_t width = 1;
    for (int64_t axis = 1; axis < tensor.rank; axis++) width *= tensor.shape[axis];
    return width;
}

static float dot(const float *a, int64_t a_step, const float *b, int64_t b_step, int64_t count) {
    float sum = 0;
    for (int64_t at = 0; at < count; at++) sum += a[at * a_step] * b[at * b_step];
    return sum;
}

static float reduce(const float *x, int64_t step, int64_t count, jagcheck_reduction reduction) {
    float sum = 0, max = -INFINITY, min = INFINITY;
    for (int64_t at = 0; at < count; at++) {
        sum += x[at * step];
        max = fmaxf(max, x[at * step]);
        min = fminf(min, x[at * step]);
    }
    const float results[] = {sum, sum / count, max, min};
    return results[reduction];
}

static jagcheck_status row_reduce(const jagcheck_row_reduce_args *args) {
    if (!covers(args->offsets, args->values)) return JAGCHECK_INVALID;
    int64_t width = width_of(args->values);
    EACH_ROW(args->offsets) for (int64_t column = 0; column < width; column++) {
        const float *x = FLOATS(args->values) + start * width + column;
        FLOATS(args->out)[row * width + column] = reduce(x, width, end - start, args->reduction);
    }
    return JAGCHECK_OK;
}

static jagcheck_status row_softmax(const jagcheck_row_scan_args *args) {
    if (!covers(args->offsets, args->values)) return JAGCHECK_INVALID;
    int64_t width = width_of(args->values);
    EACH_ROW(args->offsets) for (int64_t column = 0; column < width; column++) {
        const float *x = FLOATS(args->values) + column;
        float *out = FLOATS(args->out) + column, total = 0;
        float max = reduce(x + start * width, width, end - start, JAGCHECK_MAX);
        for (int64_t i = start; i < end; i++) total += out[i * width] = expf(x[i * width] - max);
        for (int64_t i = start; i < end; i++) out[i * width] /= total;
    }
    return JAGCHECK_OK;
}

static jagcheck_status row_cumsum(const jagcheck_row_scan_args *args) {
    if (!covers(args->offsets, args->values)) return JAGCHECK_INVALID;
    int64_t width = width_of(args->values);
    float *out = FLOATS(args->out);
    EACH_ROW(args->offsets) for (int64_t at = start * width; at < end * width; at++) {
        out[at] = FLOATS(args->values)[at] + (at < (start + 1) * width ? 0 : out[at - width]);
    }
    return JAGCHECK_OK;
}

static jagcheck_status row_matmul(const jagcheck_row_product_args *args) {
    if (!covers(args->offsets, args->a)) return JAGCHECK_INVALID;
    int64_t k = args->b.shape[1], m = args->b.shape[2];
    EACH_ROW(args->offsets) for (int64_t at = start * m; at < end * m; at++) {
        const float *matrix = FLOATS(args->b) + row * k * m;
        FLOATS(args->out)[at] = dot(FLOATS(args->a) + at / m * k, 1, matrix + at % m, m, k);
    }
    return JAGCHECK_OK;
}

static jagcheck_status row_contract(const jagcheck_row_product_args *args) {
    if (!covers(args->offsets, args->a)) return JAGCHECK_INVALID;
    int64_t k = args->a.shape[1], m = args->b.shape[1];
    EACH_ROW(args->offsets) for (int64_t at = 0; at < k * m; at++) {
        const float *a = FLOATS(args->a) + start * k, *b = FLOATS(args->b) + start * m;
        FLOATS(args->out)[row * k * m + at] = dot(a + at / m, k, b + at % m, m, end - start);
    }
    return JAGCHECK_OK;
}

/* One head of one query, on the keys from `first` to `last`, with an online softmax. */
static void attend(const jagcheck_attention_args *args, int64_t query, int64_t head, int64_t first,
                   int64_t last) {
    int64_t h = args->q.shape[1], g = args->k.shape[1], d = args->k.shape[2], e = args->v.shape[2];
    const float *q = FLOATS(args->q) + (query * h + head) * d;
    float *out = FLOATS(args->out) + (query * h + head) * e, max = -INFINITY, total = 0;
    for (int64_t at = 0; at < e; at++) out[at] = 0;
    for (int64_t key = first; key <= last; key++) {
        int64_t slot = key * g + head / (h / g);
        float score = dot(q, 1, FLOATS(args->k) + slot * d, 1, d) * (float)args->scale;
        float new_max = fmaxf(max, score), factor = expf(max - new_max);
        float weight = expf(score - new_max), *v = FLOATS(args->v) + slot * e;
        for (int64_t at = 0; at < e; at++) out[at] = out[at] * factor + weight * v[at];
        total = total * factor + weight;
        max = new_max;
    }
    for (int64_t at = 0; at < e && first <= last; at++) out[at] /= total;
}

static jagcheck_status attention(const jagcheck_attention_args *args) {
    if (!covers(args->q_offsets, args->q) || !covers(args->k_offsets, args->k))
        return JAGCHECK_INVALID;
    EACH_ROW(args->q_offsets) for (int64_t query = start; query < end; query++) {
        int64_t first = jagcheck_index(&args->k_offsets, row);
        int64_t last = jagcheck_index(&args->k_offsets, row + 1) - 1;
        int64_t position = last - (end - 1 - query);
        if (args->window >= 0 && position - first > args->window) first = position - args->window;
        if (args->causal) last = position;
        for (int64_t head = 0; head < args->q.shape[1]; head++)
            attend(args, query, head, first, last);
    }
    return JAGCHECK_OK;
}

const jagcheck_kernels jagcheck_library = {
    .abi_version = JAGCHECK_ABI_VERSION,
    .name = "arithmetic",
    .capabilities = "{\"dtypes\": [\"float32\"], \"grade\": \"strict\", \"repeatable\": true}",
};

const jagcheck_arithmetic_kernels jagcheck_arithmetic = {
    .size = sizeof(jagcheck_arithmetic_kernels),
    .row_reduce = row_reduce,
    .row_softmax = row_softmax,
    .row_cumsum = row_cumsum,
    .row_matmul = row_matmul,
    .row_contract = row_contract,
    .attention = attention,
};
