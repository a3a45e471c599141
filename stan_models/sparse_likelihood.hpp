// The marginal likelihood for one input.
//
// A unit is taken as zero beyond REACH widths, so on sorted rows it covers an interval. With the units in
// order of their intervals' right ends, A's nonzero entries fill its envelope exactly. On a circle, a unit
// that reaches past an end is the sum of its copies, and covers all the rows. Under a serial noise, a unit also
// covers the rows that follow its own in time. For a smooth of time those lie near, and A keeps its band.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "envelope.hpp"
#include "marginal_likelihood.hpp"

namespace porbnet {

constexpr double REACH = 6.5, FLAT = 0.9;  // as in porbnet_stan/numerics/units.py

class SparseLikelihood {
 public:
  const Marginal& evaluate(const Regression& data, const Matrix& centers, const Matrix& inverse_widths) {
    load_rows(data);
    build_design(data, centers, inverse_widths);
    build_precision();
    const double log_root_determinant = A_.factorise();
    A_.solve(mean_);
    A_.invert();

    double squares = 0;
    for (size_t i = 0; i < units_.size(); ++i) {
      add_column(units_[i], -mean_[i], 0, x_.size(), residual_);
      squares += mean_[i] * mean_[i];
    }
    Block residual_squares = Block::Zero();
    for (const Block& block : residual_) residual_squares += block.square();
    result_.value = -0.5 * (residual_squares.sum() + squares) - log_root_determinant;
    result_.by_log_noise_sd = residual_squares.sum();
    differentiate(centers, inverse_widths);
    return result_;
  }

 private:
  // Rows go in blocks, padded with rows of no weight, so that every loop is a whole number of SIMD steps.
  static constexpr int WIDTH = 8;
  using Block = Eigen::Array<double, WIDTH, 1>;
  using Blocks = std::vector<Block>;

  struct Unit {
    int index;        // in `centers`; past the end for the bias and the covariates
    int start, stop;  // the blocks that it covers
    int origin;       // design_[origin + b] is its block b
    bool wraps = false;
  };

  Blocks x_, height_, residual_, design_, adjoint_;
  Blocks earlier_x_, lag_;  // empty unless the noise is serial
  int before_, after_;      // how far a row can lie from its earlier one
  std::vector<Unit> units_;
  std::vector<double> mean_;
  Envelope A_;
  Marginal result_;

  // Writes one value for each row to the blocks that start at `first`.
  template <typename Values>
  void fill(Block* first, const Values& values) const {
    first[x_.size() - 1].setZero();
    Eigen::Map<Vector>(first->data(), values.size()) = values;
  }

  void load_rows(const Regression& data) {
    for (Blocks* each : {&x_, &height_, &residual_}) each->resize((data.x.cols() + WIDTH - 1) / WIDTH);
    fill(x_.data(), data.x.row(0).transpose());
    fill(height_.data(), data.root_precision.col(0) * (data.weight_sd / data.noise_sd));
    fill(residual_.data(), data.response.col(0) / data.noise_sd);

    const int lags = data.earlier.size();
    for (Blocks* each : {&earlier_x_, &lag_}) each->resize(lags ? x_.size() : 0);
    before_ = after_ = 0;
    if (!lags) return;
    Vector earlier_x(lags);
    for (int i = 0; i < lags; ++i) {
      earlier_x[i] = data.x(0, data.earlier[i]);
      before_ = std::max(before_, data.earlier[i] - i);
      after_ = std::max(after_, i - data.earlier[i]);
    }
    fill(earlier_x_.data(), earlier_x);
    fill(lag_.data(), data.lag.col(0) * (data.weight_sd / data.noise_sd));
  }

  void build_design(const Regression& data, const Matrix& centers, const Matrix& inverse_widths) {
    const int K = centers.size(), blocks = x_.size();
    const double* x = data.x.data();
    const auto row_at = [&](double at) -> int { return std::lower_bound(x, x + data.x.cols(), at) - x; };
    units_.clear();
    for (int k = 0; k < K; ++k) {
      const int start = row_at(centers(k) - REACH / inverse_widths(k));
      const int stop = row_at(centers(k) + REACH / inverse_widths(k));
      if (data.periodic && std::min(centers(k), 1 - centers(k)) < REACH / inverse_widths(k)) {
        units_.push_back({k, 0, blocks, 0, true});
      } else if (start < stop) {
        const int first = std::max(start - before_, 0), last = std::min<int>(stop + after_, data.x.cols());
        units_.push_back({k, first / WIDTH, (last + WIDTH - 1) / WIDTH, 0});
      }
    }
    std::sort(units_.begin(), units_.end(), [](const Unit& a, const Unit& b) {
      return a.stop != b.stop ? a.stop < b.stop : a.start < b.start;
    });
    for (int p = 0; p < data.linear.rows(); ++p) units_.push_back({K + p, 0, blocks, 0});

    int total = 0;
    for (Unit& unit : units_) {
      unit.origin = total - unit.start;
      total += unit.stop - unit.start;
    }
    design_.resize(total);
    for (const Unit& unit : units_) {
      if (unit.index >= K) {
        fill(&design_[unit.origin], data.linear.row(unit.index - K).transpose() / data.noise_sd);
        continue;
      }
      if (unit.wraps || !lag_.empty()) {
        for (int b = unit.start; b < unit.stop; ++b) {
          design_[unit.origin + b] = entries(unit, b, centers(unit.index), inverse_widths(unit.index))[0];
        }
        continue;
      }
      for (int b = unit.start; b < unit.stop; ++b) {
        const Block exponent = -0.5 * ((x_[b] - centers(unit.index)) * inverse_widths(unit.index)).square();
        design_[unit.origin + b] = height_[b] * exponent.max(LEAST_EXPONENT).exp();
      }
    }
  }

  // A unit's value times the powers 0, 1 and 2 of the distance in widths.
  using Moments = std::array<Block, 3>;

  // The moments as they enter a block of the design, for a unit that wraps or a noise that is serial.
  Moments entries(const Unit& unit, int b, double center, double inverse_width) const {
    const auto moments = unit.wraps ? wrapped : plain;
    Moments own = moments(x_[b], center, inverse_width);
    for (Block& each : own) each *= height_[b];
    if (lag_.empty()) return own;
    const Moments earlier = moments(earlier_x_[b], center, inverse_width);
    for (int power = 0; power < 3; ++power) own[power] -= lag_[b] * earlier[power];
    return own;
  }

  static Moments plain(const Block& x, double center, double inverse_width) {
    const Block distance = (x - center) * inverse_width;
    const Block value = (-0.5 * distance.square()).max(LEAST_EXPONENT).exp();
    return {value, value * distance, value * distance.square()};
  }

  // The sums of the moments of a unit's copies.
  static Moments wrapped(const Block& x, double center, double inverse_width) {
    const Block flat = Block::Constant(inverse_width < FLAT ? std::sqrt(2 * EIGEN_PI) / inverse_width : 0);
    Moments sums{flat, Block::Zero(), flat};
    if (inverse_width < FLAT) return sums;
    const double reach = REACH / inverse_width;
    for (double copy = std::ceil(x.minCoeff() - reach - center); copy <= x.maxCoeff() + reach - center; ++copy) {
      const Moments own = plain(x, center + copy, inverse_width);
      for (int power = 0; power < 3; ++power) sums[power] += own[power];
    }
    return sums;
  }

  void build_precision() {
    const int size = units_.size();
    A_.first.resize(size);
    for (int i = 0; i < size; ++i) {
      int j = i;
      while (j > 0 && units_[j - 1].stop > units_[i].start) --j;
      A_.first[i] = j;
    }
    A_.reshape();
    mean_.resize(size);
    for (int i = 0; i < size; ++i) {
      const Unit& unit = units_[i];
      for (int j = A_.first[i]; j <= i; ++j) {
        const Unit& other = units_[j];
        A_(i, j) = dot(unit, design_, other.origin, std::max(unit.start, other.start), other.stop);
      }
      A_(i, i) += 1;
      mean_[i] = dot(unit, residual_, 0, unit.start, unit.stop);
    }
  }

  void differentiate(const Matrix& centers, const Matrix& inverse_widths) {
    const int size = units_.size();
    result_.by_center.setZero(1, centers.size());
    result_.by_log_inverse_width.setZero(1, centers.size());
    result_.by_log_weight_sd = 0;
    adjoint_.resize(x_.size());
    for (int i = 0; i < size; ++i) {
      const Unit& unit = units_[i];
      result_.by_log_noise_sd += 1 - A_(i, i);
      if (unit.index >= centers.size()) continue;
      for (int b = unit.start; b < unit.stop; ++b) adjoint_[b] = mean_[i] * residual_[b];
      for (int j = A_.first[i]; j <= i; ++j) add_column(units_[j], -A_(i, j), unit.start, unit.stop, adjoint_);
      for (int j = i + 1; j < size; ++j) {
        if (A_.first[j] <= i) add_column(units_[j], -A_(j, i), unit.start, unit.stop, adjoint_);
      }

      const int k = unit.index;
      Block first_moment = Block::Zero(), second_moment = Block::Zero();
      for (int b = unit.start; b < unit.stop; ++b) {
        if (unit.wraps || !lag_.empty()) {
          const Moments moments = entries(unit, b, centers(k), inverse_widths(k));
          first_moment += adjoint_[b] * moments[1];
          second_moment += adjoint_[b] * moments[2];
          continue;
        }
        const Block distance = (x_[b] - centers(k)) * inverse_widths(k);
        const Block term = adjoint_[b] * design_[unit.origin + b] * distance;
        first_moment += term;
        second_moment += term * distance;
      }
      result_.by_center(k) = inverse_widths(k) * first_moment.sum();
      result_.by_log_inverse_width(k) = -second_moment.sum();
      result_.by_log_weight_sd += mean_[i] * mean_[i] + A_(i, i) - 1;
    }
  }

  double dot(const Unit& unit, const Blocks& other, int other_origin, int start, int stop) const {
    Block sum = Block::Zero();
    for (int b = start; b < stop; ++b) sum += design_[unit.origin + b] * other[other_origin + b];
    return sum.sum();
  }

  // Adds a multiple of a unit's column to the blocks of `target` from `start` to `stop`.
  void add_column(const Unit& unit, double factor, int start, int stop, Blocks& target) const {
    const Block* column = design_.data() + unit.origin;
    Block* out = target.data();
    for (int b = std::max(start, unit.start), end = std::min(stop, unit.stop); b < end; ++b) {
      out[b] += factor * column[b];
    }
  }
};

}  // namespace porbnet
