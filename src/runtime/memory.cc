#include "src/runtime/memory.h"

#include <cstdlib>

namespace tw {
namespace {

// posix_memalign, since aligned_alloc needs Android 9 or iOS 13.
void* AllocateAligned(void* /*user*/, size_t bytes, size_t alignment) {
  void* memory = nullptr;
  return posix_memalign(&memory, alignment, bytes) == 0 ? memory : nullptr;
}

void Free(void* /*user*/, void* memory) { std::free(memory); }

}  // namespace

tw_status ChooseAllocator(const tw_options* options, tw_allocator& allocator) {
  if (options == nullptr || options->allocator == nullptr) {
    allocator = {AllocateAligned, Free, nullptr};
    return kOk;
  }
  allocator = *options->allocator;
  if (allocator.allocate == nullptr || allocator.deallocate == nullptr) {
    return Invalid("allocator: needs both allocate and deallocate");
  }
  return kOk;
}

}  // namespace tw
