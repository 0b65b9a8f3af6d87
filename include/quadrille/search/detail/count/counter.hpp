// An exact sum by conditioning on one variable after another, splitting what is left into components and remembering
// their sums, with clause learning: weighted model counting (Sang, Bacchus, Beame, Kautz and Pitassi, SAT 2004; Sang,
// Beame and Kautz, AAAI 2005). Where zeros rule out most labellings it goes far past the width that tables can hold.
#pragma once

#include <optional>

#include "quadrille/search/detail/count/component_cache.hpp"
#include "quadrille/search/detail/count/component_finder.hpp"
#include "quadrille/search/detail/count/search_graph.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The one label that a sample takes at a pivot, and the probability with which it was drawn.
struct DrawnLabel {
  int label;
  double probability;
};

/// The search. Z of a component is the sum, over the labels of its pivot, of the product over what it falls into. It
/// works on costs, so nothing overflows. It can pause between any two steps.
///
/// While some other component has no finite labelling, learned clauses may cut off labellings of the one at hand, and
/// its sum comes out too small. But then a product further up is 0. So a branch that comes to 0 takes back all that was
/// cached within it; and a sum that is not 0 proves that it has a labelling, as no sum is ever too large.
///
/// Members that work throw `Stopped` when the run ends, or `LimitExceeded` if not even an empty cache leaves room. Only
/// `bound` may be called after that.
QUADRILLE_ON_DEMAND
class Counter {
 public:
  /// Gives a label to take alone, or nothing for a component that is to be summed exactly.
  using Proposal = FunctionRef<std::optional<DrawnLabel>(const OpenComponent&)>;

  /// The model is as for `PartialLabelling`, and must outlive this. `bytes` are for the clauses, the residuals, the
  /// cache and the graph.
  Counter(const ClausalModel& model, BranchingRule rule, Query query, double bytes, Run& run)
      : labels_(model.rest.labels),
        most_bytes_(std::min(bytes, 0x1p35)),
        labelling_(model, query == Query::sum, bytes / 2, run),
        finder_(labelling_, std::move(rule)),
        cache_(run) {
    int events = 0;
    for (int variable = 0; variable < model.rest.size(); ++variable) {
      first_events_.push_back(std::exchange(events, events + labels_[variable] + 1));
      free_costs_.push_back(merge_all<SumProduct>(labelling_.unary(variable)));
    }
    frames_.reserve(labels_.size() + 1);  // So that `bound` holds even if memory runs out within a step.
    if (query == Query::marginals) graph_.emplace(events, run);
  }

  /// Goes on for about `effort` nanoseconds of counted work, and returns -ln Z if that ends it.
  std::optional<double> count(double effort, WorkMeter& meter) {
    return advance(effort, meter, [](const OpenComponent&) { return std::optional<DrawnLabel>(); });
  }

  /// The same, but where `propose` draws a label the others are left out, and the result is that of an unbiased
  /// estimate of Z. A call after the end begins anew, with the cache and the clauses as they are.
  std::optional<double> advance(double effort, WorkMeter& meter, Proposal propose) {
    if (frames_.empty()) begin();
    for (const double until = spent_ + effort; spent_ < until;) {
      if (frames_.back().branch_cost < infinity && waiting_.size() > frames_.back().first_waiting) {
        const OpenComponent component = waiting_.back();
        waiting_.pop_back();
        open_frame(component, propose(component));
      } else {
        close_branch();
      }
      if (frames_.back().labels_left > 0) {
        open_branch();
      } else if (const double cost = close_frame(); frames_.empty()) {
        return labelling_.model().rest.constant + cost;
      }
      keep_to_memory();
      const double work = 200 + labelling_.take_work() + finder_.take_work();
      spent_ += work;
      meter.advance(work);
    }
    return std::nullopt;
  }

  /// During `count`: -ln of the part of Z that is summed so far, and so an upper bound on -ln Z. A branch counts once
  /// no component of it is still to be begun.
  [[nodiscard]] double bound() const {
    double cost = infinity;
    std::size_t end_waiting = waiting_.size();
    for (std::size_t k = frames_.size(); k-- > 0;) {
      const Frame& frame = frames_[k];
      const bool complete = std::exchange(end_waiting, frame.first_waiting) == frame.first_waiting;
      const double below = k + 1 < frames_.size() ? cost : 0;
      cost = SumProduct::merge(frame.cost, complete && frame.in_branch ? frame.branch_cost + below : infinity);
    }
    return labelling_.model().rest.constant + cost;
  }

  /// After a count under `Query::marginals` that was finite.
  [[nodiscard]] Distributions marginals() {
    const std::vector<double> found = graph_->probabilities(root_);
    Distributions all;
    all.reserve(labels_.size());
    for (int variable = 0; variable < std::ssize(labels_); ++variable) {
      const std::span<const double> own = std::span(found).subspan(first_events_[variable], labels_[variable] + 1);
      const double total = std::accumulate(own.begin(), own.end(), 0.0);
      std::vector<double>& marginal = all.emplace_back(distribution_of(labelling_.unary(variable)));
      for (int l = 0; l < labels_[variable]; ++l) marginal[l] = (own[l] + own.back() * marginal[l]) / total;
    }
    return all;
  }

  [[nodiscard]] double spent() const { return spent_; }
  /// How often the cache was full.
  [[nodiscard]] int evictions() const { return evictions_; }
  /// Whether the last result of `advance` left no label out.
  [[nodiscard]] bool was_exact() const { return was_exact_; }
  [[nodiscard]] PartialLabelling<>& labelling() { return labelling_; }
  [[nodiscard]] std::span<const int> variables(const OpenComponent& component) const {
    return finder_.variables(component);
  }

 private:
  /// A component on the way from the root, and the branch of it that is being summed.
  struct Frame {
    OpenComponent component;
    std::size_t first_waiting = 0;  // From there on, `waiting_` has the components that the branch still lacks.
    int label = 0, labels_left = 0;
    double cost = infinity;  // Of the finished branches.
    double branch_cost = infinity;
    double log_probability = 0;  // Of a label that was drawn.
    bool exact = true, in_branch = false;
    PartialLabelling<>::Mark labelling_mark = {};
    std::size_t cache_mark = 0;
    SearchGraph<>::Mark node_mark = {}, branch_mark = {};
  };

  [[nodiscard]] SearchGraph<>::Mark graph_mark() const { return graph_ ? graph_->mark() : SearchGraph<>::Mark(); }

  // The root has no pivot, and one branch.
  void begin() {
    open_frame(finder_.whole(), DrawnLabel{0, 1});
    open_branch();
  }

  void open_frame(const OpenComponent& component, std::optional<DrawnLabel> drawn) {
    Frame& frame = frames_.emplace_back(Frame{component, waiting_.size()});
    frame.label = drawn ? drawn->label : labelling_.clauses().label(component.pivot);
    frame.labels_left = drawn ? 1 : labels_[component.pivot];
    frame.log_probability = drawn ? std::log(drawn->probability) : 0;
    frame.exact = !drawn || drawn->probability == 1;
    frame.labelling_mark = labelling_.mark();
    frame.node_mark = graph_mark();
    labelling_.age_activities();
  }

  void open_branch() {
    Frame& frame = frames_.back();
    const int pivot = frame.component.pivot;
    --frame.labels_left;
    frame.cache_mark = cache_.mark();
    frame.branch_mark = graph_mark();
    double cost = pivot < 0 ? labelling_.start(variables(frame.component))
                            : labelling_.choose({pivot, frame.label}, variables(frame.component));
    if (pivot >= 0) frame.label = (frame.label + 1) % labels_[pivot];
    if (cost < infinity) {
      for (const int variable : labelling_.settled_since(frame.labelling_mark))
        note(variable, labelling_.label(variable));
      cost += split(frame);
    }
    frame.branch_cost = cost + frame.log_probability;
    frame.in_branch = true;
  }

  // The event after a variable's labels is that it was free.
  void note(int variable, int label) {
    if (graph_) graph_->add_event(first_events_[variable] + label);
  }

  // Returns the cost of the components that are known. The others wait, the smallest to go first.
  double split(const Frame& frame) {
    double cost = 0;
    for (const OpenComponent& component : finder_.split(frame.component)) {
      if (component.is_free) {
        cost += free_costs_[component.pivot];
        note(component.pivot, labels_[component.pivot]);
      } else if (const ComponentCache<>::Entry* known = cache_.find(component.key)) {
        cost += known->cost;
        if (graph_) graph_->add_node(known->node);
      } else {
        waiting_.push_back(component);
      }
    }
    std::sort(waiting_.begin() + static_cast<std::ptrdiff_t>(frame.first_waiting), waiting_.end(),
              [](const OpenComponent& a, const OpenComponent& b) {
                return std::pair(a.size(), a.begin) > std::pair(b.size(), b.begin);
              });
    return cost;
  }

  void close_branch() {
    Frame& frame = frames_.back();
    frame.in_branch = false;
    frame.cost = SumProduct::merge(frame.cost, frame.branch_cost);
    waiting_.resize(frame.first_waiting);
    labelling_.undo(frame.labelling_mark);
    if (frame.branch_cost == infinity) {
      cache_.undo(frame.cache_mark);
      if (graph_) graph_->undo(frame.branch_mark);
    } else if (graph_) {
      graph_->close_branch(frame.branch_mark, frame.branch_cost);
    }
  }

  // Multiplies the component's sum into the branch above, and returns its cost.
  double close_frame() {
    const Frame frame = frames_.back();
    const int node = graph_ ? graph_->close_node(frame.node_mark, frame.cost) : 0;
    frames_.pop_back();
    if (frames_.empty()) {
      root_ = node;
      was_exact_ = frame.exact;
      return frame.cost;
    }
    frames_.back().branch_cost += frame.cost;
    frames_.back().exact = frames_.back().exact && frame.exact;
    if (graph_) graph_->add_node(node);
    if (frame.exact) cache_.insert({frame.component.key, frame.cost, node});
    return frame.cost;
  }

  // The graph of the search cannot lose only some of its nodes, so with it the cache starts afresh.
  void keep_to_memory() {
    const auto stored = [&] { return cache_.bytes() + (graph_ ? 2 * graph_->bytes() : 0); };
    const double fixed = charged(labelling_.residuals().bytes() + labelling_.clauses().engine().bytes());
    if (fixed + stored() <= most_bytes_) return;
    ++evictions_;
    cache_.evict(graph_ ? 1 : 0.5);
    if (graph_) graph_->summarise();
    if (fixed + 1.25 * stored() > most_bytes_)
      fail<LimitExceeded>("the search needs more than ", gibibytes(most_bytes_));
  }

  std::span<const int> labels_;
  double most_bytes_;
  PartialLabelling<> labelling_;
  ComponentFinder<> finder_;
  ComponentCache<> cache_;
  std::optional<SearchGraph<>> graph_;
  std::vector<int> first_events_;
  std::vector<double> free_costs_;
  std::vector<Frame> frames_;
  std::vector<OpenComponent> waiting_;
  double spent_ = 0;
  int root_ = 0, evictions_ = 0;
  bool was_exact_ = false;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
