// The speed of creating an operator, beside that of memcpy.
#ifndef TILEWRIGHT_BENCH_COMPARE_PACKING_H_
#define TILEWRIGHT_BENCH_COMPARE_PACKING_H_

#include "bench/common/call.h"
#include "bench/common/data.h"

namespace tw::bench {

struct PackingSeconds {
  double pack = 0;
  double copy = 0;
};

// Times call.pack and a memcpy of its weights in turn. Both write to pages that come fresh from the
// system, as they do when a model is loaded.
PackingSeconds TimePacking(const Call& call, const Buffer& weights);

}  // namespace tw::bench

#endif  // TILEWRIGHT_BENCH_COMPARE_PACKING_H_
