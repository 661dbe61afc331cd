#include "src/matmul/picking.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "src/matmul/pairing.h"

namespace tw::matmul {
namespace {

// All lanes are paired at once. A mask has every bit set in the lanes that it selects.
constexpr size_t kLanes = 16;
using Lanes = uint8_t __attribute__((vector_size(kLanes)));
using SignedLanes = int8_t __attribute__((vector_size(kLanes)));
constexpr Lanes kLaneIndices = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

// For each lane: the weights of its two columns at some k, and that k's place in the window.
using Term = std::array<Lanes, 3>;
// Terms 2i and 2i + 1 are partners. Each loner adds a pair after the window's own.
using Terms = std::array<Term, 2 * kWindow>;

Lanes Load(const int8_t* from) {
  Lanes lanes;
  std::memcpy(&lanes, from, sizeof(lanes));
  return lanes;
}

bool Any(Lanes mask) {
  const auto words = std::bit_cast<std::array<uint64_t, 2>>(mask);
  return (words[0] | words[1]) != 0;
}

Lanes Unsafe(const Term& a, const Term& b) {
  const auto overflow = [](Lanes x, Lanes y) { return (x ^ (x + y)) & (y ^ (x + y)); };
  const auto signs = std::bit_cast<SignedLanes>(overflow(a[0], b[0]) | overflow(a[1], b[1]));
  return std::bit_cast<Lanes>(signs < 0);
}

void SwapWhere(Lanes mask, Term& a, Term& b) {
#pragma GCC unroll 3
  for (size_t i = 0; i < a.size(); ++i) {
    const Lanes change = (a[i] ^ b[i]) & mask;
    a[i] ^= change;
    b[i] ^= change;
  }
}

// An unsafe pair trades partners with the first other pair that leaves both safe. Failing that, its
// second term becomes a loner. Returns the number of terms, with those that loners add.
size_t Pair(Terms& terms, size_t count) {
  std::array<Lanes, kWindow / 2> taken;  // For each added pair.
  size_t loners = 0;
  for (size_t i = 0; i < count; i += 2) {
    Lanes unsafe = Unsafe(terms[i], terms[i + 1]);
    for (size_t distance = 2; distance < count && Any(unsafe); ++distance) {
      const size_t j = i + distance - (i + distance < count ? 0 : count);
      const Lanes mended =
          unsafe & ~(Unsafe(terms[i], terms[j]) | Unsafe(terms[i + 1], terms[j ^ 1U]));
      SwapWhere(mended, terms[i + 1], terms[j]);
      unsafe &= ~mended;
    }
    for (size_t loner = 0; Any(unsafe); ++loner) {
      if (loner == loners) {
        std::fill(terms.begin() + count + 2 * loners, terms.end(), Term{});
        taken[loners++] = Lanes{};
      }
      const Lanes moved = unsafe & ~taken[loner];
      SwapWhere(moved, terms[i + 1], terms[count + 2 * loner]);
      taken[loner] |= moved;
      unsafe &= ~moved;
    }
  }
  return count + 2 * loners;
}

// Gathers each lane's bytes in one part of four terms, and stores them `stride` bytes apart.
void StoreQuads(const Term* terms, size_t part, size_t lanes, std::byte* to, size_t stride) {
  const auto bytes = [&](size_t i) {
    return std::bit_cast<std::array<uint8_t, kLanes>>(terms[i][part]);
  };
  const std::array rows = {bytes(0), bytes(1), bytes(2), bytes(3)};
  std::array<uint8_t, 4 * kLanes> quads;
  for (size_t lane = 0; lane < kLanes; ++lane) {
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; ++i) quads[4 * lane + i] = rows[i][lane];
  }
  for (size_t lane = 0; lane < lanes; ++lane) std::memcpy(to + lane * stride, &quads[4 * lane], 4);
}

}  // namespace

PickedPanel::PickedPanel(size_t panel, size_t columns, size_t max_steps, std::byte* steps,
                         std::byte* end)
    : panel_(panel),
      fold_(FoldOf(columns, panel)),
      max_steps_(max_steps),
      next_step_(steps),
      steps_(reinterpret_cast<uint32_t*>(end) - 1) {
  *steps_ = 0;
}

bool PickedPanel::AddWindow(const int8_t* weights, size_t stride, size_t k, size_t count) {
  // A short last window moves back over the one before it, so that rows of A need no padding.
  const size_t window = k - std::min(k, kWindow - count);
  const size_t lanes = panel_ / 2 / fold_;
  const auto used = std::bit_cast<Lanes>(kLaneIndices < static_cast<uint8_t>(lanes));
  const size_t step_terms = 4 * fold_;
  const size_t own_terms = (count + step_terms - 1) & ~(step_terms - 1);
  Terms terms;
  for (size_t i = 0; i < own_terms; ++i, weights += stride) {
    terms[i] = {Load(weights) & used, Load(weights + lanes) & used,
                Lanes{} + static_cast<uint8_t>((k - window + i) % kWindow)};
  }

  const size_t all_terms = Pair(terms, own_terms);
  for (size_t first = 0; first < all_terms; first += step_terms) {
    if (*steps_ == max_steps_) return false;
    *(steps_ - ++*steps_) = static_cast<uint32_t>(window);
    if (first >= own_terms) extra_weights_ += 4 * panel_;
    for (size_t part = 0; part < Term().size(); ++part, next_step_ += 2 * panel_) {
      for (size_t i = 0; i < step_terms; i += 4)
        StoreQuads(&terms[first + i], part, lanes, next_step_ + i, step_terms);
    }
  }
  return true;
}

}  // namespace tw::matmul
