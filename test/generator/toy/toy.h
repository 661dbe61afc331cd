// The kernels of the generator's test family.
#ifndef TILEWRIGHT_TEST_GENERATOR_TOY_TOY_H_
#define TILEWRIGHT_TEST_GENERATOR_TOY_TOY_H_

#include <stddef.h>

// y[i] = sum over j < k of w[j] * x[j * mr + i], for each i < mr.
typedef void tw_toy_fn(size_t k, const float* w, const float* x, float* y);

typedef struct tw_toy_kernel {
  const char* name;
  const char* isa;
  size_t mr;
  tw_toy_fn* run;
} tw_toy_kernel;

#endif  // TILEWRIGHT_TEST_GENERATOR_TOY_TOY_H_
