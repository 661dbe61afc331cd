#include "test/support/guarded_buffer.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdlib>
#include <span>
#include <utility>
#include <vector>

#if !defined(__wasm__)
#include <sys/mman.h>
#include <unistd.h>

#include <mutex>
#endif

namespace tw::test {
namespace {

using Bytes = std::span<std::byte>;

// A NaN in f32 and in f16, so that a stray read tends to show in the result too.
constexpr std::byte kCanary{0xFF};
constexpr size_t kCanaryBytes = 256;

#if defined(__wasm__)

constexpr size_t kGuardedSideCanaryBytes = kCanaryBytes;

Bytes Acquire(size_t size) { return {new std::byte[size], size}; }
void Release(Bytes memory) { delete[] memory.data(); }

#else

constexpr size_t kGuardedSideCanaryBytes = 0;

size_t PageBytes() {
  static const auto bytes = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  return bytes;
}

// Sweeps make millions of small buffers, and changing page tables is slow, above all under
// emulation. So mappings of a few pages are kept for reuse, listed by their page count.
constexpr size_t kMostSparePages = 64;
std::mutex spare_mutex;
std::array<std::vector<std::byte*>, kMostSparePages + 1> spare;

Bytes Acquire(size_t size) {
  const size_t page = PageBytes();
  const size_t pages = (size + page - 1) / page;
  if (const std::scoped_lock lock(spare_mutex); pages < spare.size() && !spare[pages].empty()) {
    const Bytes memory(spare[pages].back(), pages * page);
    spare[pages].pop_back();
    return memory;
  }
  void* mapping = mmap(nullptr, (pages + 2) * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::byte* first = static_cast<std::byte*>(mapping) + page;
  if (mapping == MAP_FAILED || mprotect(first, pages * page, PROT_READ | PROT_WRITE) != 0) {
    ADD_FAILURE() << "Cannot map a guarded buffer of " << size << " bytes";
    std::abort();
  }
  return {first, pages * page};
}

void Release(Bytes memory) {
  const size_t page = PageBytes();
  if (const size_t pages = memory.size() / page; pages < spare.size()) {
    const std::scoped_lock lock(spare_mutex);
    spare[pages].push_back(memory.data());
  } else {
    munmap(memory.data() - page, memory.size() + 2 * page);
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

GuardedBytes::GuardedBytes(size_t size, GuardSide side)
    : accessible_(Acquire(size + kCanaryBytes + kGuardedSideCanaryBytes)) {
  const size_t offset = side == GuardSide::kStart
                            ? kGuardedSideCanaryBytes
                            : accessible_.size() - kGuardedSideCanaryBytes - size;
  bytes_ = accessible_.subspan(offset, size);
  std::fill_n(bytes_.data(), size, std::byte{0});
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
  Release(accessible_);
}

}  // namespace tw::test
