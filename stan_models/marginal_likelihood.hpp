// The likelihood of a network with its weights and bias integrated out, and its gradient.
//
// Scale the design so that the weights have unit prior variance and the rows unit noise, and call it Psi.
// With A = I + Psi' Psi, m = inverse(A) Psi' y and r = y - Psi m,
//
//     log p = -(r'r + m'm + log det A) / 2 - rows * log(noise_sd),     d log p / d Psi = r m' - Psi inverse(A).
//
// A unit is taken as zero beyond REACH widths, so on sorted rows it covers an interval. With the units in
// order of their intervals' right ends, A's nonzero entries fill its envelope exactly.
#pragma once

#include <stan/math/prim/fun/Eigen.hpp>

#include <algorithm>
#include <vector>

#include "envelope.hpp"

namespace porbnet {

constexpr double REACH = 6.5;  // as in porbnet_stan/network.py

class MarginalLikelihood {
 public:
  using Vector = Eigen::VectorXd;
  using Data = Eigen::Ref<const Vector>;

  // Derivatives from the last call of `evaluate`.
  Vector by_center, by_log_scale;
  double by_log_weight_sd, by_log_noise_sd;

  // `x` is sorted, and row i stands for root_count[i]^2 observations whose mean is y[i].
  double evaluate(const Data& x, const Data& y, const Data& root_count, const Vector& centers,
                  const Vector& scales, double weight_sd, double bias_sd, double noise_sd) {
    load_rows(x, y, root_count, noise_sd);
    build_design(x, centers, scales, weight_sd, bias_sd);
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
    by_log_noise_sd = residual_squares.sum();
    differentiate(centers, scales);
    return -0.5 * (residual_squares.sum() + squares) - log_root_determinant;
  }

 private:
  // Rows go in blocks, padded with rows of no weight, so that every loop is a whole number of SIMD steps.
  static constexpr int WIDTH = 8;
  using Block = Eigen::Array<double, WIDTH, 1>;
  using Blocks = std::vector<Block>;

  struct Unit {
    int index;        // in `centers`; one past the end for the bias
    int start, stop;  // the blocks that it covers
    int origin;       // design_[origin + b] is its block b
  };

  Blocks x_, precision_root_, residual_, design_, adjoint_;
  std::vector<Unit> units_;
  std::vector<double> mean_;
  Envelope A_;

  void load_rows(const Data& x, const Data& y, const Data& root_count, double noise_sd) {
    const int rows = x.size(), blocks = (rows + WIDTH - 1) / WIDTH;
    const auto fill = [&](Blocks& target, const auto& values) {
      target.resize(blocks);
      target.back().setZero();
      Eigen::Map<Vector>(target[0].data(), rows) = values;
    };
    fill(x_, x);
    fill(precision_root_, root_count / noise_sd);
    fill(residual_, root_count.cwiseProduct(y) / noise_sd);
  }

  void build_design(const Data& x, const Vector& centers, const Vector& scales, double weight_sd,
                    double bias_sd) {
    const int K = centers.size(), blocks = x_.size();
    const auto row_at = [&](double at) -> int {
      return std::lower_bound(x.data(), x.data() + x.size(), at) - x.data();
    };
    units_.clear();
    for (int k = 0; k < K; ++k) {
      const int start = row_at(centers[k] - REACH / scales[k]), stop = row_at(centers[k] + REACH / scales[k]);
      if (start < stop) units_.push_back({k, start / WIDTH, (stop + WIDTH - 1) / WIDTH, 0});
    }
    std::sort(units_.begin(), units_.end(), [](const Unit& a, const Unit& b) {
      return a.stop != b.stop ? a.stop < b.stop : a.start < b.start;
    });
    units_.push_back({K, 0, blocks, 0});

    int total = 0;
    for (Unit& unit : units_) {
      unit.origin = total - unit.start;
      total += unit.stop - unit.start;
    }
    design_.resize(total);
    for (const Unit& unit : units_) {
      for (int b = unit.start; b < unit.stop; ++b) {
        Block& block = design_[unit.origin + b];
        if (unit.index == K) {
          block = bias_sd * precision_root_[b];
        } else {
          // The floor keeps products of far entries clear of subnormal numbers, which are slow.
          const Block exponent = -0.5 * ((x_[b] - centers[unit.index]) * scales[unit.index]).square();
          block = weight_sd * precision_root_[b] * exponent.max(-60.0).exp();
        }
      }
    }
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

  void differentiate(const Vector& centers, const Vector& scales) {
    const int size = units_.size();
    by_center.setZero(centers.size());
    by_log_scale.setZero(centers.size());
    by_log_weight_sd = 0;
    by_log_noise_sd += 1 - A_(size - 1, size - 1);
    adjoint_.resize(x_.size());
    for (int i = 0; i < size - 1; ++i) {
      const Unit& unit = units_[i];
      for (int b = unit.start; b < unit.stop; ++b) adjoint_[b] = mean_[i] * residual_[b];
      for (int j = A_.first[i]; j <= i; ++j) add_column(units_[j], -A_(i, j), unit.start, unit.stop, adjoint_);
      for (int j = i + 1; j < size; ++j) {
        if (A_.first[j] <= i) add_column(units_[j], -A_(j, i), unit.start, unit.stop, adjoint_);
      }

      const int k = unit.index;
      Block first_moment = Block::Zero(), second_moment = Block::Zero();
      for (int b = unit.start; b < unit.stop; ++b) {
        const Block distance = (x_[b] - centers[k]) * scales[k];
        const Block term = adjoint_[b] * design_[unit.origin + b] * distance;
        first_moment += term;
        second_moment += term * distance;
      }
      by_center[k] = scales[k] * first_moment.sum();
      by_log_scale[k] = -second_moment.sum();
      by_log_weight_sd += mean_[i] * mean_[i] + A_(i, i) - 1;
      by_log_noise_sd += 1 - A_(i, i);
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
