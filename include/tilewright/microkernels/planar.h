// Direct access to the kernels of planar_conv.h.
//
// A variant is two functions. `stage` copies a piece of the input to a canvas, in which the caller
// has put zeros where the padding lies. `convolve` reads whole vectors from there, so it knows of
// no edges. Planes lie side by side on the canvas, and each row of input is dealt out to `stride`
// lines, so that neighbouring outputs read neighbouring cells at any stride:
//
//   cell(plane, y, x) = canvas[(y * stride + x % stride) * pitch + plane * slot + x / stride]
//
// Some depthwise variants have a third function, `in_place`, which needs no canvas.
//
// The canvas, the weights and the sums have the type `accumulator`. Every output is summed in the
// order of the taps, so the kernels of one ISA and one accumulator give the same bits.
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

  void* canvas;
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

  const void* canvas;
  size_t canvas_step;  // To the next channel if depthwise, or else to the next row of output.

  // From an output's first cell to the cell under each tap. A depthwise kernel takes only the top
  // row of its window.
  const uint32_t* taps;
  size_t tap_count;

  // Depthwise:   for each channel, its bias and then its window, column by column.
  // First layer: the tile's biases, and then the tile's weights for each tap.
  const void* weights;
  tw_clamp clamp;

  // Rows and channels are stored in ascending order. So if one tile is wider or taller than the
  // strides allow, later stores replace what it has in excess.
  void* out;
  size_t out_plane_stride;
  size_t out_row_stride;
} tw_planar_block;

typedef void tw_planar_convolve_fn(const tw_planar_block* block);

// The narrowest output that is computed in place.
#define TW_PLANAR_MIN_COLUMNS 4

// In the `order` of an edge, this and any greater value stand for a zero of the padding.
#define TW_PLANAR_EDGE_ZERO 128

// A tile at one end of the rows, whose windows may lie on padding. If a row of output is narrower
// than the tile, the low half of the lanes starts that row and the high half ends it.
typedef struct tw_planar_edge {
  size_t column;  // Its first, in the output.

  // For each column of the window, the kernel picks from two pieces of a row, each of
  // stride * lanes / 2 pixels. No piece starts before the first. All columns have the same pieces
  // in a 3x3 window of stride 2, and at stride 1 if the output is narrower than the tile. In other
  // tiles of stride 1 a column's pieces are adjacent, and the middle column's are taken in order.
  struct {
    size_t pieces[2];   // The column at which each starts.
    uint8_t order[16];  // For each byte of the lanes, its index among the bytes of both pieces.
  } taps[5];
} tw_planar_edge;

// Whole rows of depthwise output, from planes that are read in place. The middle of every window
// must lie in the image.
typedef struct tw_planar_planes {
  size_t channels;
  size_t rows;     // At least a tile's. The last tile moves back to end with them.
  size_t columns;  // At least TW_PLANAR_MIN_COLUMNS. One row follows another directly.

  const void* in;
  size_t in_plane_stride;
  size_t in_rows;
  size_t in_columns;
  ptrdiff_t top;  // The row of input at which the first window starts. Negative in the padding.
  size_t left_padding;

  // The columns of output that the edges leave. Tiles start every `lanes` from inner_begin, and the
  // last moves back to end at inner_end. None of their windows may reach past either side.
  size_t inner_begin;
  size_t inner_end;
  tw_planar_edge edges[2];
  size_t edge_count;

  const void* weights;  // As in tw_planar_block.
  tw_clamp clamp;

  void* out;
  size_t out_plane_stride;

  // A function that masks prefetches this many bytes past each input and output, for its next call.
  size_t next_in;
  size_t next_out;

  // For `narrow`: the whole rows of output that share a vector, which they must fit. Their run of
  // input, of ((rows_per_vector - 1) * stride + 1) * in_columns pixels, may be at most `lanes` long
  // at a stride of 1, and 2 * lanes - 1 at a stride of 2.
  size_t rows_per_vector;
} tw_planar_planes;

typedef void tw_planar_in_place_fn(const tw_planar_planes* planes);

typedef struct tw_planar_kernel {
  const char* name;
  const char* isa;  // Check it with tw_cpu_supports before calling any function.
  tw_type type;     // Of `in` and `out`.
  uint32_t kernel;  // The window of a depthwise kernel. Both are 0 for a first layer's.
  uint32_t stride;
  uint32_t channels;  // The tile.
  uint32_t rows;
  uint32_t columns;
  tw_planar_convolve_fn* convolve;
  tw_planar_stage_fn* stage;
  tw_type accumulator;
  tw_planar_in_place_fn* in_place;  // Null if it has none. Its lanes are the tile's columns.
  // Whether `in_place` masks the padding itself. It then takes any number of rows and columns, and
  // ignores the edges and the inner columns.
  bool slides;
  // Null if it has none. Like a function that slides, it takes any number of rows and ignores
  // edges.
  tw_planar_in_place_fn* narrow;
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
