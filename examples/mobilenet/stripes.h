// Runs several channel-major layers as one, with a stripe of rows for each thread.
//
// Sparse layers do so little arithmetic that moving their activations between two cores can take as
// long, if those share no cache. So each thread keeps its stripe in buffers of its own, and
// computes again the few rows at its edges that a neighbour has too.
#ifndef TILEWRIGHT_EXAMPLES_MOBILENET_STRIPES_H_
#define TILEWRIGHT_EXAMPLES_MOBILENET_STRIPES_H_

#include <cstddef>
#include <span>

#include "network.h"
#include "operators.h"

// How many of the first convolutions to run together, or 0. `side` is that of their input.
size_t CountStripedLayers(std::span<const Convolution> convolutions, size_t side,
                          size_t num_threads);

// The layer must run on a pthreadpool.
Layer InStripes(std::span<const Convolution> convolutions, size_t side, size_t num_threads);

#endif  // TILEWRIGHT_EXAMPLES_MOBILENET_STRIPES_H_
