// Mini-bucket elimination (Dechter and Rish, 2003), and its weighted form with moment matching (Liu and Ihler, 2011).
#pragma once

#include <iterator>
#include <memory>
#include <numeric>

#include "quadrille/core/detail/sort.hpp"
#include "quadrille/elimination/detail/dense/contract.hpp"
#include "quadrille/elimination/detail/loop.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Some of a bucket's tables. All scopes ascend, so `scope` starts with the bucket's variable.
struct MiniBucket {
  std::vector<int> scope;
  std::vector<std::size_t> members;
};

/// Largest first, each table joins the part that it enlarges least, if that part's message stays within `terms`.
QUADRILLE_ON_DEMAND
std::vector<MiniBucket> split_bucket(std::span<const int> labels, std::span<const std::span<const int>> scopes,
                                     double terms, Run* run) {
  std::vector<std::size_t> by_size(scopes.size());
  std::iota(by_size.begin(), by_size.end(), std::size_t{0});
  sort_by(by_size, [&](std::size_t k) { return -entries_over(labels, scopes[k]); });
  std::vector<MiniBucket> parts;
  for (const std::size_t k : by_size) {
    tick(run, 50 * static_cast<double>(parts.size()));
    std::size_t best = parts.size();
    double least_growth = infinity;
    for (std::size_t p = 0; p < parts.size() && least_growth > 1; ++p) {
      double growth = 1;
      for (const int variable : scopes[k])
        growth *= std::ranges::binary_search(parts[p].scope, variable) ? 1 : labels[variable];
      const double message = growth * entries_over(labels, std::span(parts[p].scope).subspan(1));
      if (growth >= least_growth || (growth > 1 && message > terms)) continue;
      least_growth = growth;
      best = p;
    }
    if (best == parts.size()) parts.emplace_back();
    parts[best].scope = united(parts[best].scope, scopes[k]);
    parts[best].members.push_back(k);
  }
  return parts;
}

/// The scope of a part's message. A factor that is too large by itself also loses the variables that are next due.
QUADRILLE_ON_DEMAND
std::span<const int> message_scope(std::span<const int> labels, const MiniBucket& part, double terms) {
  std::span<const int> scope = std::span(part.scope).subspan(1);
  while (entries_over(labels, scope) > terms) scope = scope.subspan(1);
  return scope;
}

/// A dry run of `MiniBucketPass` on scopes, for the model in the order of elimination.
QUADRILLE_ON_DEMAND
class MiniBucketCost {
 public:
  using Message = std::vector<int>;

  /// Throws `Stopped` when `run` ends.
  MiniBucketCost(const TableModel& model, double terms, Run* run = nullptr)
      : labels_(model.labels), terms_(terms), run_(run) {
    detail::eliminate(model, *this, run);
  }

  [[nodiscard]] double operations() const { return operations_; }
  [[nodiscard]] double bytes(bool keeping_messages) const {
    constexpr double bytes_per_table = 400;  // Beside its entries.
    const double tables = keeping_messages ? total_tables_ : peak_tables_;
    return (peak_ + (keeping_messages ? total_ : 0)) * sizeof(double) + charged(bytes_per_table * tables);
  }

  Message message_of(const CostTable& table) { return hold(table.scope); }
  [[nodiscard]] static std::span<const int> scope(const Message& message) { return message; }

  bool eliminate(int /*variable*/, const std::vector<Message>& bucket, std::vector<Message>& out) {
    const std::vector<std::span<const int>> scopes(bucket.begin(), bucket.end());
    const std::vector<MiniBucket> parts = split_bucket(labels_, scopes, terms_, run_);
    double smallest = parts.size() > 1 ? infinity : 0;
    for (const MiniBucket& part : parts) {
      operations_ += cost_model::walk + entries_over(labels_, part.scope);
      smallest = std::min(smallest, entries_over(labels_, part.scope));
      const std::span<const int> message = message_scope(labels_, part, terms_);
      if (!message.empty()) out.push_back(hold(message));
    }
    // Matching holds a table for each part, and two more, none larger than the smallest part.
    peak_ = std::max(peak_, held_ + smallest * static_cast<double>(parts.size() + 2));
    for (const Message& input : bucket) held_ -= entries_over(labels_, input);
    peak_tables_ = std::max(peak_tables_, held_tables_);
    held_tables_ -= static_cast<double>(bucket.size());
    return true;
  }

 private:
  Message hold(std::span<const int> scope) {
    held_ += entries_over(labels_, scope);
    total_ += entries_over(labels_, scope);
    ++held_tables_;
    ++total_tables_;
    return {scope.begin(), scope.end()};
  }

  std::span<const int> labels_;
  double terms_;
  Run* run_;
  double operations_ = 0;
  double held_ = 0, peak_ = 0, total_ = 0;  // Entries.
  double held_tables_ = 0, peak_tables_ = 0, total_tables_ = 0;
};

/// Costs on the variables that all parts share, which sum to 0 and give every part the mean of their beliefs there.
QUADRILLE_ON_DEMAND
std::vector<DenseTable> match_moments(std::span<const int> labels, std::span<const MiniBucket> parts,
                                      std::span<const TableList> inputs, double temperature, WorkMeter& meter) {
  std::vector<int> shared = parts.front().scope;
  for (const MiniBucket& part : parts) {
    std::erase_if(shared, [&](int variable) { return !std::ranges::binary_search(part.scope, variable); });
  }
  std::vector<DenseTable> shifts;
  shifts.reserve(parts.size());
  for (std::size_t p = 0; p < parts.size(); ++p) {
    shifts.push_back(contract(labels, inputs[p], shared, temperature, meter));
  }
  const DenseTable total = contract(labels, list_of(shifts), shared, 0, meter);
  for (DenseTable& shift : shifts) {
    with_kernels([&](auto bytes) { DenseKernels<bytes()>::shift_to_mean(shift, total, parts.size()); });
  }
  return shifts;
}

/// How the parts of a split bucket are relaxed.
enum class Relaxation : std::uint8_t {
  plain_sum,     ///< The first part is summed, and the others maximised.
  weighted_sum,  ///< Hoelder's inequality with equal weights, after moment matching.
  minimum        ///< Each part is minimised, after matching their min-marginals.
};

/// What a bucket sends on.
struct RelaxedBucket {
  std::vector<DenseTable> messages;  ///< One for each part.
  bool exact = true;                 ///< Whether it was neither split nor cut.
};

/// Eliminates the first variable of some tables, which they share, with at most `terms` entries in a message.
QUADRILLE_ON_DEMAND
RelaxedBucket relax_bucket(std::span<const int> labels, const TableList& bucket, double terms, Relaxation relaxation,
                           WorkMeter& meter) {
  std::vector<std::span<const int>> scopes;
  scopes.reserve(bucket.size());
  for (const DenseTable* table : bucket) scopes.emplace_back(table->scope);
  const std::vector<MiniBucket> parts = split_bucket(labels, scopes, terms, &meter.run());
  std::vector<TableList> inputs(parts.size());
  for (std::size_t p = 0; p < parts.size(); ++p) {
    for (const std::size_t member : parts[p].members) inputs[p].push_back(bucket[member]);
  }
  const auto temperature = [&](std::size_t part) {
    if (relaxation == Relaxation::weighted_sum) return 1 / static_cast<double>(parts.size());
    return relaxation == Relaxation::plain_sum && part == 0 ? 1.0 : 0.0;
  };
  std::vector<DenseTable> shifts;
  if (parts.size() > 1 && relaxation != Relaxation::plain_sum) {
    shifts = match_moments(labels, parts, inputs, temperature(0), meter);
  }

  RelaxedBucket relaxed{{}, parts.size() < 2};
  relaxed.messages.reserve(parts.size());
  for (std::size_t p = 0; p < parts.size(); ++p) {
    if (!shifts.empty()) inputs[p].push_back(&shifts[p]);
    const MiniBucket& part = parts[p];
    DenseTable message = contract(labels, inputs[p], {part.scope.begin() + 1, part.scope.end()}, temperature(p), meter);
    if (const auto scope = message_scope(labels, part, terms); scope.size() < message.scope.size()) {
      message = contract(labels, {&message}, {scope.begin(), scope.end()}, 0, meter);
      relaxed.exact = false;
    }
    relaxed.messages.push_back(std::move(message));
  }
  return relaxed;
}

/// One pass. The model must be numbered in the order of elimination, with ascending scopes, none empty. It must outlive
/// this.
QUADRILLE_ON_DEMAND
class MiniBucketPass {
 public:
  using Message = std::shared_ptr<const DenseTable>;

  /// Runs the pass, with at most `terms` entries in a message. Throws `Stopped` when the run ends.
  MiniBucketPass(const TableModel& model, double terms, Relaxation relaxation, WorkMeter& meter)
      : labels_(model.labels), terms_(terms), relaxation_(relaxation), meter_(meter), bound_(model.constant) {
    detail::eliminate(model, *this, &meter.run());
  }

  /// A lower bound on the least energy, or on -ln Z.
  [[nodiscard]] double bound() const { return bound_; }
  /// Whether nothing was relaxed, so that the bound is the answer.
  [[nodiscard]] bool exact() const { return exact_; }

  /// Under `Relaxation::minimum` with a finite bound: the factors and messages whose first variable this is, and the
  /// messages that it sent, numbers among them. A search that labels the variables from last to first starts from
  /// `bound()`, and at each variable adds the first and subtracts the second. That never overestimates the best
  /// completion, and ends at the energy.
  [[nodiscard]] const std::vector<Message>& received(int variable) const { return received_[variable]; }
  [[nodiscard]] const std::vector<Message>& sent(int variable) const { return sent_[variable]; }

  /// The first finite labelling of that search, which tries the cheapest label first. If it meets too many dead
  /// ends, the labelling is a forbidden one.
  [[nodiscard]] std::vector<int> greedy_labels() const {
    const int size = static_cast<int>(labels_.size());
    constexpr std::pair untried(-infinity, 0);
    std::vector<std::pair<double, int>> tried(size, untried);  // The cost and the label of the latest try.
    std::vector<int> labelling(size);
    int retreats = 1 << 16;
    for (int variable = size - 1; variable >= 0 && variable < size && retreats > 0;) {
      meter_.run().tick(20.0 * labels_[variable] * received(variable).size());
      std::pair next(infinity, 0);
      for (int& label = labelling[variable] = 0; label < labels_[variable]; ++label) {
        double cost = 0;
        for (const Message& table : received(variable))
          cost += table->cost(offset_of(labels_, table->scope, labelling));
        if (std::pair(cost, label) > tried[variable]) next = std::min(next, {cost, label});
      }
      const bool dead_end = next.first == infinity;
      labelling[variable] = next.second;
      tried[variable] = dead_end ? untried : next;
      retreats -= dead_end ? 1 : 0;
      variable += dead_end ? 1 : -1;
    }
    return labelling;
  }

  [[nodiscard]] static std::span<const int> scope(const Message& message) { return message->scope; }
  static Message message_of(const CostTable& table) {
    return std::make_shared<DenseTable>(dense_costs(table.scope, table.costs));
  }

  bool eliminate(int variable, std::vector<Message> bucket, std::vector<Message>& out) {
    if (bucket.empty() && relaxation_ != Relaxation::minimum) bound_ -= std::log(labels_[variable]);
    TableList tables;
    tables.reserve(bucket.size());
    for (const Message& table : bucket) tables.push_back(table.get());
    RelaxedBucket relaxed = relax_bucket(labels_, tables, terms_, relaxation_, meter_);
    std::vector<Message> messages;
    for (DenseTable& table : relaxed.messages) {
      const Message& message = messages.emplace_back(std::make_shared<DenseTable>(std::move(table)));
      if (message->all_forbidden()) bound_ = infinity;
      if (message->scope.empty()) bound_ += message->cost(0);
      if (!message->scope.empty()) out.push_back(message);
    }
    exact_ = exact_ && relaxed.exact;
    if (relaxation_ == Relaxation::minimum) {
      received_.push_back(std::move(bucket));
      sent_.push_back(std::move(messages));
    }
    return bound_ < infinity;
  }

 private:
  std::span<const int> labels_;
  double terms_;
  Relaxation relaxation_;
  WorkMeter& meter_;
  double bound_;
  bool exact_ = true;
  std::vector<std::vector<Message>> received_, sent_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
