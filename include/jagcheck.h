/* Lets `jagcheck check --library FILE` check kernels written in C, C++ or CUDA.
 *
 * Build a shared library that defines `jagcheck_library`, with the functions that you have:
 *
 *     const jagcheck_kernels jagcheck_library = {
 *         .abi_version = JAGCHECK_ABI_VERSION,
 *         .name = "mine",
 *         .capabilities = "{\"dtypes\": [\"float32\"], \"valid_only\": true}",
 *         .ragged_to_dense = my_pad,
 *     };
 *
 * For arithmetic, also define `jagcheck_arithmetic`, which is further down.
 *
 * Every buffer is row-major host memory, aligned only to its element, and valid for one call.
 * Outputs come with their shape worked out and full of poison; write every element.
 * docs/targets.md has the rest, and docs/semantics.md says what each op does.
 */
#ifndef JAGCHECK_H
#define JAGCHECK_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Changes whenever a type below does. A library with another version is refused. */
#define JAGCHECK_ABI_VERSION 1

typedef enum {
    JAGCHECK_OK,
    /* The indices or sizes are invalid. */
    JAGCHECK_INVALID,
    /* The kernel does not cover this input. It is counted, and not judged. */
    JAGCHECK_UNSUPPORTED
} jagcheck_status;

/* A bool is one byte, 0 or 1. A complex number is its real part, then its imaginary part. */
typedef enum {
    JAGCHECK_BOOL,
    JAGCHECK_INT8,
    JAGCHECK_INT16,
    JAGCHECK_INT32,
    JAGCHECK_INT64,
    JAGCHECK_UINT8,
    JAGCHECK_UINT16,
    JAGCHECK_UINT32,
    JAGCHECK_UINT64,
    JAGCHECK_FLOAT16,
    JAGCHECK_BFLOAT16,
    JAGCHECK_FLOAT32,
    JAGCHECK_FLOAT64,
    JAGCHECK_COMPLEX64,
    JAGCHECK_COMPLEX128
} jagcheck_dtype;

typedef enum {
    JAGCHECK_ROW_SPLITS,
    JAGCHECK_ROW_LENGTHS,
    JAGCHECK_ROW_STARTS,
    JAGCHECK_ROW_LIMITS,
    JAGCHECK_VALUE_ROWIDS,
    JAGCHECK_FIRST_DIM_SIZE
} jagcheck_partition_type;

/* Always the right, unless the capabilities have "padding_options". */
typedef enum { JAGCHECK_RIGHT, JAGCHECK_LEFT } jagcheck_side;

typedef struct {
    void *data; /* Write only to that of an output. */
    const int64_t *shape;
    int64_t rank;
    int64_t count; /* Of elements. */
    int64_t element_bytes;
    jagcheck_dtype dtype;
} jagcheck_tensor;

typedef struct {
    const void *data; /* Of int32_t or int64_t. */
    int64_t count;
    int64_t index_bytes;
    jagcheck_partition_type type;
} jagcheck_partition;

typedef struct {
    jagcheck_tensor values;               /* [n, inner...] */
    const jagcheck_partition *partitions; /* Outermost first. */
    int64_t partition_count;
} jagcheck_ragged;

typedef struct {
    jagcheck_ragged input;
    jagcheck_tensor fill; /* [inner...]: the default, broadcast to one cell. */
    jagcheck_tensor out;  /* Rows are cut or padded to its shape. */
    jagcheck_side pad_side, cut_side;
} jagcheck_ragged_to_dense_args;

typedef struct {
    jagcheck_tensor dense;
    jagcheck_ragged out; /* Its row splits are inputs. A value whose cell was cut is zero. */
    jagcheck_side pad_side, cut_side;
} jagcheck_dense_to_ragged_args;

typedef struct {
    jagcheck_tensor value;
    int64_t axis;         /* From 0. */
    const int64_t *sizes; /* One may be -1, for the rest. */
    const jagcheck_tensor *pieces; /* The outputs. */
    int64_t piece_count;
} jagcheck_split_v_args;

typedef struct {
    const jagcheck_ragged *inputs; /* Alike, unless in the indices of their row splits. */
    int64_t input_count;
    jagcheck_tensor out; /* The values of the sum. */
} jagcheck_variant_add_args;

typedef struct {
    uint32_t abi_version;
    const char *name;
    const char *capabilities; /* A JSON object, or null for every input. */
    /* Null for an op that you do not have. */
    jagcheck_status (*ragged_to_dense)(const jagcheck_ragged_to_dense_args *);
    jagcheck_status (*dense_to_ragged)(const jagcheck_dense_to_ragged_args *);
    jagcheck_status (*split_v)(const jagcheck_split_v_args *);
    jagcheck_status (*variant_add)(const jagcheck_variant_add_args *);
} jagcheck_kernels;

__attribute__((visibility("default"))) extern const jagcheck_kernels jagcheck_library;

/* Arithmetic over rows, which docs/semantics.md describes. Offsets are row splits. */

typedef enum { JAGCHECK_SUM, JAGCHECK_MEAN, JAGCHECK_MAX, JAGCHECK_MIN } jagcheck_reduction;

typedef struct {
    jagcheck_tensor values; /* [n, inner...] */
    jagcheck_partition offsets;
    jagcheck_tensor out; /* [rows, inner...] */
    jagcheck_reduction reduction;
} jagcheck_row_reduce_args;

/* For row_softmax and row_cumsum. */
typedef struct {
    jagcheck_tensor values; /* [n, inner...] */
    jagcheck_partition offsets;
    jagcheck_tensor out; /* [n, inner...] */
} jagcheck_row_scan_args;

/* For row_matmul:   a is [n, k], b is [rows, k, m], out is [n, m].
 * For row_contract: a is [n, k], b is [n, m],       out is [rows, k, m]. */
typedef struct {
    jagcheck_tensor a, b;
    jagcheck_partition offsets;
    jagcheck_tensor out;
} jagcheck_row_product_args;

typedef struct {
    jagcheck_tensor q, k, v; /* [nq, h, d], [nk, g, d] and [nk, g, e], where g divides h. */
    jagcheck_partition q_offsets, k_offsets;
    jagcheck_tensor out; /* [nq, h, e] */
    double scale;
    int64_t causal; /* 0 or 1. */
    int64_t window; /* -1 for none. */
} jagcheck_attention_args;

typedef struct {
    uint64_t size; /* sizeof(jagcheck_arithmetic_kernels), so that the table can grow. */
    /* Null for an op that you do not have. */
    jagcheck_status (*row_reduce)(const jagcheck_row_reduce_args *);
    jagcheck_status (*row_softmax)(const jagcheck_row_scan_args *);
    jagcheck_status (*row_cumsum)(const jagcheck_row_scan_args *);
    jagcheck_status (*row_matmul)(const jagcheck_row_product_args *);
    jagcheck_status (*row_contract)(const jagcheck_row_product_args *);
    jagcheck_status (*attention)(const jagcheck_attention_args *);
} jagcheck_arithmetic_kernels;

/* Optional. The library's name and capabilities are still those of `jagcheck_library`. */
__attribute__((visibility("default"))) extern const jagcheck_arithmetic_kernels jagcheck_arithmetic;

/* An index of either width. */
static inline int64_t jagcheck_index(const jagcheck_partition *partition, int64_t position) {
    return partition->index_bytes == 4 ? ((const int32_t *)partition->data)[position]
                                       : ((const int64_t *)partition->data)[position];
}

#ifdef __cplusplus
}
#endif

#endif
