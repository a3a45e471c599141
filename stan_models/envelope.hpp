// Linear algebra on a symmetric positive definite matrix whose row i is zero before column first[i].
// Its Cholesky factor has the same envelope, so the cost grows with the entries inside it alone.
#pragma once

#include <cmath>
#include <stdexcept>
#include <vector>

namespace porbnet {

class Envelope {
 public:
  std::vector<int> first;

  // Makes room for the rows that `first` describes. Their entries are left undefined.
  void reshape() {
    size_ = first.size();
    origin_.resize(size_);
    int entries = 0;
    for (int i = 0; i < size_; ++i) {
      origin_[i] = entries - first[i];
      entries += i - first[i] + 1;
    }
    values_.resize(entries);
    reciprocal_.resize(size_);
  }

  // Entry (i, j), for first[i] <= j <= i.
  double& operator()(int i, int j) { return values_[origin_[i] + j]; }

  // Replaces A by L, where A = L L'. Returns log det L.
  double factorise() {
    auto& L = *this;
    double log_determinant = 0;
    for (int i = 0; i < size_; ++i) {
      double pivot = L(i, i);
      for (int j = first[i]; j < i; ++j) {
        double entry = L(i, j);
        for (int k = std::max(first[i], first[j]); k < j; ++k) entry -= L(i, k) * L(j, k);
        L(i, j) = entry *= reciprocal_[j];
        pivot -= entry * entry;
      }
      if (!(pivot > 0)) throw std::domain_error("the precision of the weights is not positive definite");
      L(i, i) = std::sqrt(pivot);
      reciprocal_[i] = 1 / L(i, i);
      log_determinant += std::log(L(i, i));
    }
    return log_determinant;
  }

  // After `factorise`, replaces b by inverse(A) b.
  void solve(std::vector<double>& b) {
    auto& L = *this;
    for (int i = 0; i < size_; ++i) {
      double entry = b[i];
      for (int j = first[i]; j < i; ++j) entry -= L(i, j) * b[j];
      b[i] = entry * reciprocal_[i];
    }
    for (int i = size_ - 1; i >= 0; --i) {
      const double entry = b[i] *= reciprocal_[i];
      for (int j = first[i]; j < i; ++j) b[j] -= L(i, j) * entry;
    }
  }

  // After `factorise`, replaces L by the entries of inverse(A) inside the envelope (Takahashi's recurrence).
  void invert() {
    auto& Z = *this;
    below_.clear();
    for (int j = size_ - 1; j >= 0; --j) {
      // `below_` lists, from the bottom up, the rows under the diagonal that reach column j.
      int count = 0;
      for (int i : below_) {
        if (first[i] <= j) below_[count++] = i;
      }
      below_.resize(count);
      column_.resize(count);
      product_.assign(count, 0);
      for (int a = 0; a < count; ++a) column_[a] = Z(below_[a], j) * reciprocal_[j];

      double diagonal = reciprocal_[j] * reciprocal_[j];
      for (int a = 0; a < count; ++a) {
        const double* row = values_.data() + origin_[below_[a]];
        const double own = column_[a];
        double sum = product_[a] + row[below_[a]] * own;
        for (int b = a + 1; b < count; ++b) {
          sum += row[below_[b]] * column_[b];
          product_[b] += row[below_[b]] * own;
        }
        Z(below_[a], j) = -sum;
        diagonal += sum * own;
      }
      Z(j, j) = diagonal;
      below_.push_back(j);
    }
  }

 private:
  int size_ = 0;
  std::vector<int> origin_, below_;
  std::vector<double> values_, reciprocal_, column_, product_;
};

}  // namespace porbnet
