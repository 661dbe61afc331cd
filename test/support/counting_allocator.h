#ifndef TILEWRIGHT_TEST_SUPPORT_COUNTING_ALLOCATOR_H_
#define TILEWRIGHT_TEST_SUPPORT_COUNTING_ALLOCATOR_H_

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <map>
#include <vector>

#include "src/runtime/sizes.h"
#include "test/support/guarded_buffer.h"
#include "tilewright/core.h"

namespace tw::test {

// Tracks an operator's memory, can refuse one allocation, and fails the test on a leak.
class CountingAllocator {
 public:
  explicit CountingAllocator(size_t refuse_call = SIZE_MAX) : refuse_call_(refuse_call) {}
  CountingAllocator(const CountingAllocator&) = delete;
  CountingAllocator& operator=(const CountingAllocator&) = delete;
  ~CountingAllocator() { EXPECT_EQ(live_.size(), 0U) << "blocks were leaked"; }

  [[nodiscard]] tw_options options() const { return {&allocator_, nullptr}; }
  [[nodiscard]] size_t calls() const { return calls_; }
  [[nodiscard]] size_t total_bytes() const { return total_bytes_; }

  [[nodiscard]] size_t live_bytes() const {
    size_t bytes = 0;
    for (const auto& [address, block] : live_) bytes += block.bytes;
    return bytes;
  }

  // A copy of every live block.
  [[nodiscard]] std::vector<std::byte> Contents() const {
    std::vector<std::byte> contents;
    for (const auto& [address, block] : live_) {
      contents.insert(contents.end(), block.memory.begin(), block.memory.end());
    }
    return contents;
  }

 private:
  struct Block {
    size_t bytes;
    GuardedBuffer<std::byte> memory;
  };

  static void* Allocate(void* user, size_t bytes, size_t alignment) {
    auto& self = *static_cast<CountingAllocator*>(user);
    if (self.calls_++ == self.refuse_call_) return nullptr;
    self.total_bytes_ += bytes;
    GuardedBuffer<std::byte> memory(RoundUp(bytes, alignment));
    // Not zeros, which would hide padding that a packer forgot. As floats these are NaN.
    void* address = std::memset(memory.data(), 0xFF, memory.size());
    self.live_.emplace(address, Block{bytes, std::move(memory)});
    return address;
  }

  static void Deallocate(void* user, void* memory) {
    EXPECT_EQ(static_cast<CountingAllocator*>(user)->live_.erase(memory), 1U);
  }

  const tw_allocator allocator_ = {Allocate, Deallocate, this};
  size_t refuse_call_;
  size_t calls_ = 0;
  size_t total_bytes_ = 0;
  std::map<void*, Block> live_;
};

}  // namespace tw::test

#endif  // TILEWRIGHT_TEST_SUPPORT_COUNTING_ALLOCATOR_H_
