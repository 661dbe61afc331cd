// Direct access to the dense matrix multiplication kernels. They check nothing: the caller makes
// sure that tw_cpu_supports(kernel->isa), and lays the operands out as the descriptor says.
//
//   float kernels   C = clamp(A * B + addend)
//   qd8 kernels     C = clamp(float(sum) * row's scale * column's scale + column's bias)
//   q8 kernels      C = sum as int32, or requantized to 8 bits with the column's scale
#ifndef TILEWRIGHT_MICROKERNELS_GEMM_H_
#define TILEWRIGHT_MICROKERNELS_GEMM_H_

#include "tilewright/core.h"
#include "tilewright/dynamic_matmul.h"
#include "tilewright/microkernels/requantization.h"

#ifdef __cplusplus
extern "C" {
#endif

// How a kernel reads B.
typedef enum tw_gemm_form {
  // In panels of `panel` columns, the last one padded. Each step along k holds, for every column in
  // turn, its next `kr` values.
  TW_GEMM_PANELS,
  // Transposed: each column is a panel of its own. Columns of f16 are padded with zeros to a
  // multiple of `kr` values.
  TW_GEMM_DOT,
  // Row-major, and never past `columns`. It ignores panel_stride.
  TW_GEMM_EDGE,
  // In panels whose k is reordered as tw_gemm_pairing says, so that the two weights of each pair
  // have a sum that fits int8.
  TW_GEMM_PAIRED,
  // In panels that pair their weights likewise, but lane by lane, as described below.
  TW_GEMM_PICKED,
} tw_gemm_form;

// What a kernel expects in place of each value of A. Integer rows must be readable up to the next
// multiple of 32 values, and B holds zeros wherever it is padded.
typedef enum tw_gemm_a_format {
  TW_GEMM_A_F32,
  TW_GEMM_A_INT8,
  TW_GEMM_A_OFFSET_UINT8,    // The value plus 128.
  TW_GEMM_A_CENTERED_INT16,  // The value less its row's zero point.
} tw_gemm_a_format;

// A panel of int8 weights starts with these arrays, each of `panel` 32-bit values. In wrapping
// arithmetic,
//
//   qd8   sum = A * B + offset (if A is unsigned) - row's zero_point * weight_sum (unless centered)
//   q8    sum = A * B + offset - row's sum * zero_point
enum {
  TW_GEMM_SCALES,       // float
  TW_GEMM_BIASES,       // float
  TW_GEMM_OFFSETS,      // int32_t
  TW_GEMM_WEIGHT_SUMS,  // int32_t
  TW_GEMM_HEADER_ARRAYS,
  TW_GEMM_ZERO_POINTS = TW_GEMM_BIASES,  // int32_t, in q8 kernels
};

// Paired kernels rewrite their rows of A for each group of columns, following its table:
//
//   uint8_t order[depth, rounded up to 32]   Position i takes the value at
//                                            (i & ~15) + (order & 15), and complements it if
//                                            order & 16.
//   uint32_t count, loners[count]            After `depth`, each of these k is paired with a zero.
//
// `depth` is a multiple of 16, and `count` is even.
typedef struct tw_gemm_pairing {
  size_t tables_offset;  // From each matrix of B to its first table.
  size_t table_stride;
  size_t group_columns;   // A multiple of `nr`.
  void* scratch;          // For `mr` rewritten rows.
  size_t scratch_stride;  // At least depth + 2 * count, and depth rounded up to 32.
} tw_gemm_pairing;

// Picked kernels ignore `depth`, and read A only in windows of 16 values. After its header, a panel
// holds its steps, each with `panel` slots of four weights:
//
//   int8_t weights[panel][4]
//   uint8_t order[panel / 2][4]   Slots i and i + panel / 2 take these values of the window.
//
// The panel's last uint32_t is the number of steps. Those below it, going down, are the k at which
// each step's window starts.
//
// A slot is a column, except in a last panel that is folded. If that has at most panel / 2 columns,
// each is the sum of two neighbouring slots, and if at most panel / 4, of four. Its offsets and
// weight sums belong to the slots, and the header's other arrays to the columns. A qd8 kernel takes
// each offset to be -128 times its weight sum.

// Strides and steps count bytes. A step leads from one matrix to the next.
typedef struct tw_gemm_args {
  size_t matrices;  // Like rows and columns, at least 1.
  size_t rows;
  size_t columns;
  size_t depth;  // A multiple of the descriptor's depth_multiple.

  const void* a;
  size_t a_stride;
  size_t a_step;

  const void* b;
  size_t panel_stride;
  size_t depth_stride;  // Between steps along k, for f32 panels and edges. Other steps are dense.
  size_t b_step;

  void* c;
  size_t c_stride;
  size_t c_step;
  const tw_clamp* clamp;  // Null for none.

  // Float kernels only. The addend is C itself with `accumulate`, and otherwise `bias`, if any.
  bool accumulate;
  const float* bias;

  // qd8 kernels only.
  const tw_row_quantization* quantization;
  size_t quantization_step;

  // q8 kernels only. They ignore `clamp`.
  const tw_requantization* requantization;  // Null for int32 sums.
  const int32_t* row_sums;                  // Null for zeros. All matrices share them.

  tw_gemm_pairing pairing;  // Paired kernels only.

  // A hint: pass p through the inner loop of tile t may prefetch the address that is t tile steps
  // and p pass steps from here.
  const void* prefetch;
  size_t prefetch_tile_step;
  size_t prefetch_pass_step;
} tw_gemm_args;

typedef void tw_gemm_fn(const tw_gemm_args* args);

typedef struct tw_gemm_kernel {
  const char* name;
  const char* isa;
  tw_gemm_fn* run;
  tw_gemm_form form;
  tw_gemm_a_format a_format;
  uint32_t mr;  // Rows of a tile.
  uint32_t nr;  // Columns of a tile.
  uint32_t panel;
  uint32_t kr;
  uint32_t depth_multiple;
  uint32_t depth_per_pass;  // The values of k in one pass through the inner loop.
} tw_gemm_kernel;

// The index-th kernel of a family in this library, or null past the last. Includes those that this
// CPU cannot run.
TW_API const tw_gemm_kernel* tw_gemm_f32_kernel_at(size_t index);
TW_API const tw_gemm_kernel* tw_gemm_f16w_kernel_at(size_t index);
TW_API const tw_gemm_kernel* tw_gemm_qd8_kernel_at(size_t index);
TW_API const tw_gemm_kernel* tw_gemm_q8_kernel_at(size_t index);

#ifdef __cplusplus
}
#endif

#endif  // TILEWRIGHT_MICROKERNELS_GEMM_H_
