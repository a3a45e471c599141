// The likelihood of a network with its weights, bias and coefficients integrated out, and its gradient.
//
// Scale the design so that the weights have unit prior variance and the rows unit noise, and call it Psi.
// With A = I + Psi' Psi, m = inverse(A) Psi' y and r = y - Psi m,
//
//     log p = -(r'r + m'm + log det A) / 2 - rows * log(noise_sd),     d log p / d Psi = r m' - Psi inverse(A).
//
// sparse_likelihood.hpp computes them for one input, and dense_likelihood.hpp for several.
#pragma once

#include <stan/math/prim/fun/Eigen.hpp>

#include <vector>

namespace porbnet {

using Vector = Eigen::VectorXd;
using Matrix = Eigen::MatrixXd;
using View = Eigen::Map<const Matrix>;

// A floor on a unit's logarithm keeps products of far entries clear of subnormal numbers, which are slow.
constexpr double LEAST_EXPONENT = -60;

// As in the data block of collapsed.stan.
struct Regression {
  View x, root_precision, response, linear, lag;
  const std::vector<int>& earlier;
  double weight_sd, noise_sd;
  bool periodic;
};

// log p, less its term in log(noise_sd), and the derivatives of that.
struct Marginal {
  double value, by_log_weight_sd, by_log_noise_sd;
  Matrix by_center, by_log_inverse_width;  // inputs by units, like the centers and inverse widths themselves
};

}  // namespace porbnet
