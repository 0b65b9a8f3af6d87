// What the kernels of belief propagation share. A kernel holds the messages of some factors. It updates all messages
// of one factor at once and refreshes the beliefs before the next, which converges far sooner than a node order.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "quadrille/core/detail/budget.hpp"
#include "quadrille/core/detail/buffer.hpp"
#include "quadrille/graph/convert.hpp"
#include "quadrille/graph/factor_graph.hpp"
#include "quadrille/passing/detail/bp_schedule.hpp"
#include "quadrille/passing/detail/value_messages.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Finite messages are cut off here, so that no sum of them overflows and passes for a proof.
template <Cost T>
inline constexpr double largest_message = std::same_as<T, float> ? 1e30 : 1e290;

/// Each variable's unaries plus the messages that it receives.
///
/// Stored messages are always finite. An infinite one proves its label impossible, so it goes into the belief for good,
/// and no `inf - inf` can arise. Where all variables are binary, a belief or a message is one number: the cost of
/// label 1 less that of label 0. NaN then marks a variable with no label left.
template <Cost T>
class Beliefs {
 public:
  explicit Beliefs(const FactorGraph<T>& graph)
      : graph_(&graph),
        binary_(graph.common_label_count() == 2),
        values_((binary_ ? graph.variable_count() : graph.total_labels()) + 2 * TouchedBlocks::block) {}

  [[nodiscard]] const FactorGraph<T>& graph() const { return *graph_; }
  [[nodiscard]] bool binary() const { return binary_; }
  /// The numbers that a belief or a message takes.
  [[nodiscard]] std::size_t width(Variable v) const { return binary_ ? 1 : graph_->label_count(v); }
  [[nodiscard]] T* at(Variable v) { return values_.data() + (binary_ ? v : graph_->label_start(v)); }
  [[nodiscard]] const T* at(Variable v) const { return values_.data() + (binary_ ? v : graph_->label_start(v)); }

  [[gnu::noinline]] void reset_to_unaries() {
    if (!binary_) return copy_unaries(*graph_, values_.data());
    std::vector<T> buffer;
    for (Variable v = 0; v < graph_->variable_count(); ++v) {
      const std::span<const T> unaries = graph_->unaries(v, buffer);
      const bool finite = unaries[0] < infinity && unaries[1] < infinity;
      values_[v] = finite ? bounded(static_cast<double>(unaries[1]) - unaries[0]) : unaries[1] - unaries[0];
    }
  }

  /// Forbids every other label.
  void fix(Variable v, Label label) {
    constexpr T forbidden = std::numeric_limits<T>::infinity();
    if (binary_) {
      *at(v) = label == 0 ? forbidden : -forbidden;
    } else {
      for (Label l = 0; l < graph_->label_count(v); ++l) at(v)[l] = l == label ? 0 : forbidden;
    }
  }

  /// The cost of each label without `message`, which may be null. The least is 0, unless all are infinite.
  void read(Variable v, const T* message, double* costs) const {
    const auto cavity = [&](std::size_t k) {
      return static_cast<double>(at(v)[k]) - (message != nullptr ? message[k] : 0);
    };
    if (binary_) {
      const double difference = cavity(0);
      costs[0] = std::isnan(difference) ? infinity : std::max(0.0, -difference);
      costs[1] = std::isnan(difference) ? infinity : std::max(0.0, difference);
      return;
    }
    const std::size_t labels = width(v);
    double least = infinity;
    for (std::size_t l = 0; l < labels; ++l) least = std::min(least, costs[l] = cavity(l));
    for (std::size_t l = 0; l < labels && least < infinity; ++l) costs[l] -= least;
  }

  /// Moves `message` to `costs`, which need no normalising, and refreshes the belief. Returns the largest change.
  T write(Variable v, T* message, const double* costs, T damping) {
    const std::size_t labels = graph_->label_count(v);
    const double least = binary_ ? costs[0] : *std::min_element(costs, costs + labels);
    T change = 0;
    for (std::size_t k = 0; k < width(v); ++k) {
      const double target = costs[binary_ ? 1 : k] - least;
      T& belief = at(v)[k];
      if (std::isfinite(target)) {
        const T fresh = damping * message[k] + (1 - damping) * bounded(target);
        belief = (belief - message[k]) + fresh;
        if (std::isfinite(belief)) change = std::max(change, std::abs(fresh - message[k]));
        message[k] = fresh;
      } else {
        if (std::isfinite(belief)) change = std::numeric_limits<T>::max();
        belief += static_cast<T>(binary_ ? target : infinity);
      }
    }
    return change;
  }

  /// The first label of least belief, or -1 if none is left.
  [[nodiscard]] Label best(Variable v) const {
    const T* belief = at(v);
    if (binary_) return std::isnan(*belief) ? -1 : Label{*belief < 0};
    const T* least = std::min_element(belief, belief + width(v));
    return *least < infinity ? static_cast<Label>(least - belief) : -1;
  }

  /// Whether another label is as good as the best. Some label is left.
  [[nodiscard]] bool tied(Variable v) const {
    return binary_ ? *at(v) == 0 : std::count(at(v), at(v) + width(v), at(v)[best(v)]) > 1;
  }

 private:
  [[nodiscard]] static T bounded(double cost) {
    return static_cast<T>(std::clamp(cost, -largest_message<T>, largest_message<T>));
  }

  const FactorGraph<T>* graph_;
  bool binary_;
  Buffer<T> values_;
};

/// The working memory of the kernels with narrow messages.
struct NarrowPatchScratch {
  Buffer<std::uint8_t> bytes = {};
  Buffer<std::int16_t> words = {};
  Buffer<float> totals = {};
  std::vector<std::uint64_t> rivals = {};
  std::vector<std::uint32_t> starts = {};
};

template <class Numbers>
[[gnu::cold, gnu::noinline]] void renew_scratch(Numbers& numbers, std::size_t size) {
  numbers = Numbers(size);
}

/// Grows scratch memory if need be, which loses what it held, and returns its start.
template <class Numbers>
[[nodiscard, gnu::always_inline]] inline auto* at_least(Numbers& numbers, std::size_t size) {
  if (numbers.size() < size) renew_scratch(numbers, size);
  return numbers.data();
}

/// What one thread needs to update a chunk.
template <Cost T>
struct Sweep {
  Beliefs<T>* beliefs;
  T damping = 0;
  /// Overlapping patches hear their own opinion back from each other, and so freeze into the first one that they form.
  /// At heat h a patch takes out of each belief not only its own message, but h times as much for every other patch.
  T heat = 0;
  bool backward = false;
  Buffer<T> scratch = {};
  std::vector<double> exact_scratch = {};
  NarrowPatchScratch narrow = {};
  ValueScratch<T> values = {};
};

/// Takes a factor and its messages, one position after another, each as wide as its variable's belief.
template <Cost T>
using MessageVisitor = FunctionRef<void(const Factor<T>&, const T*)>;

/// The messages of some factors, and the code that updates them.
template <Cost T>
class BpKernel {
 public:
  BpKernel() = default;
  BpKernel(const BpKernel&) = delete;
  BpKernel& operator=(const BpKernel&) = delete;
  virtual ~BpKernel() = default;

  [[nodiscard]] virtual Phases plan(Variable variables) const = 0;
  /// Updates the factors of a chunk, and returns the largest change of a message.
  virtual T update(Chunk chunk, Sweep<T>& sweep) = 0;
  virtual void visit_messages(const MessageVisitor<T>& visit) const = 0;

  /// A `CostShortcut`, for a kernel that has one.
  [[nodiscard]] virtual bool costs(const Batch<T>& /*batch*/, std::size_t /*first*/, const Label* /*labels*/,
                                   std::span<double> /*costs*/) const {
    return false;
  }

  /// For a sum-product kernel with a faster way than `visit_messages`: returns its factors' part of the Bethe energy,
  /// and adds its messages to the total of each label. Throws `Stopped` when the run ends.
  [[nodiscard]] virtual std::optional<double> bethe_energy(const Beliefs<T>& /*beliefs*/, double* /*totals*/,
                                                           Run& /*run*/) const {
    return std::nullopt;
  }

  /// Adds all messages to the beliefs.
  virtual void add_messages(Beliefs<T>& beliefs) const {
    visit_messages([&](const Factor<T>& factor, const T* messages) {
      for (const Variable v : factor.scope) {
        for (std::size_t k = 0; k < beliefs.width(v); ++k) beliefs.at(v)[k] += *messages++;
      }
    });
  }
};

struct PatchFunctions;
struct NarrowFunctions;
class Window;

/// Makes the kernels for vectors of `Bytes`. They are defined in bp_vector_kernels.hpp.
template <std::size_t Bytes, Cost T>
struct BpKernels {
  using Kernel = std::unique_ptr<BpKernel<T>>;

  static Kernel binary_stencil(const Batch<T>& batch, bool halved);
  static Kernel pairs(const FactorGraph<T>& graph, std::span<const std::size_t> batches, Run& run);
  static Kernel distance_sums(const FactorGraph<T>& graph, std::span<const std::size_t> batches, Run& run);
  static Kernel envelope(const PatchFunctions& functions, std::vector<Batch<T>> batches, bool binary);
  static Kernel narrow_envelope(const NarrowFunctions& functions, const Window* window, std::vector<Batch<T>> batches,
                                bool binary);
  static Kernel mixture(const PatchFunctions& functions, std::vector<Batch<T>> batches, bool binary);
};

/// Factor `k` of a batch of the graph.
struct FactorRef {
  std::uint32_t batch;
  std::uint32_t k;
};

/// Calls `update(k)` for each factor of the chunk, in the direction of the sweep, and returns the largest result.
template <Cost T, std::invocable<std::size_t> Update>
[[gnu::always_inline]] inline T update_each(Chunk chunk, const Sweep<T>& sweep, Update update) {
  T change = 0;
  for (std::size_t k = chunk.begin; k < chunk.end; ++k) {
    const T moved = update(sweep.backward ? chunk.begin + chunk.end - 1 - k : k);
    change = change > moved ? change : moved;
  }
  return change;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
