#include "test/support/guarded_buffer.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

#include "src/runtime/sizes.h"
#include "test/support/environment.h"

#if defined(_WIN32)
#include "src/runtime/windows.h"
#elif !defined(__wasm__)
#include <sys/mman.h>
#include <unistd.h>
#endif
#if !defined(__wasm__)
#include <mutex>
#endif

namespace tw::test {
namespace {

using Bytes = std::span<std::byte>;

// A NaN in f32 and in f16, so that a stray read tends to show in the result too.
constexpr std::byte kCanary{0xFF};
constexpr size_t kCanaryBytes = 256;

#if defined(__wasm__)

size_t GuardedSideCanaryBytes() { return kCanaryBytes; }

Bytes Acquire(size_t size, bool /*reuse*/) { return {new std::byte[size](), size}; }
void Release(Bytes memory, bool /*reuse*/) { delete[] memory.data(); }

#else

size_t GuardedSideCanaryBytes() { return ReadsMaskedLanes() ? kCanaryBytes : 0; }

// MapBetweenGuards returns zeroed pages with an inaccessible one on each side, or null.
#if defined(_WIN32)

size_t PageBytes() { return 4096; }

std::byte* MapBetweenGuards(size_t size) {
  void* const mapping = VirtualAlloc(nullptr, size + 2 * PageBytes(), MEM_RESERVE, PAGE_NOACCESS);
  if (mapping == nullptr) return nullptr;
  std::byte* const first = static_cast<std::byte*>(mapping) + PageBytes();
  return static_cast<std::byte*>(VirtualAlloc(first, size, MEM_COMMIT, PAGE_READWRITE));
}

void Unmap(Bytes memory) { VirtualFree(memory.data() - PageBytes(), 0, MEM_RELEASE); }

#else

size_t PageBytes() {
  static const auto bytes = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  return bytes;
}

std::byte* MapBetweenGuards(size_t size) {
  void* const mapping = mmap(nullptr, size + 2 * PageBytes(), PROT_NONE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  std::byte* const first = static_cast<std::byte*>(mapping) + PageBytes();
  if (mprotect(first, size, PROT_READ | PROT_WRITE) != 0) return nullptr;
#if defined(MADV_NOHUGEPAGE)
  madvise(first, size, MADV_NOHUGEPAGE);  // So that a sparsely used buffer stays small.
#endif
  return first;
}

void Unmap(Bytes memory) { munmap(memory.data() - PageBytes(), memory.size() + 2 * PageBytes()); }

#endif

// Sweeps make millions of buffers, and changing page tables is slow, above all under emulation. So
// mappings are kept for reuse, listed by the power of two that their size is rounded up to.
constexpr size_t kMostSpareBytes = 2 * GuardedBytes::kMostFilled;
std::mutex spare_mutex;
std::array<std::vector<std::byte*>, std::bit_width(kMostSpareBytes) + 1> spare;

Bytes Acquire(size_t least, bool reuse) {
  const size_t size = RoundUp(reuse ? std::bit_ceil(least) : least, PageBytes());
  if (const std::scoped_lock lock(spare_mutex); reuse && !spare[std::bit_width(size)].empty()) {
    const Bytes memory(spare[std::bit_width(size)].back(), size);
    spare[std::bit_width(size)].pop_back();
    return memory;
  }
  std::byte* const first = MapBetweenGuards(size);
  if (first == nullptr) {
    ADD_FAILURE() << "Cannot map a guarded buffer of " << size << " bytes";
    std::abort();
  }
  return {first, size};
}

void Release(Bytes memory, bool reuse) {
  if (reuse) {
    const std::scoped_lock lock(spare_mutex);
    spare[std::bit_width(memory.size())].push_back(memory.data());
  } else {
    Unmap(memory);
  }
}

#endif

// The accessible bytes just before and just after `bytes`.
std::array<Bytes, 2> Canaries(Bytes accessible, Bytes bytes) {
  const auto offset = static_cast<size_t>(bytes.data() - accessible.data());
  const Bytes before = accessible.first(offset);
  const Bytes after = accessible.subspan(offset + bytes.size());
  return {before.last(std::min(before.size(), kCanaryBytes)),
          after.first(std::min(after.size(), kCanaryBytes))};
}

bool Intact(Bytes canaries) {
  static const std::vector<std::byte> pristine(kCanaryBytes, kCanary);
  return std::equal(canaries.begin(), canaries.end(), pristine.begin());
}

}  // namespace

GuardedBytes::GuardedBytes(size_t size, GuardSide side, std::byte fill)
    : accessible_(Acquire(size + kCanaryBytes + GuardedSideCanaryBytes(), size <= kMostFilled)) {
  const size_t offset = side == GuardSide::kStart
                            ? GuardedSideCanaryBytes()
                            : accessible_.size() - GuardedSideCanaryBytes() - size;
  bytes_ = accessible_.subspan(offset, size);
  if (filled()) std::memset(bytes_.data(), static_cast<int>(fill), size);
  for (const Bytes canaries : Canaries(accessible_, bytes_)) {
    std::fill_n(canaries.data(), canaries.size(), kCanary);
  }
}

GuardedBytes::GuardedBytes(GuardedBytes&& other) noexcept
    : accessible_(std::exchange(other.accessible_, {})), bytes_(std::exchange(other.bytes_, {})) {}

GuardedBytes::~GuardedBytes() {
  if (accessible_.empty()) return;
  const auto [before, after] = Canaries(accessible_, bytes_);
  EXPECT_TRUE(Intact(before)) << "Written before a buffer of " << bytes_.size() << " bytes";
  EXPECT_TRUE(Intact(after)) << "Written past a buffer of " << bytes_.size() << " bytes";
  Release(accessible_, filled());
}

}  // namespace tw::test
