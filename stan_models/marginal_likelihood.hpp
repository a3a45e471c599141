// The likelihood of a network with its weights, bias and coefficients integrated out, and its gradient.
//
// Scale the design so that the weights w have unit prior variance and the rows unit noise, and call it Psi.
// With A = I + Psi' Psi, m = inverse(A) Psi' y and r = y - Psi m,
//
//     log p = -(r'r + m'm + log det A) / 2 - rows * log(noise_sd).
//
// With y as its first column, the design times v = (1, -w) is the noise. So with M for the posterior mean of v v',
// the design times M has r in its first column, and -d log p / d Psi in the others.
//
// A is factorised by a front that crosses the rows and holds only the units that touch them (see schedule.hpp). The
// front then goes back, and finds the entries of M among the units that it holds by Takahashi's recurrence. Each way
// costs (rows + units) * slots^2. With one input there are about 20 slots, however many units there are.
//
// Mixed rows take one more pass each way. A unit keeps its slot through all the panels into which its values are mixed,
// so a place's values mean the same in each of them.
#pragma once

#include <stdexcept>

#include "front_units.hpp"
#include "schedule.hpp"

namespace porbnet {

template <int D, typename Real>
class MarginalLikelihood {
  using Block = porbnet::Block<Real>;
  using Table = porbnet::Table<Real>;

 public:
  const Marginal& evaluate(const Regression& data, const Matrix& centers, const Matrix& inverse_widths) {
    plan_.plan(data, centers, inverse_widths);
    design_.reshape(plan_.panels * plan_.rows_per_panel, plan_.most_slots);
    factor_.reshape(plan_.slots.size() + 1, plan_.most_slots);
    pivots_.setOnes(plan_.slots.size());
    units_.begin(data, plan_.most_slots, plan_.copies);
    if (!data.mixing.empty()) write_mixed(data, centers, inverse_widths);
    go_forward(data, centers, inverse_widths);
    go_back(data, centers, inverse_widths);
    if (!data.mixing.empty()) differentiate_mixed(data, centers, inverse_widths);
    return result_;
  }

 private:
  Schedule plan_;
  FrontUnits<D, Real> units_;
  Table design_;  // by rows and slots
  Table slopes_;  // of mixed rows, the design times M
  Table factor_;  // the rows of A's Cholesky factor, by slots, in the order that their columns leave
  Table front_;   // forward, the lower tiles of what is left of A; back, M
  Table held_;    // one row: whether each slot is in use
  Eigen::ArrayXd pivots_;
  Marginal result_;

  // Calls visit(start, stop, block) for the rows of each panel, while the units that touch it are in their slots.
  // Then it calls leave(column) for each unit that touches no later panel.
  template <typename Visit, typename Leave>
  void cross(const Regression& data, const Matrix& centers, const Matrix& inverse_widths, Visit visit, Leave leave) {
    for (int panel = 0, start = 0; panel < plan_.panels; ++panel, start += plan_.rows_per_panel) {
      for (int n = plan_.entering.begin(panel); n < plan_.entering.ends[panel]; ++n) {
        const int column = plan_.entering.columns[n];
        if (column < centers.cols()) units_.seat(plan_.slots[column], &centers(0, column), &inverse_widths(0, column));
      }
      const int stop = std::min<int>(start + plan_.rows_per_panel, data.x.cols());
      for (int b = 0; b < blocks_for<Real>(plan_.sizes[panel]); ++b) visit(start, stop, b);
      for (int n = plan_.leaving.begin(panel); n < plan_.leaving.ends[panel]; ++n) {
        const int column = plan_.leaving.columns[n];
        if (column < centers.cols()) leave(column);
      }
    }
  }

  void write_mixed(const Regression& data, const Matrix& centers, const Matrix& inverse_widths) {
    design_.clear(plan_.panels * plan_.rows_per_panel, plan_.most_slots);
    slopes_.clear(plan_.panels * plan_.rows_per_panel, plan_.most_slots);
    const auto mix = [&](int start, int stop, int b) { units_.mix(design_, start, stop, b); };
    cross(data, centers, inverse_widths, mix, [&](int column) { units_.unseat(plan_.slots[column]); });
  }

  void differentiate_mixed(const Regression& data, const Matrix& centers, const Matrix& inverse_widths) {
    const auto add = [&](int start, int stop, int b) { units_.add_mixed_moments(slopes_, start, stop, b); };
    cross(data, centers, inverse_widths, add, [&](int column) { collect(column, inverse_widths); });
  }

  // Turns a unit's moments into its derivatives.
  void collect(int column, const Matrix& inverse_widths) {
    for (int d = 0; d < D; ++d) {
      result_.by_center(d, column) -= inverse_widths(d, column) * units_.first_moment(plan_.slots[column], d);
      result_.by_log_inverse_width(d, column) += units_.second_moment(plan_.slots[column], d);
    }
  }

  void go_forward(const Regression& data, const Matrix& centers, const Matrix& inverse_widths) {
    const int K = centers.cols();
    front_.clear(round_up(plan_.most_slots, TILE), plan_.most_slots);
    held_.clear(1, plan_.most_slots);
    held_(0, 0) = 1;
    for (int panel = 0; panel < plan_.panels; ++panel) {
      for (int n = plan_.entering.begin(panel); n < plan_.entering.ends[panel]; ++n) {
        const int column = plan_.entering.columns[n], slot = plan_.slots[column];
        if (column < K) units_.seat(slot, &centers(0, column), &inverse_widths(0, column));
        held_(0, slot) = 1;
        front_(slot, slot) += 1;  // the column that had the slot has left nothing there but rounding error
      }
      const int size = plan_.sizes[panel], first = plan_.leaving.begin(panel), last = plan_.leaving.ends[panel];
      write_panel(data, K, panel);
      add_products(front_, size, 1, design_, panel * plan_.rows_per_panel, plan_.rows_per_panel);
      for (int n = first; n < last; ++n) eliminate(n, first, size);
      if (first < last && panel + 1 < plan_.panels) add_products(front_, size, -1, factor_, first, last - first);
    }
  }

  void write_panel(const Regression& data, int K, int panel) {
    const int start = panel * plan_.rows_per_panel, blocks = blocks_for<Real>(plan_.sizes[panel]);
    const int end = start + plan_.rows_per_panel, stop = std::min<int>(end, data.x.cols());
    for (int b = 0; b < blocks && data.mixing.empty(); ++b) units_.write(design_, start, stop, b);
    const double scale = 1 / data.noise_sd;
    for (int i = start; i < stop; ++i) {
      design_(i, 0) = scale * data.response(i);
      for (int p = 0; p < data.linear.rows(); ++p) design_(i, plan_.slots[K + p]) = scale * data.linear(p, i);
    }
    for (int i = stop; i < end; ++i) std::fill_n(design_[i], blocks, Block::Zero());
  }

  // Finds row n of the factor. The front does not yet allow for the rows from `first` up to it.
  void eliminate(int n, int first, int size) {
    const int slot = plan_.slots[plan_.leaving.columns[n]], lower = round_up(slot + 1, TILE);
    Block* row = factor_[n];
    for (int b = 0; b < blocks_for<Real>(size); ++b) row[b] = front_[slot][b];
    for (int other = lower; other < size; ++other) factor_(n, other) = front_(other, slot);
    add_rows(row, size, Real(-1), &factor_(first, slot), factor_.stride(), factor_, first, n - first);
    pivots_[n] = factor_(n, slot);
    if (!(pivots_[n] > 0)) throw std::domain_error("the precision of the weights is not positive definite");
    const Real scale = 1 / std::sqrt(pivots_[n]);
    for (int b = 0; b < blocks_for<Real>(size); ++b) row[b] *= scale * held_[0][b];
    held_(0, slot) = 0;
    units_.unseat(slot);
  }

  void go_back(const Regression& data, const Matrix& centers, const Matrix& inverse_widths) {
    const int K = centers.cols();
    result_.by_center.setZero(D, K);
    result_.by_log_inverse_width.setZero(D, K);
    result_.by_log_weight_sd = 0;
    front_.clear(plan_.most_slots + 1, plan_.most_slots);
    front_(0, 0) = 1;
    double residual_squares = 0, mean_squares = 0, variance_explained = 0;
    for (int panel = plan_.panels - 1; panel >= 0; --panel) {
      for (int n = plan_.leaving.ends[panel] - 1; n >= plan_.leaving.begin(panel); --n) {
        const int column = plan_.leaving.columns[n], slot = plan_.slots[column];
        restore(n, slot, plan_.sizes[panel]);
        const double mean = -front_(slot, 0), by_log_sd = front_(slot, slot) - 1;
        mean_squares += mean * mean;
        variance_explained += mean * mean - by_log_sd;
        if (column >= K) continue;
        units_.seat(slot, &centers(0, column), &inverse_widths(0, column));
        result_.by_log_weight_sd += by_log_sd;
        if (units_.is_flat(inverse_widths(0, column))) result_.by_log_inverse_width(0, column) = -by_log_sd;
      }
      residual_squares += differentiate_panel(panel, !data.mixing.empty());
      for (int n = plan_.entering.begin(panel); n < plan_.entering.ends[panel]; ++n) {
        if (plan_.entering.columns[n] < K) collect(plan_.entering.columns[n], inverse_widths);
      }
    }
    result_.value = -0.5 * (residual_squares + mean_squares + pivots_.log().sum());
    result_.by_log_noise_sd = residual_squares + variance_explained;
  }

  // Finds the row and column of M for the column that row n of the factor eliminated.
  void restore(int n, int slot, int size) {
    const int spare = plan_.most_slots;
    const Real scale = 1 / factor_(n, slot);
    factor_(n, slot) = 0;
    std::fill_n(front_[spare], blocks_for<Real>(size), Block::Zero());
    add_rows(front_[spare], size, -scale, &factor_(n, 0), 1, front_, 0, size);
    Block products = Block::Zero();
    for (int b = 0; b < blocks_for<Real>(size); ++b) products += (front_[slot][b] = front_[spare][b]) * factor_[n][b];
    for (int other = 0; other < size; ++other) front_(other, slot) = front_(spare, other);
    front_(slot, slot) = scale * (scale - products.sum());
  }

  // Adds a panel's rows to the units' moments, or keeps their slopes if they are mixed. Returns their part of r'r.
  double differentiate_panel(int panel, bool mixed) {
    const int size = plan_.sizes[panel], start = panel * plan_.rows_per_panel;
    Block squares = Block::Zero();
    for (int b = 0; b < blocks_for<Real>(size); ++b) {
      for (int top = start; top < start + plan_.rows_per_panel; top += TILE) {
        const auto products = multiply(&design_(top, 0), design_.stride(), 1, front_[0] + b, front_.width(), size);
        for (int r = 0; r < TILE && b == 0; ++r) squares += products[r].square();
        for (int r = 0; r < TILE && mixed; ++r) slopes_[top + r][b] = products[r];
        if (!mixed) units_.add_moments(design_, top, b, products);
      }
    }
    return squares[0];
  }
};

constexpr int FEWEST_IN_SINGLE = 8;  // units; fewer fit in a register of doubles
constexpr double OVERLAPPING = 2.5;  // as in porbnet_stan/sampling/collapsed/frontal.py

// As in porbnet_stan/sampling/collapsed/regression.py.
inline bool suits_single(const Regression& data) {
  const double squares = std::pow(data.weight_sd, 2) * data.root_precision.squaredNorm() + data.linear.squaredNorm()
                         + data.response.squaredNorm() / 100;
  return 1e-8 * squares / std::pow(data.noise_sd, 2) < data.tolerance * std::pow(data.x.rows(), 2);
}

// The centers and inverse widths have a column for each unit. The result lasts until the next call.
template <int D>
const Marginal& marginal_likelihood(const Regression& data, const Matrix& centers, const Matrix& inverse_widths) {
  static MarginalLikelihood<D, double> precise;  // kept for their buffers
  static MarginalLikelihood<D, float> quick;
  const bool single = centers.cols() >= FEWEST_IN_SINGLE && suits_single(data)
                      && !(data.periodic && inverse_widths.minCoeff() < OVERLAPPING);
  return single ? quick.evaluate(data, centers, inverse_widths) : precise.evaluate(data, centers, inverse_widths);
}

}  // namespace porbnet
