// Elimination at one budget of terms: the step that the shared loop calls, and the backward pass for marginals.
#pragma once

#include <memory>
#include <optional>

#include "quadrille/elimination/detail/fourier/combine.hpp"
#include "quadrille/elimination/detail/loop.hpp"

namespace quadrille::detail::spectral::QUADRILLE_ISA {

/// What one pass found.
struct PassResult {
  double log_z = 0;         // Of the magnitude.
  bool positive = true;     // No connected part has an estimate of 0 or less.
  bool infeasible = false;  // An exact table proved that Z is 0.
  bool dense = true;        // No message left the dense tables.
  Losses losses = {};
  Distributions marginals;
  bool whole_marginals = true;  // The backward pass dropped nothing either.
};

/// Takes the expectation of the residuals, bucket by bucket.
QUADRILLE_ON_DEMAND
class Pass {
 public:
  struct Node;
  using Message = std::unique_ptr<Node>;

  /// A message, and the bucket that it came from; a factor of the model has none.
  struct Node {
    spectral::Message content;
    std::size_t bucket = no_bucket;
  };

  Pass(const Residual<>& residual, const Truncation& truncation, bool marginals, WorkMeter& meter)
      : residual_(residual),
        truncation_(truncation),
        marginals_(marginals),
        meter_(meter),
        combiner_(std::in_place, residual, truncation, meter),
        holders_(residual.model().labels.size()) {}

  /// Throws `Stopped` when the run ends.
  [[nodiscard]] PassResult run() && {
    const TableModel& model = residual_.model();
    result_.log_z = -model.constant;
    for (const CostTable& table : model.tables) {
      meter_.run().tick(30);
      if (std::all_of(table.costs.begin(), table.costs.end(), [](double cost) { return cost == infinity; }))
        return infeasible();
      for (const int variable : table.scope) ++holders_[variable];
    }
    detail::eliminate(model, *this, &meter_.run());
    result_.losses = combiner_->losses();
    if (marginals_ && result_.positive) find_marginals();
    return std::move(result_);
  }

  static std::span<const int> scope(const Message& message) { return scope_of(message->content); }

  /// One term keeps nothing of a factor but its mean, which at a fixed point of BP gives the Bethe estimate.
  Message message_of(const CostTable& table) {
    DenseTable dense = dense_costs(table.scope, table.costs);
    if (truncation_.terms > 1 || table.scope.size() == 1) return std::make_unique<Node>(Node{std::move(dense)});
    result_.dense = false;
    return std::make_unique<Node>(Node{combiner_->truncated(dense, 1)});
  }

  /// Sums out, with the bucket's own variable, every other that no message outside the bucket holds.
  bool eliminate(int /*variable*/, std::vector<Message> bucket, std::vector<Message>& out) {
    if (bucket.empty()) return true;
    MessageList inputs;
    for (const Message& message : bucket) {
      inputs.push_back(&message->content);
      for (const int variable : scope(message)) --holders_[variable];
    }
    std::vector<int> kept;
    std::vector<int> summed;
    for (const int variable : joint_scope(inputs)) (holders_[variable] > 0 ? kept : summed).push_back(variable);
    spectral::Message message = combiner_->combine(inputs, kept);
    if (proves_infeasible(message)) {
      result_ = infeasible();
      return false;
    }
    send(std::move(message), buckets_.size(), out);
    if (marginals_) buckets_.push_back({std::move(bucket), std::move(summed), std::nullopt});
    return true;
  }

 private:
  static constexpr std::size_t no_bucket = std::numeric_limits<std::size_t>::max();

  struct Bucket {
    std::vector<Message> inputs;
    std::vector<int> summed;
    std::optional<spectral::Message> outside;  // The expectation of all factors that the bucket's message lacks.
  };

  static PassResult infeasible() {
    return {.log_z = -infinity, .positive = false, .infeasible = true, .marginals = {}};
  }

  [[nodiscard]] bool proves_infeasible(const spectral::Message& message) const {
    if (const auto* table = std::get_if<DenseTable>(&message)) return table->all_forbidden();
    return residual_.space().indicators() && combiner_->losses().none && std::get<Spectrum>(message).terms.empty();
  }

  void send(spectral::Message message, std::size_t bucket, std::vector<Message>& out) {
    const auto* spectrum = std::get_if<Spectrum>(&message);
    result_.dense = result_.dense && spectrum == nullptr;
    if (!scope_of(message).empty()) {
      for (const int variable : scope_of(message)) ++holders_[variable];
      out.push_back(std::make_unique<Node>(Node{.content = std::move(message), .bucket = bucket}));
    } else if (spectrum == nullptr) {
      result_.log_z -= std::get<DenseTable>(message).cost(0);
    } else {
      result_.log_z += spectrum->log_scale + std::log(std::abs(spectrum->constant()));
      result_.positive = result_.positive && spectrum->constant() > 0;
    }
  }

  /// The way back holds products over whole buckets, which are larger than their messages. Where the way forward lost
  /// nothing they get more room, so that an exact sum usually comes with exact marginals.
  void find_marginals() {
    if (result_.losses.none) truncation_.terms = std::max<std::size_t>(4 * truncation_.terms, 4096);
    combiner_.emplace(residual_, truncation_, meter_);
    result_.marginals = residual_.restore(backward());
    result_.whole_marginals = combiner_->losses().none;
  }

  [[nodiscard]] Distributions backward() {
    Distributions marginals(holders_.size());
    for (; !buckets_.empty(); buckets_.pop_back()) {
      const Bucket& bucket = buckets_.back();
      MessageList context;
      std::vector<const Node*> children;
      if (bucket.outside) context.push_back(&*bucket.outside);
      for (const Message& input : bucket.inputs) {
        input->bucket == no_bucket ? context.push_back(&input->content) : children.push_back(input.get());
      }
      MessageList all = with_contents(context, children);
      // Many factors are multiplied once, and not again for each variable; but a few lose less if left apart.
      std::optional<spectral::Message> belief;
      if (all.size() > 8 && bucket.summed.size() > 2) all = {&belief.emplace(combiner_->combine(all, bucket.summed))};
      for (const int variable : bucket.summed) marginals[variable] = marginal(all, variable);
      if (!children.empty()) descend(context, children);
    }
    for (int variable = 0; variable < std::ssize(marginals); ++variable) {
      if (marginals[variable].empty()) marginals[variable] = distribution_of(residual_.prior(variable).costs());
    }
    return marginals;
  }

  static MessageList with_contents(MessageList list, std::span<const Node* const> nodes) {
    for (const Node* node : nodes) list.push_back(&node->content);
    return list;
  }

  /// Gives each child the product of the context and all other children, by halves so that a star is not quadratic.
  void descend(const MessageList& context, std::span<const Node* const> children) {
    if (children.size() == 1) {
      if (context.empty()) return;
      buckets_[children[0]->bucket].outside =
          as_table_if_small(combiner_->combine(context, scope_of(children[0]->content)));
      return;
    }
    const std::array halves = {children.first(children.size() / 2), children.subspan(children.size() / 2)};
    for (std::size_t side = 0; side < 2; ++side) {
      const MessageList others = with_contents(context, halves[1 - side]);
      if (halves[side].size() == 1) {
        descend(others, halves[side]);
        continue;
      }
      const spectral::Message merged = combiner_->combine(others, joint_scope(with_contents({}, halves[side])));
      descend({&merged}, halves[side]);
    }
  }

  /// A true message has no negative value, so raising those to 0 can only bring it closer.
  [[nodiscard]] spectral::Message as_table_if_small(spectral::Message message, double most = 0) const {
    const auto* spectrum = std::get_if<Spectrum>(&message);
    most = std::max(most, static_cast<double>(truncation_.terms));
    if (spectrum == nullptr || residual_.space().entries(spectrum->scope) > most) return message;
    std::vector<double> costs = residual_.space().tabulate(*spectrum);
    for (double& entry : costs) entry = entry > 0 ? -std::log(entry) : infinity;
    return dense_costs(spectrum->scope, costs);
  }

  /// Empty if truncation has left nothing positive.
  [[nodiscard]] std::vector<double> marginal(const MessageList& factors, int variable) {
    const spectral::Message ratio = as_table_if_small(combiner_->combine(factors, {&variable, 1}), infinity);
    const auto& table = std::get<DenseTable>(ratio);
    if (table.all_forbidden()) return {};
    std::vector<double> costs = table.costs();
    const DenseTable prior = residual_.prior(variable);
    for (std::size_t label = 0; label < costs.size(); ++label) costs[label] += prior.cost(label);
    return distribution_of(costs);
  }

  const Residual<>& residual_;
  Truncation truncation_;
  bool marginals_;
  WorkMeter& meter_;
  std::optional<Combiner<>> combiner_;
  std::vector<int> holders_;  // For each variable, the waiting messages that hold it.
  std::vector<Bucket> buckets_;
  PassResult result_;
};

}  // namespace quadrille::detail::spectral::QUADRILLE_ISA
