// The one operation of Fourier elimination: multiply some messages, and take the expectation over some variables.
// It stays in dense tables while the result fits the budget, which is exact, fast and free of cancellation.
#pragma once

#include <deque>
#include <variant>

#include "quadrille/core/detail/sort.hpp"
#include "quadrille/elimination/detail/dense/contract.hpp"
#include "quadrille/elimination/detail/fourier/product.hpp"
#include "quadrille/elimination/detail/fourier/residual.hpp"

namespace quadrille::detail::spectral::QUADRILLE_ISA {

/// Dense messages are always exact on the way forward.
using Message = std::variant<DenseTable, Spectrum>;
using MessageList = std::vector<const Message*>;

QUADRILLE_ON_DEMAND
const std::vector<int>& scope_of(const Message& message) {
  return std::visit([](const auto& form) -> const std::vector<int>& { return form.scope; }, message);
}

QUADRILLE_ON_DEMAND
std::vector<int> joint_scope(std::span<const Message* const> messages) {
  std::vector<int> joint;
  for (const Message* message : messages) joint = united(joint, scope_of(*message));
  return joint;
}

/// Combines messages of either form, within a limit on the terms.
QUADRILLE_ON_DEMAND
class Combiner {
 public:
  static constexpr double work_per_term = 32;  // In entries of dense tables.

  Combiner(const Residual<>& residual, const Truncation& truncation, WorkMeter& meter)
      : residual_(residual),
        space_(residual.space()),
        budget_(truncation.terms),
        meter_(meter),
        multiplier_(space_, residual.implications(), truncation, meter.run()) {}

  [[nodiscard]] const Losses& losses() const { return multiplier_.losses(); }

  /// The expectation of the product of `inputs` over all variables but those of `kept`, which ascend.
  [[nodiscard]] Message combine(const MessageList& inputs, std::span<const int> kept) {
    const std::vector<int> joint = joint_scope(inputs);
    const std::vector<int> summed = without(joint, kept);
    std::vector<int> scope = common(joint, kept);
    TableList tables;
    std::vector<const Spectrum*> spectra;
    for (const Message* input : inputs) {
      if (const auto* table = std::get_if<DenseTable>(input)) tables.push_back(table);
      if (const auto* spectrum = std::get_if<Spectrum>(input)) spectra.push_back(spectrum);
    }
    if (!spectra.empty() || !fits_dense(tables, summed, scope)) return combine_sparse(tables, spectra, summed);

    std::vector<DenseTable> priors;
    priors.reserve(summed.size());
    for (const int variable : summed) priors.push_back(residual_.prior(variable));
    for (const DenseTable& prior : priors) tables.push_back(&prior);
    DenseTable table = contract(residual_.model().labels, tables, std::move(scope), 1, meter_);
    if (table.entries.size() <= budget_ || table.all_forbidden()) return table;
    return truncated(table, budget_);
  }

  [[nodiscard]] Spectrum truncated(const DenseTable& table, std::size_t most) {
    std::vector<double> weights(table.entries.data(), table.entries.data() + table.entries.size());
    double log_scale = -table.offset;
    if (!table.holds_weights) {
      const double least = table.all_forbidden() ? 0 : table.extremes.low;
      for (double& entry : weights)
        entry = entry < infinity ? std::max(std::exp(least - entry), Space<>::least_positive) : 0;
      log_scale -= least;
    }
    meter_.run().tick(work_per_term * static_cast<double>(weights.size()));
    Spectrum spectrum = space_.expand(table.scope, std::move(weights), log_scale);
    multiplier_.truncate(spectrum, most);
    return spectrum;
  }

 private:
  /// A product within a bucket may be larger than a message, since the sum that follows removes many of its terms.
  [[nodiscard]] std::size_t working_terms() const { return 2 * budget_; }

  [[nodiscard]] bool fits_dense(const TableList& tables, std::span<const int> summed,
                                std::span<const int> scope) const {
    double room = 8 * static_cast<double>(budget_);
    for (const DenseTable* table : tables) room = std::max(room, static_cast<double>(table->entries.size()));
    int labels = 8;
    for (const int variable : summed) labels = std::max(labels, residual_.model().labels[variable]);
    return space_.entries(scope) <= room && space_.entries(scope) * space_.entries(summed) <= room * labels;
  }

  /// Multiplies tables with each other first, wherever that spares a truncated product and costs less than it would.
  [[nodiscard]] std::deque<Spectrum> expand_tables(TableList tables, bool beside_spectra) {
    struct Group {
      std::vector<int> scope;
      TableList members;
    };
    sort_by(tables, [](const DenseTable* table) { return -static_cast<double>(table->entries.size()); });
    std::vector<Group> groups;
    for (const DenseTable* table : tables) {
      const bool cheap_alone = beside_spectra && table->entries.size() <= few_terms;
      const double room = std::max(64.0, cheap_alone ? 0 : 8 * static_cast<double>(budget_));
      const auto group = std::ranges::find_if(groups, [&](const Group& candidate) {
        return space_.entries(united(candidate.scope, table->scope)) <= std::max(room, space_.entries(candidate.scope));
      });
      Group& home = group == groups.end() ? groups.emplace_back() : *group;
      home.scope = united(home.scope, table->scope);
      home.members.push_back(table);
    }
    std::deque<Spectrum> expanded;
    const std::size_t most = std::max<std::size_t>(4 * budget_, 256);
    for (const auto& [scope, members] : groups) {
      expanded.push_back(members.size() == 1
                             ? truncated(*members[0], most)
                             : truncated(contract(residual_.model().labels, members, scope, 1, meter_), most));
    }
    return expanded;
  }

  [[nodiscard]] Spectrum combine_sparse(const TableList& tables, std::vector<const Spectrum*> factors,
                                        std::span<const int> summed) {
    std::deque<Spectrum> expanded = expand_tables(tables, !factors.empty());
    if (factors.size() + expanded.size() == 1) expanded.push_back(unit_spectrum(space_));
    for (const Spectrum& spectrum : expanded) factors.push_back(&spectrum);
    // The small factors go onto the least of the large ones, so that the costliest product is the one fused with the
    // sum.
    sort_by(factors, [](const Spectrum* factor) { return factor->terms.size(); });
    const auto large = std::partition_point(factors.begin(), factors.end() - 1,
                                            [](const Spectrum* factor) { return factor->terms.size() <= few_terms; });
    std::rotate(factors.begin(), large, large + 1);

    // A variable is summed in the last product that holds it.
    std::vector<std::vector<int>> due(factors.size());
    std::vector<int> pending(summed.begin(), summed.end());
    for (std::size_t k = factors.size() - 1; k > 0; --k) {
      due[k] = k == 1 ? pending : common(pending, factors[k]->scope);
      pending = without(pending, due[k]);
    }
    Spectrum product;
    for (std::size_t k = 1; k < factors.size(); ++k) {
      const Spectrum& left = k == 1 ? *factors[0] : product;
      meter_.advance(work_per_term * static_cast<double>(left.terms.size() + factors[k]->terms.size()));
      product = multiplier_.multiply(left, *factors[k], due[k], k + 1 == factors.size() ? budget_ : working_terms());
    }
    return product;
  }

  static constexpr std::size_t few_terms = 128;

  const Residual<>& residual_;
  const Space<>& space_;
  std::size_t budget_;
  WorkMeter& meter_;
  Multiplier<> multiplier_;
};

}  // namespace quadrille::detail::spectral::QUADRILLE_ISA
