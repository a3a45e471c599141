// When each unit is in the front that crosses the rows, and in which of its slots.
//
// The rows are sorted along the first input, and cut into panels. A unit is taken as zero beyond its reach, so it
// enters the front at the first panel that it touches, and leaves after the last. On a circle, one that reaches past
// an end touches them all. A panel also holds the places that are mixed into its rows.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <vector>

#include "regression.hpp"
#include "tiles.hpp"

namespace porbnet {

class Schedule {
 public:
  // Lists of columns, one for each panel. The columns are the K units, and then the bias and the covariates.
  struct Lists {
    std::vector<int> columns, ends;

    int begin(int panel) const { return panel ? ends[panel - 1] : 0; }

    // Sorts the columns by their panels, leaving out those whose panel is `panels`.
    void fill(const std::vector<int>& panel_of, int panels) {
      ends.assign(panels + 2, 0);
      for (int panel : panel_of) ++ends[panel + 1];
      std::partial_sum(ends.begin(), ends.end(), ends.begin());
      columns.resize(panel_of.size());
      for (size_t column = 0; column < panel_of.size(); ++column) columns[ends[panel_of[column]]++] = column;
    }
  };

  int panels, rows_per_panel;
  int most_slots;
  int copies;  // the nearest ones, that an entry of the design sums on a circle; 0 if no unit reaches past an end
  Lists entering, leaving;
  std::vector<int> slots;  // each column's; slot 0 is the response's
  std::vector<int> sizes;  // the slots that each panel needs

  void plan(const Regression& data, const Matrix& centers, const Matrix& inverse_widths) {
    const int K = centers.cols(), columns = K + data.linear.rows();
    cut(data, K);
    first_.assign(columns, 0);
    last_.assign(columns, panels - 1);
    const double widths = reach_in_widths(data);
    copies = 0;
    for (int k = 0; k < K; ++k) {
      const double center = centers(0, k), reach = widths / inverse_widths(0, k);
      if (data.periodic && std::min(center, 1 - center) < reach) {
        if (inverse_widths(0, k) >= FLAT) copies = std::max<int>(copies, std::ceil(2 * reach));
        continue;
      }
      first_[k] = count_below(highs_, center - reach);
      last_[k] = count_below(lows_, center + reach) - 1;
      if (first_[k] > last_[k]) first_[k] = last_[k] = panels;
    }
    entering.fill(first_, panels);
    leaving.fill(last_, panels);
    assign_slots(data.x.rows() == 1 ? longest_first() : entering);
  }

 private:
  std::vector<double> lows_, highs_;  // rising bounds on the first input within each panel
  std::vector<int> first_, last_;
  std::vector<int> spared_;     // the panels that each column does not touch
  std::vector<uint64_t> taken_;  // a bit for each slot, by words and then by panels
  Lists by_length_;

  // As `reach_of` in porbnet_stan/sampling/collapsed/regression.py.
  static double reach_in_widths(const Regression& data) {
    const double signal = data.root_precision.norm() * data.weight_sd / data.noise_sd;
    return std::min(REACH, std::sqrt(2 * std::log((1 + signal) / data.tolerance)));
  }

  // Longer panels make fewer passes over the front, but bring more units into it.
  void cut(const Regression& data, int K) {
    const int N = data.x.cols(), units_per_panel = data.x.rows() == 1 ? 4 : 16;
    rows_per_panel = std::clamp(round_up(units_per_panel * N / (K + 1), TILE), TILE, 4 * TILE);
    panels = std::max(1, (N + rows_per_panel - 1) / rows_per_panel);
    lows_.assign(panels, INFINITY);
    highs_.assign(panels, -INFINITY);
    for (int panel = 0, start = 0; start < N; ++panel, start += rows_per_panel) {
      lows_[panel] = data.x(0, start);
      highs_[panel] = data.x(0, std::min(start + rows_per_panel, N) - 1);
    }
    const auto& [starts, rows, entries] = data.mixing;
    for (int i = 0; i + 1 < int(starts.size()); ++i) {
      if (starts[i] == starts[i + 1]) continue;
      double &high = highs_[rows[starts[i]] / rows_per_panel], &low = lows_[rows[starts[i + 1] - 1] / rows_per_panel];
      high = std::max(high, data.x(0, i));
      low = std::min(low, data.x(0, i));
    }
    for (int panel = 1; panel < panels; ++panel) highs_[panel] = std::max(highs_[panel], highs_[panel - 1]);
    for (int panel = panels - 2; panel >= 0; --panel) lows_[panel] = std::min(lows_[panel], lows_[panel + 1]);
  }

  // With one input a few units are far wider than the rest. In a high slot, one would keep the front large for long.
  const Lists& longest_first() {
    spared_.resize(first_.size());
    for (size_t k = 0; k < first_.size(); ++k) {
      spared_[k] = first_[k] < panels ? panels - 1 - last_[k] + first_[k] : panels;
    }
    by_length_.fill(spared_, panels);
    return by_length_;
  }

  // Each column in turn takes the lowest slot that is free in all of its panels.
  void assign_slots(const Lists& order) {
    slots.resize(first_.size());
    sizes.assign(panels, 1);
    taken_.assign((first_.size() / 64 + 1) * panels, 0);
    std::fill_n(taken_.begin(), panels, 1);
    for (int n = 0; n < order.ends[panels - 1]; ++n) {
      const int column = order.columns[n], first = first_[column], last = last_[column];
      uint64_t free = 0;
      int word = -1;
      while (!free) {
        free = ~uint64_t(0), ++word;
        for (int panel = first; panel <= last; ++panel) free &= ~taken_[word * panels + panel];
      }
      const int slot = slots[column] = 64 * word + __builtin_ctzll(free);
      for (int panel = first; panel <= last; ++panel) {
        taken_[word * panels + panel] |= free & -free;
        sizes[panel] = std::max(sizes[panel], slot + 1);
      }
    }
    most_slots = *std::max_element(sizes.begin(), sizes.end());
  }

  // The search has no branches, which the units' random order would make unpredictable.
  static int count_below(const std::vector<double>& ascending, double limit) {
    int base = 0;
    for (int size = ascending.size(); size > 1; size -= size / 2) {
      base += size / 2 * (ascending[base + size / 2 - 1] < limit);
    }
    return base + (ascending[base] < limit);
  }
};

}  // namespace porbnet
