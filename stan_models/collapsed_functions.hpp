// The functions that collapsed.stan declares, with hand-written derivatives.
// tests/stan/plain_functions.stanfunctions says the same in plain Stan, and the tests compare the two.
#pragma once

#include <stan/model/model_header.hpp>

#include "marginal_likelihood.hpp"

namespace porbnet {

using stan::math::arena_matrix;
using stan::math::var;
using VarVector = Eigen::Matrix<var, -1, 1>;

// Calls visit(node, weight, slopes) for each corner of the cell that holds a point, which is given as fractions of
// the region's sides. slopes[d] is the weight's derivative by fraction d.
template <int inputs, typename Visit>
void for_corners_of(const double* fractions, const std::vector<int>& shape, Visit visit) {
  for (int which = 0; which < 1 << inputs; ++which) {
    int node = 0;
    double weight = 1, slopes[3];
    for (int d = 0; d < inputs; ++d) {
      const int cells = shape[d] - 1, upper = which >> d & 1;
      const int cell = std::clamp(static_cast<int>(fractions[d] * cells), 0, cells - 1);
      const double part = fractions[d] * cells - cell, share = upper ? part : 1 - part;
      for (int earlier = 0; earlier < d; ++earlier) slopes[earlier] *= share;
      slopes[d] = weight * (upper ? cells : -cells);
      weight *= share;
      node = node * shape[d] + cell + upper;
    }
    visit(node, weight, slopes);
  }
}

template <typename Visit>
void for_corners(const double* fractions, const std::vector<int>& shape, Visit visit) {
  if (shape.size() == 1) return for_corners_of<1>(fractions, shape, visit);
  shape.size() == 2 ? for_corners_of<2>(fractions, shape, visit) : for_corners_of<3>(fractions, shape, visit);
}

// A matrix of the program's data, which outlives the reverse pass and so need not be copied for it.
template <typename Data>
View view(const Data& data) {
  return {data.data(), data.rows(), data.cols()};
}

}  // namespace porbnet

template <typename Values, typename Axes, typename Extras>
auto stretch(const Values& values, double scale, const Axes& axes, const Extras& extras, std::ostream*) {
  using namespace porbnet;
  const auto apply = [scale, axes = view(axes), extras = view(extras)](const Vector& plain) -> Vector {
    const Vector along = extras.col(0).cwiseProduct(axes.transpose() * plain);
    return scale * plain + axes * along;
  };
  if constexpr (stan::is_var<stan::scalar_type_t<Values>>::value) {
    arena_matrix<VarVector> input = values, output = apply(input.val());
    stan::math::reverse_pass_callback([apply, input, output]() mutable { input.adj() += apply(output.adj()); });
    return VarVector(output);
  } else {
    return apply(values);
  }
}

template <typename Whitened, typename Scalar, typename Frequencies>
auto gp_coefficients(const Whitened& whitened, const Scalar& sd, const Scalar& lengthscale, int kernel, int inputs,
                     const Frequencies& squared_frequencies, std::ostream*) {
  using namespace porbnet;
  const double length = stan::math::value_of(lengthscale);
  const auto stretched = length * length * squared_frequencies.array();
  // These are not worked out in Stan's arena, whose alignment differs between processes. Eigen takes the entries before
  // the first aligned one through its scalar exp and log, which round otherwise than its SIMD ones.
  Vector sds, slope;  // slope is d log(sds) / d log(length)
  if (kernel == 1) {
    sds = (3 + stretched).inverse();
    if (inputs > 1) sds = (0.25 * (3 + inputs) * sds.array().log()).exp();
    slope = 0.5 * inputs - 0.5 * (3 + inputs) * stretched / (3 + stretched);
  } else {
    sds = (-0.25 * stretched).max(-300.0).exp();
    slope = 0.5 * inputs - 0.5 * stretched;
  }
  sds *= stan::math::value_of(sd) * std::pow(length, 0.5 * inputs);
  const Vector product = sds.cwiseProduct(stan::math::value_of(whitened));
  if constexpr (stan::is_var<Scalar>::value) {
    arena_matrix<VarVector> input = whitened, output = product;
    const arena_matrix<Vector> kept_sds = sds, kept_slope = slope;
    stan::math::reverse_pass_callback([sd, lengthscale, length, input, output, kept_sds, kept_slope]() mutable {
      const Vector by_log_sds = output.adj().cwiseProduct(output.val());
      input.adj() += output.adj().cwiseProduct(kept_sds);
      sd.adj() += by_log_sds.sum() / sd.val();
      lengthscale.adj() += by_log_sds.dot(kept_slope) / length;
    });
    return VarVector(output);
  } else {
    return product;
  }
}

template <typename Scalar, typename Coefficients, typename Data>
auto sigmoid_at_nodes(const Scalar& level, const Coefficients& coefficients, const Data& along_first,
                      const Data& along_rest, double bound, std::ostream*) {
  using namespace porbnet;
  const View first = view(along_first), rest = view(along_rest);
  const Vector plain = stan::math::value_of(coefficients);
  const Matrix g = Matrix(rest * plain.asDiagonal()) * first.transpose();
  const Vector at_nodes = bound / (1 + (-stan::math::value_of(level) - View(g.data(), g.size(), 1).array()).exp());
  if constexpr (stan::is_var<Scalar>::value) {
    arena_matrix<VarVector> input = coefficients, output = at_nodes;
    stan::math::reverse_pass_callback([first, rest, level, bound, input, output]() mutable {
      const Vector by_g = output.adj().array() * output.val().array() * (1 - output.val().array() / bound);
      level.adj() += by_g.sum();
      const Matrix along = View(by_g.data(), rest.rows(), first.rows()) * first;
      input.adj() += along.cwiseProduct(rest).colwise().sum().transpose();
    });
    return VarVector(output);
  } else {
    return at_nodes;
  }
}

template <typename Logits, typename Nodes, typename Aspect, typename Scalar, typename DataMatrix, typename DataVector>
Scalar network_log_density(const Logits& logit_centers, const Nodes& intensity_at_nodes, const Aspect& log_aspect,
                           const Scalar& weight_sd, const Scalar& noise_sd, const DataMatrix& x,
                           const DataVector& root_precision, const DataVector& response, const DataMatrix& linear,
                           const DataMatrix& region, const std::vector<int>& shape, const DataVector& node_volumes,
                           double s0, int periodic, const std::vector<int>& mixing_starts,
                           const std::vector<int>& mixing_rows, const DataVector& mixing_entries, double tolerance,
                           std::ostream*) {
  using namespace porbnet;
  using stan::math::value_of;
  const Vector logits = value_of(logit_centers), at_nodes = value_of(intensity_at_nodes);
  if (!logits.allFinite() || !at_nodes.allFinite()) throw std::domain_error("the position is not finite");
  const int D = shape.size(), K = logits.size() / D;
  const Vector fractions = 1 / (1 + (-logits.array()).exp()), aspect = value_of(log_aspect).array().exp();

  Vector intensity = Vector::Zero(K);
  Matrix centers(D, K), inverse_widths(D, K);
  for (int k = 0; k < K; ++k) {
    for_corners(&fractions[k * D], shape, [&](int node, double weight, const double*) {
      intensity[k] += weight * at_nodes[node];
    });
    if (!(intensity[k] > 0)) throw std::domain_error("a center lies where the intensity is zero");
    const double inverse_width = s0 * (D == 1 ? intensity[k] : D == 2 ? std::sqrt(intensity[k]) : std::cbrt(intensity[k]));
    for (int d = 0; d < D; ++d) {
      centers(d, k) = region(d, 0) + (region(d, 1) - region(d, 0)) * fractions[k * D + d];
      inverse_widths(d, k) = inverse_width * aspect[d];
    }
  }

  const Mixing mixing{mixing_starts, mixing_rows, view(mixing_entries)};
  const Regression data{view(x), view(root_precision), view(response), view(linear), mixing,
                        value_of(weight_sd), value_of(noise_sd), periodic != 0, tolerance};
  const auto evaluate = D == 1 ? marginal_likelihood<1> : D == 2 ? marginal_likelihood<2> : marginal_likelihood<3>;
  const Marginal& likelihood = evaluate(data, centers, inverse_widths);
  const double value = likelihood.value + intensity.array().log().sum() + 2 * fractions.array().log().sum()
                       - logits.sum() - node_volumes.dot(at_nodes);

  if constexpr (stan::is_var<Scalar>::value) {
    auto result
        = stan::math::make_partials_propagator(logit_centers, intensity_at_nodes, log_aspect, weight_sd, noise_sd);
    auto& by_logit = stan::math::partials<0>(result);
    auto& by_node = stan::math::partials<1>(result);
    by_node = -node_volumes;
    for (int k = 0; k < K; ++k) {
      const double by_intensity = (1 + likelihood.by_log_inverse_width.col(k).sum() / D) / intensity[k];
      double rise[3] = {};
      for_corners(&fractions[k * D], shape, [&](int node, double weight, const double* slopes) {
        by_node[node] += by_intensity * weight;
        for (int d = 0; d < D; ++d) rise[d] += slopes[d] * at_nodes[node];
      });
      for (int d = 0; d < D; ++d) {
        const double by_fraction = likelihood.by_center(d, k) * (region(d, 1) - region(d, 0)) + by_intensity * rise[d];
        const double fraction = fractions[k * D + d];
        by_logit[k * D + d] = by_fraction * fraction * (1 - fraction) + 1 - 2 * fraction;
      }
    }
    stan::math::partials<2>(result) = likelihood.by_log_inverse_width.rowwise().sum();
    stan::math::partials<3>(result)[0] = likelihood.by_log_weight_sd / weight_sd.val();
    stan::math::partials<4>(result)[0] = likelihood.by_log_noise_sd / noise_sd.val();
    return result.build(value);
  } else {
    return value;
  }
}
