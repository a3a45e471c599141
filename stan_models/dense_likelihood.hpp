// The marginal likelihood for several inputs, where almost every pair of units overlaps.
//
// With more columns than rows it is cheaper to factorise B = I + Psi Psi', which has A's determinant, and
// gives r = inverse(B) y and Psi inverse(A) = inverse(B) Psi.
#pragma once

#include <stdexcept>

#include "marginal_likelihood.hpp"

namespace porbnet {

class DenseLikelihood {
 public:
  const Marginal& evaluate(const Regression& data, const Matrix& centers, const Matrix& inverse_widths) {
    build_design(data, centers, inverse_widths);
    const Vector y = data.response / data.noise_sd;
    const bool wide = design_.cols() > design_.rows();
    // Psi or its transpose, whichever has fewer rows.
    short_side_ = wide ? design_ : Matrix(design_.transpose());
    gram_.setIdentity(short_side_.rows(), short_side_.rows());
    gram_.selfadjointView<Eigen::Lower>().rankUpdate(short_side_);
    factor_.compute(gram_);
    if (factor_.info() != Eigen::Success) {
      throw std::domain_error("the precision of the weights is not positive definite");
    }

    factor_.solveInPlace(short_side_);
    if (wide) {
      smoother_.swap(short_side_);
    } else {
      smoother_ = short_side_.transpose();
    }
    const Vector mean = smoother_.transpose() * y, residual = y - design_ * mean;
    result_.value = -0.5 * (residual.squaredNorm() + mean.squaredNorm())
                    - factor_.matrixLLT().diagonal().array().log().sum();
    result_.by_log_noise_sd = residual.squaredNorm() + smoother_.cwiseProduct(design_).sum();
    differentiate(data, centers, inverse_widths, mean, residual);
    return result_;
  }

 private:
  Matrix x_, units_, design_, short_side_, gram_, smoother_;  // the last is Psi inverse(A)
  Eigen::ArrayXd column_, adjoint_, height_, lag_;
  Eigen::LLT<Matrix> factor_;
  Marginal result_;

  void build_design(const Regression& data, const Matrix& centers, const Matrix& inverse_widths) {
    const int K = centers.cols();
    height_ = data.root_precision * (data.weight_sd / data.noise_sd);
    lag_ = data.lag.col(0) * (data.weight_sd / data.noise_sd);
    x_ = data.x.transpose();
    units_.resize(x_.rows(), K);
    design_.resize(x_.rows(), K + data.linear.rows());
    for (int k = 0; k < K; ++k) {
      column_.setZero(x_.rows());
      for (int d = 0; d < x_.cols(); ++d) {
        column_ += ((x_.col(d).array() - centers(d, k)) * inverse_widths(d, k)).square();
      }
      units_.col(k) = (-0.5 * column_).max(LEAST_EXPONENT).exp();
      design_.col(k) = height_ * units_.col(k).array();
      for (int i = 0; i < lag_.size(); ++i) design_(i, k) -= lag_[i] * units_(data.earlier[i], k);
    }
    design_.rightCols(data.linear.rows()) = data.linear.transpose() / data.noise_sd;
  }

  void differentiate(const Regression& data, const Matrix& centers, const Matrix& inverse_widths, const Vector& mean,
                     const Vector& residual) {
    result_.by_center.resizeLike(centers);
    result_.by_log_inverse_width.resizeLike(centers);
    result_.by_log_weight_sd = 0;
    for (int k = 0; k < centers.cols(); ++k) {
      // The derivative by the logarithm of each of the unit's values.
      adjoint_ = mean[k] * residual - smoother_.col(k);
      column_ = height_ * adjoint_;
      for (int i = 0; i < lag_.size(); ++i) column_[data.earlier[i]] -= lag_[i] * adjoint_[i];
      column_ *= units_.col(k).array();
      result_.by_log_weight_sd += column_.sum();
      for (int d = 0; d < x_.cols(); ++d) {
        const auto distance = (x_.col(d).array() - centers(d, k)) * inverse_widths(d, k);
        result_.by_center(d, k) = inverse_widths(d, k) * (column_ * distance).sum();
        result_.by_log_inverse_width(d, k) = -(column_ * distance.square()).sum();
      }
    }
  }
};

}  // namespace porbnet
