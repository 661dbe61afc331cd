// Direct access to the kernels of planar_conv.h.
//
// A variant is two functions. `stage` copies a piece of the input to a canvas of f32, in which the
// caller has put zeros where the padding lies. `convolve` reads whole vectors from there, so it
// knows of no edges. Planes lie side by side on the canvas, and each row of input is dealt out to
// `stride` lines, so that neighbouring outputs read neighbouring cells at any stride:
//
//   cell(plane, y, x) = canvas[(y * stride + x % stride) * pitch + plane * slot + x / stride]
//
// Every output is summed in the order of the taps, so the kernels of one ISA give the same bits.
// Strides count elements.
#ifndef TILEWRIGHT_MICROKERNELS_PLANAR_H_
#define TILEWRIGHT_MICROKERNELS_PLANAR_H_

#include "tilewright/planar_conv.h"

#ifdef __cplusplus
extern "C" {
#endif

// The pitch that depthwise kernels expect. It is fixed so that one pointer reaches every row of a
// tile, and is an odd number of cache lines so that rows spread over the cache's sets.
#define TW_PLANAR_DEPTHWISE_PITCH 176

// Sets cell(plane, y, first_column + x) for each element of `in`, and touches nothing else.
typedef struct tw_planar_piece {
  size_t planes;
  size_t rows;
  size_t columns;  // At least 1.

  const void* in;
  size_t in_plane_stride;
  size_t in_row_stride;
  size_t in_pixel_stride;  // 1 for a depthwise kernel.

  float* canvas;
  size_t pitch;
  size_t slot;
  size_t stride;  // 1 or 2.
  size_t first_column;
} tw_planar_piece;

typedef void tw_planar_stage_fn(const tw_planar_piece* piece);

// A tile that would cross the last row or column moves back to end there.
typedef struct tw_planar_block {
  size_t channels;  // At least 1. A first layer's kernel does exactly one tile of them.
  size_t rows;      // Both are at least a tile's.
  size_t columns;

  const float* canvas;
  size_t canvas_step;  // To the next channel if depthwise, or else to the next row of output.

  // From an output's first cell to the cell under each tap. A depthwise kernel takes only the top
  // row of its window.
  const uint32_t* taps;
  size_t tap_count;

  // Depthwise:   for each channel, its bias and then its window, column by column.
  // First layer: the tile's biases, and then the tile's weights for each tap.
  const float* weights;
  tw_clamp clamp;

  // Rows and channels are stored in ascending order. So if one tile is wider or taller than the
  // strides allow, later stores replace what it has in excess.
  void* out;
  size_t out_plane_stride;
  size_t out_row_stride;
} tw_planar_block;

typedef void tw_planar_convolve_fn(const tw_planar_block* block);

typedef struct tw_planar_kernel {
  const char* name;
  const char* isa;  // Check it with tw_cpu_supports before calling either function.
  tw_type type;     // Of `in` and `out`.
  uint32_t kernel;  // The window of a depthwise kernel. Both are 0 for a first layer's.
  uint32_t stride;
  uint32_t channels;  // The tile.
  uint32_t rows;
  uint32_t columns;
  tw_planar_convolve_fn* convolve;
  tw_planar_stage_fn* stage;
} tw_planar_kernel;

// The index-th depthwise or first-layer kernel for `type` in this library, or null past the last.
// Includes those that this CPU cannot run.
TW_API const tw_planar_kernel* tw_planar_kernel_at(tw_type type, bool first_layer, size_t index);

// tw_planar_conv_create with the given kernel, whatever the rules would choose.
TW_API tw_status tw_planar_conv_create_with_kernel(const tw_planar_conv_params* params,
                                                   const tw_options* options,
                                                   const tw_planar_kernel* kernel,
                                                   tw_planar_conv** op);

#ifdef __cplusplus
}
#endif

#endif  // TILEWRIGHT_MICROKERNELS_PLANAR_H_
