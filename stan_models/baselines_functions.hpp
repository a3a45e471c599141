// The functions that baselines.stan declares, with hand-written derivatives.
#pragma once

#include <stan/model/model_header.hpp>

#include "marginal_likelihood.hpp"

// With C the covariance of y and a = inverse(C) y, d log p / d C = (a a' - inverse(C)) / 2.
template <typename Data, typename Lengthscales, typename Scalar>
Scalar gibbs_log_likelihood(const Data& y, const Data& x, const Lengthscales& log_lengthscales, const Scalar& amplitude,
                            const Scalar& noise_sd, std::ostream*) {
  using namespace porbnet;
  using stan::math::value_of;
  const int N = y.size();
  const Eigen::ArrayXd squares = (2 * value_of(log_lengthscales).array()).exp();
  const Eigen::ArrayXd heights = value_of(amplitude) * (2 * squares).sqrt().sqrt();
  const double noise_variance = std::pow(value_of(noise_sd), 2);

  Matrix kernel = Matrix::Zero(N, N);  // its lower triangle
  Eigen::ArrayXd inverse_total, exponent;
  const auto load_column = [&](int j) {
    inverse_total = (squares.tail(N - j) + squares[j]).inverse();
    exponent = -(x.tail(N - j).array() - x[j]).square() * inverse_total;
  };
  for (int j = 0; j < N; ++j) {
    load_column(j);
    kernel.col(j).tail(N - j)
        = heights[j] * heights.tail(N - j) * inverse_total.sqrt() * exponent.max(LEAST_EXPONENT).exp();
  }
  const Eigen::LLT<Matrix> factor(kernel + noise_variance * Matrix::Identity(N, N));
  const Vector solved = factor.solve(y);
  const double value = -0.5 * y.dot(solved) - factor.matrixLLT().diagonal().array().log().sum();
  if (factor.info() != Eigen::Success || !std::isfinite(value)) throw std::domain_error("the covariance is singular");

  if constexpr (stan::is_var<Scalar>::value) {
    Matrix by_covariance = solved * solved.transpose();  // twice the derivative, in its lower triangle
    by_covariance.selfadjointView<Eigen::Lower>().rankUpdate(
        Matrix(factor.matrixL().solve(Matrix::Identity(N, N))).transpose(), -1);
    Eigen::ArrayXd by_log_length = Eigen::ArrayXd::Zero(N), by_log_entry, pull;
    double by_log_amplitude = 0;
    for (int j = 0; j < N; ++j) {
      load_column(j);
      by_log_entry = by_covariance.col(j).tail(N - j).cwiseProduct(kernel.col(j).tail(N - j));
      pull = by_log_entry * inverse_total * (1 + 2 * exponent);
      by_log_length.tail(N - j) += 0.5 * by_log_entry - pull * squares.tail(N - j);
      by_log_length[j] += 0.5 * by_log_entry.sum() - pull.sum() * squares[j];
      by_log_amplitude += 2 * by_log_entry.sum() - by_log_entry[0];
    }
    auto result = stan::math::make_partials_propagator(log_lengthscales, amplitude, noise_sd);
    stan::math::partials<0>(result) = by_log_length.matrix();
    stan::math::partials<1>(result)[0] = by_log_amplitude / amplitude.val();
    stan::math::partials<2>(result)[0] = by_covariance.trace() * noise_sd.val();
    return result.build(value);
  } else {
    return value;
  }
}

// The unit exp(-(slope * x + offset)^2) has the center -offset / slope and the scale sqrt(2) |slope|.
template <typename Data, typename Slopes, typename Offsets, typename Scalar>
Scalar layer_log_likelihood(const Data& y, const Data& x, const Slopes& slopes, const Offsets& offsets,
                            const Scalar& weight_sd, double bias_sd, const Scalar& noise_sd, std::ostream*) {
  using namespace porbnet;
  using stan::math::value_of;
  const int N = y.size();
  const Eigen::ArrayXd slope = value_of(slopes), center = -value_of(offsets).array() / slope;
  if (!center.allFinite() || !slope.allFinite()) throw std::domain_error("a unit is not finite");
  const Vector ones = Vector::Ones(N), bias = bias_sd * ones;
  const std::vector<int> none;
  const Mixing identity{none, none, {nullptr, 0, 1}};
  const Regression data{{x.data(), 1, N}, {ones.data(), N, 1}, {y.data(), N, 1},  {bias.data(), 1, N},
                        identity,         value_of(weight_sd), value_of(noise_sd)};

  const Marginal& likelihood = marginal_likelihood<1>(data, center.transpose(), std::sqrt(2) * slope.abs().transpose());
  const double value = likelihood.value - N * std::log(data.noise_sd);

  if constexpr (stan::is_var<Scalar>::value) {
    const Eigen::ArrayXd by_center = likelihood.by_center.transpose();
    const Eigen::ArrayXd by_log_inverse_width = likelihood.by_log_inverse_width.transpose();
    auto result = stan::math::make_partials_propagator(slopes, offsets, weight_sd, noise_sd);
    stan::math::partials<0>(result) = ((by_log_inverse_width - center * by_center) / slope).matrix();
    stan::math::partials<1>(result) = (-by_center / slope).matrix();
    stan::math::partials<2>(result)[0] = likelihood.by_log_weight_sd / weight_sd.val();
    stan::math::partials<3>(result)[0] = (likelihood.by_log_noise_sd - N) / noise_sd.val();
    return result.build(value);
  } else {
    return value;
  }
}
