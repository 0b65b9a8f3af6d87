// An estimate of Z where hard constraints defeat other samplers and a count would take too long: importance sampling
// down the tree of the count, with a search that keeps it out of dead ends (Gogate and Dechter, AIJ 2011), and exact
// sums of the components that have become small.
#pragma once

#include "quadrille/elimination/detail/exact_plan.hpp"
#include "quadrille/search/detail/count/counter.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The mean of some samples, each of which is an unbiased estimate of Z.
struct SampledSum {
  double log_z = -infinity;
  /// The standard error of `log_z`, by the spread of the samples. A rare heavy sample that has not come up yet is not
  /// in it, so the estimate tends to be too low, and by several times this.
  double error = infinity;
  double effective_samples = 0;  ///< The square of the sum of their weights, over the sum of the squares.
  int samples = 0;
  bool exact = false;  ///< One of them left nothing out, and stands alone.
  Distributions marginals = {};
};

/// A label is drawn by the cost that it splits off, plus a learned score for each label that it settles. After each
/// sample the scores take a step that lowers the variance of the log weights (Richter et al., NeurIPS 2020).
QUADRILLE_ON_DEMAND
class CountSampler {
 public:
  /// It takes over a counter that has not begun, which must outlive it.
  CountSampler(Counter<>& counter, Query query, std::uint64_t seed)
      : counter_(counter), labels_(counter.labelling().model().rest.labels), query_(query), random_(seed) {
    std::size_t events = 0;
    for (const int count : labels_) first_events_.push_back(std::exchange(events, events + count + 1));
    scores_.resize(events);
    gradient_.resize(events);
  }

  /// Samples for about `effort` nanoseconds of counted work. The first quarter only trains the scores. Throws as
  /// `Counter` does, and `result` then has the samples so far.
  void run(double effort, WorkMeter& meter) {
    const double start = spent();
    const double each = effort / wanted_samples;
    const auto propose = [&](const OpenComponent& component) { return draw(component, each, meter); };
    for (double begun = start; spent() < start + effort && !result_.exact;) {
      const std::optional<double> cost = counter_.advance(each, meter, propose);
      // The exact sums may take a few times as long as the draws. Their size can change within a sample: whatever was
      // drawn before, the rest of it is unbiased.
      const bool slow = spent() - begun > std::max(each, 3 * drawing_work_);
      if (slow) exact_size_ = std::max(1.0, 0.95 * exact_size_);
      if (!cost) continue;
      if (!slow) exact_size_ *= 1.05;
      if (counter_.was_exact() || begun > start + effort / 4) record(-*cost);
      train(-*cost);
      begun = spent();
      drawing_work_ = 0;
      careful_samples_ = *cost == infinity ? 8 : std::max(0, careful_samples_ - 1);
    }
  }

  [[nodiscard]] const SampledSum& result() const { return result_; }

 private:
  static constexpr double wanted_samples = 2000;
  static constexpr double uniform_share = 0.1;  // Of each draw, so that no label is ever too rare.
  static constexpr double step_size = 0.3, most_surprise = 4;

  /// A label that the clauses allow, and its range of `events_`.
  struct Choice {
    int label;
    std::size_t first_event, end_event;
  };

  [[nodiscard]] double spent() const { return counter_.spent() + searched_; }

  // Sets `choices_` to the labels that a search of `effort` cannot refute, and returns a guess at the cost of each.
  std::vector<double> look_ahead(const OpenComponent& component, double effort, WorkMeter& meter) {
    PartialLabelling<>& labelling = counter_.labelling();
    const PartialLabelling<>::Mark mark = labelling.mark();
    std::vector<double> guesses;
    choices_.clear();
    events_.clear();
    for (int label = 0; label < labels_[component.pivot]; ++label, labelling.undo(mark)) {
      double guess = labelling.choose({component.pivot, label}, counter_.variables(component));
      double work = labelling.take_work();
      bool refuted = guess == infinity;
      if (!refuted && careful_samples_ > 0) {
        double left = effort;
        refuted = labelling.clauses().search_under_decisions(left, meter) == ClauseSearch<>::Outcome::impossible;
        work += effort - left;
      }
      searched_ += work;
      drawing_work_ += work + 50 * component.size();  // The latter for the split that follows.
      if (refuted) continue;
      const std::size_t first = events_.size();
      for (const int variable : labelling.settled_since(mark)) {
        guess -= scores_[events_.emplace_back(first_events_[variable] + labelling.label(variable))];
      }
      choices_.push_back({label, first, events_.size()});
      guesses.push_back(guess);
    }
    return guesses;
  }

  std::optional<DrawnLabel> draw(const OpenComponent& component, double effort, WorkMeter& meter) {
    if (component.size() <= exact_size_) return std::nullopt;
    const std::vector<double> guesses = look_ahead(component, effort, meter);
    if (guesses.empty()) return std::nullopt;
    if (guesses.size() == 1) return DrawnLabel{choices_.front().label, 1};
    const std::vector<double> shares = distribution_of(guesses);
    const auto probability = [&](std::size_t k) {
      return (1 - uniform_share) * shares[k] + uniform_share / static_cast<double>(shares.size());
    };
    std::size_t drawn = 0;
    double rest = random_.uniform();
    while (drawn + 1 < shares.size() && rest >= probability(drawn)) rest -= probability(drawn++);
    for (std::size_t k = 0; k < shares.size(); ++k) {
      const double slope = ((k == drawn ? 1 : 0) - shares[k]) * shares[drawn] / probability(drawn);
      for (std::size_t e = choices_[k].first_event; e < choices_[k].end_event; ++e) gradient_[events_[e]] += slope;
    }
    return DrawnLabel{choices_[drawn].label, probability(drawn)};
  }

  // `gradient_` is that of the sample's log probability. A sample that is heavier than usual should be more likely.
  void train(double log_weight) {
    if (log_weight > -infinity) {
      if (usual_log_weight_ == -infinity) usual_log_weight_ = log_weight;
      const double surprise = log_weight - usual_log_weight_;
      usual_log_weight_ += 0.1 * surprise;
      const double norm = std::inner_product(gradient_.begin(), gradient_.end(), gradient_.begin(), 1.0);
      const double step = step_size * std::clamp(surprise, -most_surprise, most_surprise) / norm;
      for (std::size_t e = 0; e < scores_.size(); ++e) scores_[e] += step * gradient_[e];
    }
    std::fill(gradient_.begin(), gradient_.end(), 0.0);
  }

  void record(double log_weight) {
    Distributions marginals;
    if (query_ == Query::marginals && log_weight > -infinity) marginals = counter_.marginals();
    if (counter_.was_exact()) {
      result_ = {log_weight, 0, 1, 1, true, std::move(marginals)};
      return;
    }
    total_cost_ = SumProduct::merge(total_cost_, -log_weight);
    if (!marginals.empty()) blend(result_.marginals, std::move(marginals), std::exp(log_weight + total_cost_));
    squares_cost_ = SumProduct::merge(squares_cost_, -2 * log_weight);
    const double count = ++result_.samples;
    result_.log_z = -total_cost_ - std::log(count);
    if (total_cost_ == infinity) return;
    result_.effective_samples = std::exp(squares_cost_ - 2 * total_cost_);
    if (count > 1) result_.error = std::sqrt(std::max(0.0, count / result_.effective_samples - 1) / (count - 1));
  }

  Counter<>& counter_;
  std::span<const int> labels_;
  Query query_;
  Random random_;
  std::vector<std::size_t> first_events_, events_;
  std::vector<Choice> choices_;
  std::vector<double> scores_, gradient_;
  double exact_size_ = 16;   // Components up to this size are summed exactly. It follows the work of a sample.
  int careful_samples_ = 0;  // So many more samples search ahead, since one has met a dead end.
  double searched_ = 0, drawing_work_ = 0, usual_log_weight_ = -infinity;
  double total_cost_ = infinity, squares_cost_ = infinity;  // -ln of the sum of the weights, and of their squares.
  SampledSum result_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
