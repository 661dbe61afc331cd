// Buffers that turn an access past one of their ends into a test failure.
#ifndef TILEWRIGHT_TEST_SUPPORT_GUARDED_BUFFER_H_
#define TILEWRIGHT_TEST_SUPPORT_GUARDED_BUFFER_H_

#include <algorithm>
#include <cstddef>
#include <span>
#include <type_traits>

namespace tw::test {

// The end of a buffer that touches a protected page.
enum class GuardSide { kEnd, kStart };

// Bytes with a protected page on one side, where any access faults, and canaries on the
// other, which fail the test on destruction if they were overwritten. WebAssembly cannot protect
// pages, so it has canaries on both sides.
class GuardedBytes {
 public:
  // A larger buffer holds zeros whatever its `fill`, and takes memory only where it is touched.
  static constexpr size_t kMostFilled = size_t{32} << 20;

  GuardedBytes(size_t size, GuardSide side, std::byte fill = {});
  GuardedBytes(GuardedBytes&& other) noexcept;
  GuardedBytes& operator=(GuardedBytes&&) = delete;
  ~GuardedBytes();

  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }
  [[nodiscard]] bool filled() const { return bytes_.size() <= kMostFilled; }

 private:
  std::span<std::byte> accessible_;  // Whole pages, between two protected ones.
  std::span<std::byte> bytes_;
};

template <typename T>
class GuardedBuffer {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  explicit GuardedBuffer(size_t count, GuardSide side = GuardSide::kEnd)
      : memory_(count * sizeof(T), side) {}
  explicit GuardedBuffer(std::span<const T> values, GuardSide side = GuardSide::kEnd)
      : GuardedBuffer(values.size(), side) {
    std::copy(values.begin(), values.end(), begin());
  }

  [[nodiscard]] T* data() const { return reinterpret_cast<T*>(memory_.bytes().data()); }
  [[nodiscard]] size_t size() const { return memory_.bytes().size() / sizeof(T); }
  [[nodiscard]] T* begin() const { return data(); }
  [[nodiscard]] T* end() const { return data() + size(); }
  [[nodiscard]] std::span<T> span() const { return {data(), size()}; }
  T& operator[](size_t index) const { return data()[index]; }

 private:
  GuardedBytes memory_;
};

}  // namespace tw::test

#endif  // TILEWRIGHT_TEST_SUPPORT_GUARDED_BUFFER_H_
