// Where the elements of a matrix, or of a batch of matrices, lie in a buffer.
#ifndef TILEWRIGHT_LAYOUT_H_
#define TILEWRIGHT_LAYOUT_H_

#include <stddef.h>

#define TW_MAX_BATCH_RANK 6

// Row-major matrices as they are stored, before any transposition. Strides count elements. With
// only `rows` and `columns` set, it describes one dense matrix.
typedef struct tw_layout {
  size_t rows;
  size_t columns;
  size_t row_stride;  // At least `columns`, or 0 for exactly that.

  size_t batch_rank;            // Up to TW_MAX_BATCH_RANK.
  const size_t* batch_dims;     // batch_rank sizes, outermost first.
  const size_t* batch_strides;  // batch_rank strides, or null if each matrix follows the last.
} tw_layout;

#endif  // TILEWRIGHT_LAYOUT_H_
