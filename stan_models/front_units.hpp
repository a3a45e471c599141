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
    if (is_plain()) {
      for (int i = start; i < stop; ++i) {
        design[i][b] = units.peak * Real(data_->root_precision(i)) * bell<Real>(square_of(distances_to(units, i)));
      }
      return;
    }
    for (int i = start; i < stop; ++i) {
      Block sum = Block::Zero();
      for_terms(units, i, [&](const Distances&, const Block& term) { sum += term; });
      design[i][b] = sum;
    }
  }

  // Adds to the moments of one block of slots, given the factors of its entries in a tile of rows.
  EIGEN_ALWAYS_INLINE void add_moments(Table& design, int start, int b, const Tile<Real>& factors) {
    const Units units = load(b);
    Distances first, second;
    for (int d = 0; d < D; ++d) first[d] = held_[FIRST + d][b], second[d] = held_[SECOND + d][b];
    for (int i = start; i < std::min<int>(start + TILE, data_->x.cols()); ++i) {
      const auto add = [&](const Distances& distances, const Block& term) {
        for (int d = 0; d < D; ++d) {
          const Block moment = factors[i - start] * term * distances[d];
          first[d] += moment;
          second[d] += moment * distances[d];
        }
      };
      if (is_plain()) {
        add(distances_to(units, i), design[i][b]);
      } else {
        for_terms(units, i, add);
      }
    }
    for (int d = 0; d < D; ++d) held_[FIRST + d][b] = first[d], held_[SECOND + d][b] = second[d];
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

  // Whether each entry of the design has just one term.
  bool is_plain() const { return copies_ == 0 && data_->earlier.empty(); }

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

  // An entry of the design has a term for each of the unit's nearest copies, at the row and at any earlier one.
  template <typename Visit>
  EIGEN_ALWAYS_INLINE void for_terms(const Units& units, int row, Visit visit) const {
    for (int lagged = 0; lagged <= !data_->earlier.empty(); ++lagged) {
      const Block height = units.peak * Real(lagged ? -data_->lag(row) : data_->root_precision(row));
      const int at = lagged ? data_->earlier[row] : row;
      Distances distances = distances_to(units, at);
      if (copies_) {
        const Block apart = Real(data_->x.data()[at * D]) - units.center[0];
        distances[0] = (apart - (apart + Real(0.5 * copies_)).floor()) * units.inverse_width[0];
      }
      for (int copy = 0; copy < std::max(copies_, 1); ++copy, distances[0] += units.inverse_width[0]) {
        visit(distances, height * bell<Real>(square_of(distances)));
      }
    }
  }
};

}  // namespace porbnet
