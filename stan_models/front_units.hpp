// The units in the slots of a front: their entries in the design, and the derivatives of those.
#pragma once

#include "regression.hpp"
#include "tiles.hpp"

namespace porbnet {

// exp(-square / 2) to within 1e-13, or 1e-6 for floats, as `bell` in porbnet_stan/numerics/units.py. It takes a third
// of the time of exp. Floats need a higher floor than LEAST_EXPONENT.
template <typename Real>
EIGEN_ALWAYS_INLINE Block<Real> bell(const Block<Real>& square) {
  constexpr bool single = std::is_same_v<Real, float>;
  constexpr int squarings = single ? 3 : 6;
  const Block<Real> small = square.min(Real(single ? 32 : -2 * LEAST_EXPONENT)) * Real(-0.5 / (1 << squarings));
  Block<Real> value = Block<Real>::Constant(1.0 / 5040);
  for (Real coefficient : {1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 0.5, 1.0, 1.0}) value = value * small + coefficient;
  for (int n = 0; n < squarings; ++n) value *= value;
  return value;
}

template <int D, typename Real>
class FrontUnits {
  using Block = porbnet::Block<Real>;
  using Table = porbnet::Table<Real>;

 public:
  void begin(const Regression& data, int slots, int copies) {
    data_ = &data;
    copies_ = copies;
    scale_ = data.weight_sd / data.noise_sd;
    held_.clear(N_HELD, slots);
    entries_ = data.mixing.entries.col(0).template cast<Real>();
  }

  // On a circle, the copies of a flat unit add up to a constant.
  bool is_flat(double inverse_width) const { return data_->periodic && inverse_width < FLAT; }

  void seat(int slot, const double* center, const double* inverse_width) {
    const bool flat = is_flat(inverse_width[0]);
    held_(PEAK, slot) = scale_ * (flat ? std::sqrt(2 * double(EIGEN_PI)) / inverse_width[0] / std::max(copies_, 1) : 1);
    for (int d = 0; d < D; ++d) {
      held_(CENTER + d, slot) = center[d];
      held_(INVERSE_WIDTH + d, slot) = flat ? 0 : inverse_width[d];
      held_(FIRST + d, slot) = held_(SECOND + d, slot) = 0;
    }
  }

  void unseat(int slot) { held_(PEAK, slot) = 0; }

  // Writes one block of slots, in the rows from `start` to `stop` of the design.
  void write(Table& design, int start, int stop, int b) {
    const Units units = load(b);
    if (!copies_) {
      for (int i = start; i < stop; ++i) {
        design[i][b] = units.peak * Real(data_->root_precision(i)) * bell<Real>(square_of(distances_to(units, i)));
      }
      return;
    }
    for (int i = start; i < stop; ++i) design[i][b] = sum_of_copies(units, i);
  }

  // Adds one block of slots, at the places from `start` to `stop`, to the rows into which they are mixed.
  void mix(Table& design, int start, int stop, int b) {
    const Units units = load(b);
    for (int i = start; i < stop; ++i) {
      const Block values = sum_of_copies(units, i);
      for_mixed(design, i, b, [&](Real entry, Block& block) { block += entry * values; });
    }
  }

  // Adds to the moments of one block of slots, given the factors of its entries in a tile of rows.
  EIGEN_ALWAYS_INLINE void add_moments(Table& design, int start, int b, const Tile<Real>& factors) {
    const int stop = std::min<int>(start + TILE, data_->x.cols());
    add_moments(start, stop, b, [&](const Units& units, int i, auto add) {
      if (!copies_) return add(distances_to(units, i), factors[i - start] * design[i][b]);
      for_copies(units, i, [&](const Distances& at, const Block& term) { add(at, factors[i - start] * term); });
    });
  }

  // The same for mixed rows, at the places from `start` to `stop`, given the factors of all the design's entries.
  void add_mixed_moments(Table& factors, int start, int stop, int b) {
    add_moments(start, stop, b, [&](const Units& units, int i, auto add) {
      Block factor = Block::Zero();
      for_mixed(factors, i, b, [&](Real entry, Block& block) { factor += entry * block; });
      for_copies(units, i, [&](const Distances& at, const Block& term) { add(at, factor * term); });
    });
  }

  // The sums of a unit's terms, times their factors and the first or second power of their distances in widths.
  double first_moment(int slot, int d) { return held_(FIRST + d, slot); }
  double second_moment(int slot, int d) { return held_(SECOND + d, slot); }

 private:
  enum { PEAK, CENTER, INVERSE_WIDTH = CENTER + D, FIRST = INVERSE_WIDTH + D, SECOND = FIRST + D, N_HELD = SECOND + D };
  using Distances = std::array<Block, D>;

  struct Units {
    Block peak;
    Distances center, inverse_width;
  };

  const Regression* data_;
  int copies_;
  double scale_;
  Table held_;
  Eigen::Matrix<Real, -1, 1> entries_;  // of the mixing

  // Calls visit(entry, block) for one block of each row of a table into which a place is mixed.
  template <typename Visit>
  EIGEN_ALWAYS_INLINE void for_mixed(Table& table, int place, int b, Visit visit) const {
    // A store to a block may alias anything, so these are read once.
    const int first = data_->mixing.starts[place], last = data_->mixing.starts[place + 1];
    const int* rows = data_->mixing.rows.data();
    const Real* entries = entries_.data();
    Block* const blocks = table[0] + b;
    const Index width = table.width();
    for (int n = first; n < last; ++n) visit(entries[n], blocks[rows[n] * width]);
  }

  static EIGEN_ALWAYS_INLINE Block square_of(const Distances& distances) {
    Block square = distances[0].square();
    for (int d = 1; d < D; ++d) square += distances[d].square();
    return square;
  }

  EIGEN_ALWAYS_INLINE Units load(int b) {
    Units units{held_[PEAK][b]};
    for (int d = 0; d < D; ++d) {
      units.center[d] = held_[CENTER + d][b];
      units.inverse_width[d] = held_[INVERSE_WIDTH + d][b];
    }
    return units;
  }

  EIGEN_ALWAYS_INLINE Distances distances_to(const Units& units, int row) const {
    Distances distances;
    for (int d = 0; d < D; ++d) {
      distances[d] = (Real(data_->x.data()[row * D + d]) - units.center[d]) * units.inverse_width[d];
    }
    return distances;
  }

  // A unit has a term for each of its nearest copies.
  template <typename Visit>
  EIGEN_ALWAYS_INLINE void for_copies(const Units& units, int row, Visit visit) const {
    const Block height = units.peak * Real(data_->root_precision(row));
    Distances distances = distances_to(units, row);
    if (copies_) {
      const Block apart = Real(data_->x.data()[row * D]) - units.center[0];
      distances[0] = (apart - (apart + Real(0.5 * copies_)).floor()) * units.inverse_width[0];
    }
    for (int copy = 0; copy < std::max(copies_, 1); ++copy, distances[0] += units.inverse_width[0]) {
      visit(distances, height * bell<Real>(square_of(distances)));
    }
  }

  EIGEN_ALWAYS_INLINE Block sum_of_copies(const Units& units, int row) const {
    Block sum = Block::Zero();
    for_copies(units, row, [&](const Distances&, const Block& term) { sum += term; });
    return sum;
  }

  // At each place, `for_terms` passes the distances and the weight of each term to the function that it is given.
  template <typename Terms>
  EIGEN_ALWAYS_INLINE void add_moments(int start, int stop, int b, Terms for_terms) {
    const Units units = load(b);
    Distances first, second;
    for (int d = 0; d < D; ++d) first[d] = held_[FIRST + d][b], second[d] = held_[SECOND + d][b];
    for (int i = start; i < stop; ++i) {
      for_terms(units, i, [&](const Distances& distances, const Block& weight) {
        for (int d = 0; d < D; ++d) {
          const Block moment = weight * distances[d];
          first[d] += moment;
          second[d] += moment * distances[d];
        }
      });
    }
    for (int d = 0; d < D; ++d) held_[FIRST + d][b] = first[d], held_[SECOND + d][b] = second[d];
  }
};

}  // namespace porbnet
