// When each unit is in the front that crosses the rows, and in which of its slots.
//
// The rows are sorted along the first input, and cut into panels. A unit is taken as zero beyond its reach, so it
// enters the front at the first panel that it touches, and leaves after the last. On a circle, one that reaches past
// an end touches them all. Under a serial noise, a panel also holds the places of the rows that come before its own.
#pragma once

#include <algorithm>
#include <cmath>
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
  int copies;  // on either side of a unit on a circle
  Lists entering, leaving;
  std::vector<int> slots;  // each column's; slot 0 is the response's
  std::vector<int> sizes;  // the slots that each panel needs, in multiples of the grain

  void plan(const Regression& data, const Matrix& centers, const Matrix& inverse_widths, int grain) {
    const int K = centers.cols(), columns = K + data.linear.rows();
    cut(data, K);
    first_.assign(columns, 0);
    last_.assign(columns, panels - 1);
    const double widths = reach_in_widths(data);
    copies = 0;
    for (int k = 0; k < K; ++k) {
      const double center = centers(0, k), reach = widths / inverse_widths(0, k);
      if (data.periodic && std::min(center, 1 - center) < reach) {
        if (inverse_widths(0, k) >= FLAT) copies = std::max<int>(copies, std::ceil(reach));
        continue;
      }
      first_[k] = count_below(highs_, center - reach);
      last_[k] = count_below(lows_, center + reach) - 1;
      if (first_[k] > last_[k]) first_[k] = last_[k] = panels;
    }
    entering.fill(first_, panels);
    leaving.fill(last_, panels);
    assign_slots(columns, grain);
  }

 private:
  std::vector<double> lows_, highs_;  // rising bounds on the first input within each panel
  std::vector<int> first_, last_;
  std::vector<char> taken_;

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
      const int stop = std::min(start + rows_per_panel, N);
      lows_[panel] = data.x(0, start);
      highs_[panel] = std::max(data.x(0, stop - 1), highs_[std::max(panel - 1, 0)]);
      for (int i = start; i < std::min<int>(stop, data.earlier.size()); ++i) {
        lows_[panel] = std::min(lows_[panel], data.x(0, data.earlier[i]));
        highs_[panel] = std::max(highs_[panel], data.x(0, data.earlier[i]));
      }
    }
    for (int panel = panels - 2; panel >= 0; --panel) lows_[panel] = std::min(lows_[panel], lows_[panel + 1]);
  }

  // Each column takes the lowest slot that is free.
  void assign_slots(int columns, int grain) {
    taken_.assign(columns + 2, false);
    taken_[0] = true;
    slots.resize(columns);
    sizes.resize(panels);
    for (int panel = 0, top = 0; panel < panels; ++panel) {
      for (int n = entering.begin(panel), slot = 0; n < entering.ends[panel]; ++n) {
        while (taken_[slot]) ++slot;
        taken_[slots[entering.columns[n]] = slot] = true;
        top = std::max(top, slot);
      }
      sizes[panel] = round_up(top + 1, grain);
      for (int n = leaving.begin(panel); n < leaving.ends[panel]; ++n) taken_[slots[leaving.columns[n]]] = false;
      while (!taken_[top]) --top;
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
