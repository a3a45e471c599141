// The functions that collapsed.stan declares, with hand-written derivatives.
// tests/stan/plain_functions.stanfunctions says the same in plain Stan, and the tests compare the two.
#pragma once

#include <stan/model/model_header.hpp>

#include "marginal_likelihood.hpp"

namespace porbnet {

using Vector = Eigen::VectorXd;
using stan::math::arena_matrix;
using stan::math::var;
using VarVector = Eigen::Matrix<var, -1, 1>;

// A point's place in a table.
struct Place {
  int cell;
  double part;  // of the way across the cell

  Place(double fraction, int cells)
      : cell(std::clamp(static_cast<int>(fraction * cells), 0, cells - 1)), part(fraction * cells - cell) {}
  double rise(const Vector& table) const { return table[cell + 1] - table[cell]; }
  double value(const Vector& table) const { return table[cell] + part * rise(table); }
};

// A matrix of the program's data, which outlives the reverse pass and so need not be copied for it.
template <typename Matrix>
Eigen::Map<const Eigen::MatrixXd> view(const Matrix& data) {
  return {data.data(), data.rows(), data.cols()};
}

}  // namespace porbnet

template <typename Matrix, typename Values>
auto times(const Matrix& data, const Values& values, std::ostream*) {
  using namespace porbnet;
  const Vector plain = stan::math::value_of(values);
  const Vector product = data * plain;
  if constexpr (stan::is_var<stan::scalar_type_t<Values>>::value) {
    arena_matrix<VarVector> input = values, output = product;
    stan::math::reverse_pass_callback([matrix = view(data), input, output]() mutable {
      input.adj() += (matrix.transpose() * Vector(output.adj())).eval();
    });
    return VarVector(output);
  } else {
    return product;
  }
}

template <typename Whitened, typename Scalar, typename Frequencies>
auto gp_coefficients(const Whitened& whitened, const Scalar& sd, const Scalar& lengthscale, int kernel,
                     const Frequencies& squared_frequencies, std::ostream*) {
  using namespace porbnet;
  const double length = stan::math::value_of(lengthscale);
  const auto stretched = length * length * squared_frequencies.array();
  arena_matrix<Vector> sds(whitened.size()), slope(whitened.size());  // slope is d log(sds) / d log(length)
  if (kernel == 1) {
    sds = std::sqrt(4 * std::pow(3, 1.5) * length) / (3 + stretched);
    slope = 0.5 - 2 * stretched / (3 + stretched);
  } else {
    sds = std::sqrt(stan::math::SQRT_TWO_PI * length) * (-0.25 * stretched).max(-300.0).exp();
    slope = 0.5 - 0.5 * stretched;
  }
  sds *= stan::math::value_of(sd);
  const Vector product = sds.cwiseProduct(stan::math::value_of(whitened));
  if constexpr (stan::is_var<Scalar>::value) {
    arena_matrix<VarVector> input = whitened, output = product;
    stan::math::reverse_pass_callback([=]() mutable {
      const Vector by_log_sds = output.adj().cwiseProduct(output.val());
      input.adj() += output.adj().cwiseProduct(sds);
      sd.adj() += by_log_sds.sum() / sd.val();
      lengthscale.adj() += by_log_sds.dot(slope) / length;
    });
    return VarVector(output);
  } else {
    return product;
  }
}

template <typename Scalar, typename Coefficients, typename Matrix>
auto sigmoid_table(const Scalar& level, const Coefficients& coefficients, const Matrix& basis, double bound,
                   std::ostream*) {
  using namespace porbnet;
  const Vector plain = stan::math::value_of(coefficients);
  const Vector table = bound / (1 + (-stan::math::value_of(level) - (basis * plain).array()).exp());
  if constexpr (stan::is_var<Scalar>::value) {
    arena_matrix<VarVector> input = coefficients, output = table;
    stan::math::reverse_pass_callback([matrix = view(basis), level, bound, input, output]() mutable {
      const Vector by_g = output.adj().array() * output.val().array() * (1 - output.val().array() / bound);
      level.adj() += by_g.sum();
      input.adj() += (matrix.transpose() * by_g).eval();
    });
    return VarVector(output);
  } else {
    return table;
  }
}

template <typename Logits, typename Table, typename Scalar, typename Data>
Scalar network_log_density(const Logits& logit_centers, const Table& intensity_table, const Scalar& weight_sd,
                           const Scalar& noise_sd, const Data& x, const Data& y, const Data& root_count,
                           const Data& region, double s0, double bias_sd, std::ostream*) {
  using namespace porbnet;
  using stan::math::value_of;
  const Vector logits = value_of(logit_centers), table = value_of(intensity_table);
  if (!logits.allFinite() || !table.allFinite()) throw std::domain_error("the position is not finite");
  const int K = logits.size(), cells = table.size() - 1;
  const double volume = region[1] - region[0], spacing = volume / cells;

  const Vector fractions = 1 / (1 + (-logits.array()).exp());
  const Vector centers = region[0] + volume * fractions.array();
  Vector intensity(K);
  for (int k = 0; k < K; ++k) intensity[k] = Place(fractions[k], cells).value(table);
  if (!(intensity.array() > 0).all()) throw std::domain_error("a center lies where the intensity is zero");

  static MarginalLikelihood likelihood;  // kept for its buffers
  const double value
      = likelihood.evaluate(x, y, root_count, centers, s0 * intensity, value_of(weight_sd), bias_sd,
                            value_of(noise_sd))
        + (intensity.array() * fractions.array().square()).log().sum() - logits.sum()
        - spacing * (table.sum() - (table[0] + table[cells]) / 2);

  if constexpr (stan::is_var<Scalar>::value) {
    auto result = stan::math::make_partials_propagator(logit_centers, intensity_table, weight_sd, noise_sd);
    auto& by_logit = stan::math::partials<0>(result);
    auto& by_table = stan::math::partials<1>(result);
    by_table.setConstant(-spacing);
    by_table[0] = by_table[cells] = -spacing / 2;
    for (int k = 0; k < K; ++k) {
      const Place place(fractions[k], cells);
      const double by_intensity = (1 + likelihood.by_log_scale[k]) / intensity[k];
      by_table[place.cell] += by_intensity * (1 - place.part);
      by_table[place.cell + 1] += by_intensity * place.part;
      const double by_center = likelihood.by_center[k] + by_intensity * place.rise(table) / spacing;
      by_logit[k] = by_center * volume * fractions[k] * (1 - fractions[k]) + 1 - 2 * fractions[k];
    }
    stan::math::partials<2>(result)[0] = likelihood.by_log_weight_sd / weight_sd.val();
    stan::math::partials<3>(result)[0] = likelihood.by_log_noise_sd / noise_sd.val();
    return result.build(value);
  } else {
    return value;
  }
}
