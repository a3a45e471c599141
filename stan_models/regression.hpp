// What the marginal likelihood is given, and what it returns.
#pragma once

#include <stan/math/prim/fun/Eigen.hpp>

#include <vector>

namespace porbnet {

using Vector = Eigen::VectorXd;
using Matrix = Eigen::MatrixXd;
using View = Eigen::Map<const Matrix>;

constexpr double REACH = 6.5, FLAT = 0.9;  // as in porbnet_stan/numerics/units.py
// A floor on a unit's logarithm keeps products of far entries clear of subnormal numbers, which are slow.
constexpr double LEAST_EXPONENT = -60;

// A square matrix, by compressed columns whose rows ascend. If it is empty, it stands for the identity.
struct Mixing {
  const std::vector<int>&starts, &rows;
  View entries;

  bool empty() const { return starts.empty(); }
};

// As in the data block of collapsed.stan.
struct Regression {
  View x, root_precision, response, linear;
  Mixing mixing;
  double weight_sd, noise_sd;
  bool periodic;
  double tolerance;  // on the log likelihood, for the tails of units that are left out
};

// log p, less its term in log(noise_sd), and the derivatives of that.
struct Marginal {
  double value, by_log_weight_sd, by_log_noise_sd;
  Matrix by_center, by_log_inverse_width;  // inputs by units, like the centers and inverse widths themselves
};

}  // namespace porbnet
