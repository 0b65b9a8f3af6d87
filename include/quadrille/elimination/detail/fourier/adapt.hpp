// The messages that an adapted basis is built on: sum-product BP with a floor under every message.
//
// Any positive messages give the exact sum, so these are chosen for a short expansion and not for BP's own sake. Where
// zeros drive plain BP to beliefs of 0 and 1, the basis function of an excluded label grows without bound; the floor
// keeps each factor's word on a label finite, and so stops a loop of hard constraints from talking itself into
// certainty.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "quadrille/core/detail/budget.hpp"
#include "quadrille/core/detail/random.hpp"
#include "quadrille/core/detail/semiring.hpp"
#include "quadrille/elimination/detail/fourier/residual.hpp"

namespace quadrille::detail::spectral::QUADRILLE_ISA {

struct AdaptOptions {
  double floor = 1e-12;     // Of a message, relative to its largest entry.
  double tolerance = 1e-3;  // On the change of a log message.
  int sweeps = 100;
  int restarts = 0;  // From other beliefs, since BP may settle in a minor mode. The greatest Bethe estimate wins.
  std::uint64_t seed = 0;
  double seconds = infinity;  // After which the messages serve as they are.
};

/// Works on weights and not on costs, so a table entry takes two multiplications and no exponential.
QUADRILLE_ON_DEMAND
class FlooredBp {
 public:
  FlooredBp(const TableModel& model, const AdaptOptions& options, Run& run)
      : model_(model),
        options_(options),
        run_(run),
        meter_(run, "bp", 64.0 * options.sweeps * static_cast<double>(model.tables.size())) {
    for (const CostTable& table : model.tables) {
      const double least = std::ranges::min(table.costs);
      std::vector<double>& weights = weights_.emplace_back();
      for (const double cost : table.costs) weights.push_back(cost < infinity ? std::exp(least - cost) : 0);
    }
  }

  [[nodiscard]] TableMessages best_messages() {
    Random random(options_.seed);
    const double deadline = run_.seconds() + options_.seconds;
    TableMessages best;
    double best_log_z = -infinity;
    for (int attempt = 0; attempt == 0 || (attempt <= options_.restarts && run_.seconds() < deadline); ++attempt) {
      reset(attempt, random);
      bool converged = false;
      for (int k = 0; k == 0 || (k < options_.sweeps && !converged && run_.seconds() < deadline); ++k) {
        converged = sweep(k) < options_.tolerance;
      }
      const double log_z = converged ? bethe() : -infinity;
      if (attempt == 0 || log_z > best_log_z + 0.01) {
        best = messages_;
        best_log_z = log_z;
      }
      if (attempt > 0 && best_log_z == -infinity) break;
    }
    return best;
  }

 private:
  static constexpr double damping = 0.3;

  /// The first start is flat. The next two lean all variables to label 0 and to label 1, which finds both phases of an
  /// attractive model, and the rest are random.
  void reset(int attempt, Random& random) {
    std::vector<std::vector<double>> leanings;
    beliefs_.clear();
    for (const int labels : model_.labels) {
      beliefs_.emplace_back(labels);
      std::vector<double>& leaning = leanings.emplace_back(labels);
      for (int label = 0; attempt > 0 && label < labels; ++label) {
        leaning[label] = attempt > 2 ? 2 * random.uniform() : label == attempt - 1 ? 0 : 4;
      }
    }
    messages_.assign(model_.tables.size(), {});
    for (std::size_t a = 0; a < messages_.size(); ++a) {
      for (const int variable : model_.tables[a].scope) {
        messages_[a].insert(messages_[a].end(), leanings[variable].begin(), leanings[variable].end());
        std::ranges::transform(beliefs_[variable], leanings[variable], beliefs_[variable].begin(), std::plus());
      }
    }
  }

  // NOLINTNEXTLINE(misc-no-recursion)
  double walk(std::span<const int> scope, const double*& weights, double before, const double* in, double* out) const {
    const int labels = model_.labels[scope[0]];
    double total = 0;
    for (int label = 0; label < labels; ++label) {
      const double after = scope.size() == 1
                               ? *weights++
                               : walk(scope.subspan(1), weights, before * in[label], in + labels, out + labels);
      out[label] += before * after;
      total += in[label] * after;
    }
    return total;
  }

  /// Leaves the table's new messages in `out_`, and returns the log of its sum under the incoming ones.
  double visit(std::size_t a) {
    in_ = messages_[a];
    out_.assign(in_.size(), 0);
    double log_scale = 0;
    std::span<double> rest = in_;
    for (const int variable : model_.tables[a].scope) {
      const std::span<double> in = rest.first(beliefs_[variable].size());
      std::ranges::transform(beliefs_[variable], in, in.begin(), std::minus());
      const double least = std::ranges::min(in);
      for (double& entry : in) entry = entry == least ? 1 : std::exp(least - entry);
      log_scale -= least;
      rest = rest.subspan(in.size());
    }
    const double* weights = weights_[a].data();
    meter_.advance(8 * static_cast<double>(weights_[a].size() + 4 * in_.size()));
    return log_scale + std::log(walk(model_.tables[a].scope, weights, 1, in_.data(), out_.data()));
  }

  /// Returns the largest change of a message.
  double sweep(int number) {
    double change = 0;
    for (std::size_t k = 0; k < messages_.size(); ++k) {
      const std::size_t a = number % 2 == 0 ? k : messages_.size() - 1 - k;
      const bool unary = model_.tables[a].scope.size() == 1;
      if (unary && number > 0) continue;
      visit(a);
      std::size_t place = 0;
      for (const int variable : model_.tables[a].scope) {
        const double largest = std::ranges::max(std::span(out_).subspan(place, beliefs_[variable].size()));
        for (double& belief : beliefs_[variable]) {
          const double share = largest > 0 ? out_[place] / largest : 1;
          const double step = -std::log(share + (unary ? 1e-30 : options_.floor)) - messages_[a][place];
          const double taken = unary || number == 0 ? step : (1 - damping) * step;
          messages_[a][place++] += taken;
          belief += taken;
          change = std::max(change, std::abs(step));
        }
      }
    }
    return change;
  }

  /// The Bethe estimate of ln Z, less a constant of the model.
  double bethe() {
    double log_z = 0;
    for (const std::vector<double>& belief : beliefs_) log_z -= merge_all<SumProduct>(belief);
    for (std::size_t a = 0; a < messages_.size(); ++a) {
      log_z += visit(a);
      for (const int variable : model_.tables[a].scope) log_z += merge_all<SumProduct>(beliefs_[variable]);
    }
    return log_z;
  }

  const TableModel& model_;
  AdaptOptions options_;
  Run& run_;
  WorkMeter meter_;
  std::vector<std::vector<double>> weights_;
  std::vector<std::vector<double>> beliefs_;
  TableMessages messages_;
  std::vector<double> in_, out_;
};

}  // namespace quadrille::detail::spectral::QUADRILLE_ISA
