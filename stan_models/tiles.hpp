// Small dense matrices whose rows are whole SIMD registers, and the one product from which all others are made.
// `Real` is double, or float, of which a register holds twice as many.
#pragma once

#include <stan/math/prim/fun/Eigen.hpp>

#include <array>
#include <vector>

namespace porbnet {

using Eigen::Index;

template <typename Real>
constexpr int LANES = std::max(16, EIGEN_MAX_STATIC_ALIGN_BYTES) / sizeof(Real);  // the numbers in a register
constexpr int TILE = 8;  // the rows of a product that are held in registers at once

template <typename Real>
using Block = Eigen::Array<Real, LANES<Real>, 1>;
template <typename Real>
using Tile = std::array<Block<Real>, TILE>;

constexpr int round_up(int count, int step) { return (count + step - 1) / step * step; }

// The blocks that hold so many numbers, padded to whole tiles.
template <typename Real>
constexpr int blocks_for(int count) {
  return round_up(count, std::max(TILE, LANES<Real>)) / LANES<Real>;
}

// A matrix, row by row. Its memory is kept from one use to the next.
template <typename Real>
class Table {
 public:
  // Leaves the entries undefined.
  void reshape(int rows, int columns) {
    width_ = blocks_for<Real>(columns);
    if (blocks_.size() < size_t(rows) * width_) blocks_.resize(size_t(rows) * width_);
  }

  void clear(int rows, int columns) {
    reshape(rows, columns);
    std::fill_n(blocks_.begin(), rows * width_, Block<Real>::Zero());
  }

  Block<Real>* operator[](Index row) { return blocks_.data() + row * width_; }
  Real& operator()(Index row, Index column) { return reinterpret_cast<Real*>((*this)[row])[column]; }
  Index width() const { return width_; }                 // in blocks
  Index stride() const { return width_ * LANES<Real>; }  // in numbers

 private:
  std::vector<Block<Real>> blocks_;
  Index width_ = 0;
};

// Row r of the result is the sum over k < count of left[r * across + k * along] * right[k * width].
template <typename Real>
EIGEN_ALWAYS_INLINE Tile<Real> multiply(const Real* left, Index across, Index along, const Block<Real>* right,
                                        Index width, int count) {
  Tile<Real> sums;
  for (auto& sum : sums) sum.setZero();
  for (int k = 0; k < count; ++k, left += along, right += width) {
    for (int r = 0; r < TILE; ++r) sums[r] += left[r * across] * *right;
  }
  return sums;
}

// Adds sign * R'R to the lower tiles of the first `size` rows of `target`, for R the `count` rows from `first` on.
template <typename Real>
void add_products(Table<Real>& target, int size, int sign, Table<Real>& rows, int first, int count) {
  for (int top = 0; top < size; top += TILE) {
    for (int b = 0; b * LANES<Real> < top + TILE; ++b) {
      const auto sums = multiply(&rows(first, top), 1, rows.stride(), rows[first] + b, rows.width(), count);
      for (int r = 0; r < TILE; ++r) target[top + r][b] += Real(sign) * sums[r];
    }
  }
}

// Adds sign * the sum of factors[k * along] * rows[first + k], over k < count, to the first `size` entries of `target`.
template <typename Real>
void add_rows(Block<Real>* target, int size, Real sign, const Real* factors, Index along, Table<Real>& rows, int first,
              int count) {
  const Index width = rows.width(), blocks = blocks_for<Real>(size);
  const auto add = [&](Index b, auto together) {  // several blocks at once, so that no sum waits for its last term
    std::array<Block<Real>, together> sums;
    for (auto& sum : sums) sum.setZero();
    const Block<Real>* row = rows[first] + b;
    for (Index k = 0; k < count; ++k, row += width) {
      for (int r = 0; r < together; ++r) sums[r] += factors[k * along] * row[r];
    }
    for (int r = 0; r < together; ++r) target[b + r] += sign * sums[r];
  };
  Index b = 0;
  for (; b + 4 <= blocks; b += 4) add(b, std::integral_constant<int, 4>());
  if (blocks - b == 3) add(b, std::integral_constant<int, 3>());
  if (blocks - b == 2) add(b, std::integral_constant<int, 2>());
  if (blocks - b == 1) add(b, std::integral_constant<int, 1>());
}

}  // namespace porbnet
