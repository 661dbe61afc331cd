#include "bench/compare/packing.h"

#include <sys/mman.h>

#include <cstring>
#include <memory>
#include <new>
#include <vector>

#include "bench/common/clock.h"

namespace tw::bench {
namespace {

// malloc would hand back pages that it has already faulted in. These are unmapped only with the
// whole list, outside the timing.
using Mappings = std::vector<std::shared_ptr<void>>;

void* MapPages(void* mappings, size_t bytes, size_t /*alignment*/) {
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return nullptr;
  static_cast<Mappings*>(mappings)->emplace_back(pages, [bytes](void* old) { munmap(old, bytes); });
  return pages;
}

}  // namespace

PackingSeconds TimePacking(const Call& call, const Buffer& weights) {
  constexpr int kSamples = 3;
  std::vector<double> packs;
  std::vector<double> copies;
  for (int i = 0; i < kSamples; ++i) {
    Mappings mappings;
    const double start = Now();
    call.pack({MapPages, [](void* /*user*/, void* /*memory*/) {}, &mappings});
    const double packed = Now();
    void* copy = MapPages(&mappings, weights.bytes(), 1);
    if (copy == nullptr) throw std::bad_alloc();
    std::memcpy(copy, weights.data(), weights.bytes());
    copies.push_back(Now() - packed);
    packs.push_back(packed - start);
  }
  return {.pack = Median(packs), .copy = Median(copies)};
}

}  // namespace tw::bench
