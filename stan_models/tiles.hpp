// Small dense matrices whose rows are whole SIMD registers, and the one product from which all others are made.
#pragma once

#include <stan/math/prim/fun/Eigen.hpp>

#include <array>
#include <vector>

namespace porbnet {

constexpr int LANES = std::max(2, EIGEN_MAX_STATIC_ALIGN_BYTES / 8);  // the numbers in a register
constexpr int TILE = 8;  // the rows of a product that are held in registers at once; a multiple of LANES

using Eigen::Index;
using Block = Eigen::Array<double, LANES, 1>;
using Tile = std::array<Block, TILE>;

constexpr int whole_tiles(int count) { return (count + TILE - 1) / TILE * TILE; }

// A matrix, row by row. Its memory is kept from one use to the next.
class Table {
 public:
  // Leaves the entries undefined.
  void reshape(int rows, int columns) {
    width_ = columns / LANES;
    if (blocks_.size() < size_t(rows) * width_) blocks_.resize(size_t(rows) * width_);
  }

  void clear(int rows, int columns) {
    reshape(rows, columns);
    std::fill_n(blocks_.begin(), rows * width_, Block::Zero());
  }

  Block* operator[](Index row) { return blocks_.data() + row * width_; }
  double& operator()(Index row, Index column) { return reinterpret_cast<double*>((*this)[row])[column]; }
  Index width() const { return width_; }  // in blocks

 private:
  std::vector<Block> blocks_;
  Index width_ = 0;
};

// Row r of the result is the sum over k < count of left[r * across + k * along] * right[k * width].
EIGEN_ALWAYS_INLINE Tile multiply(const double* left, Index across, Index along, const Block* right, Index width,
                                  int count) {
  Tile sums;
  for (Block& sum : sums) sum.setZero();
  for (int k = 0; k < count; ++k, left += along, right += width) {
    for (int r = 0; r < TILE; ++r) sums[r] += left[r * across] * *right;
  }
  return sums;
}

// Adds sign * R'R to the lower tiles of the first `size` rows of `target`, for R the `count` rows from `first` on.
inline void add_products(Table& target, int size, double sign, Table& rows, int first, int count) {
  for (int top = 0; top < size; top += TILE) {
    for (int b = 0; b < (top + TILE) / LANES; ++b) {
      const Tile sums = multiply(&rows(first, top), 1, rows.width() * LANES, rows[first] + b, rows.width(), count);
      for (int r = 0; r < TILE; ++r) target[top + r][b] += sign * sums[r];
    }
  }
}

// Adds sign * the sum of factors[k * along] * rows[first + k], over k < count, to the first `size` entries of `target`.
inline void add_rows(Block* target, int size, double sign, const double* factors, Index along, Table& rows, int first,
                     int count) {
  const Index width = rows.width(), blocks = size / LANES;
  const auto add = [&](Index b, auto together) {  // several blocks at once, so that no sum waits for its last term
    std::array<Block, together> sums;
    for (Block& sum : sums) sum.setZero();
    const Block* row = rows[first] + b;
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
