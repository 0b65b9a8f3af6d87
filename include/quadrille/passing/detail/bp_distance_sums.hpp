// The sum-product kernel for Potts and the truncated distances.
#pragma once

#include <array>
#include <vector>

#include "quadrille/core/detail/large_pages.hpp"
#include "quadrille/passing/detail/distance_sender.hpp"

QUADRILLE_BEGIN_KERNELS
namespace quadrille::detail::QUADRILLE_KERNELS {

/// All messages are finite, since every distance has a finite cap.
template <Cost T>
class DistanceSumKernel final : public BpKernel<T> {
 public:
  /// Each batch is a distance on more than two labels. Throws `Stopped` when the run ends.
  DistanceSumKernel(const FactorGraph<T>& graph, std::span<const std::size_t> batches, Run& run)
      : graph_(&graph), batches_(batches.begin(), batches.end()) {
    std::size_t edges = 0;
    for (const std::size_t b : batches) edges += graph.batch(b).size;
    edges_.reserve(edges);
    forms_.reserve(batches.size());
    std::size_t size = margin;
    for (const std::size_t b : batches) size = add_batch(graph.batch(b), size, run);
    resize_in_large_pages(messages_, size + margin);
    parallel_pieces(messages_.size(), 1 << 19, run.threads(), [&](std::size_t begin, std::size_t end, int worker) {
      if (begin > 0) run.check(worker);
      std::fill(messages_.data() + begin, messages_.data() + end, T{0});
    });
  }

  [[nodiscard]] Phases plan(Variable variables) const override {
    const auto chunk_size = static_cast<std::size_t>(1e6 * static_cast<double>(edges_.size()) / (work_ + 1));
    return make_phases(edges_.size(), std::clamp<std::size_t>(chunk_size, 1, 2048), variables,
                       [&](Chunk chunk, TouchedBlocks& touched) {
                         for (const std::size_t end : {0, 1}) {
                           for (std::size_t k = chunk.begin; k < chunk.end; ++k)
                             touched.add(edges_[k].ends[end], edges_[k].ends[end] + TouchedBlocks::block - 1);
                         }
                       });
  }

  T update(Chunk chunk, Sweep<T>& sweep) override {
    Sender sender(sweep.scratch, longest_);
    const std::ptrdiff_t ahead = sweep.backward ? -std::ptrdiff_t{margin} : std::ptrdiff_t{margin};
    const T share = 1 - sweep.damping;
    Pack<T> change{};
    for (std::size_t k = chunk.begin; k < chunk.end; ++k) {
      const Edge& edge = edges_[sweep.backward ? chunk.begin + chunk.end - 1 - k : k];
      // An end with no label left proves that by its own belief. The messages then stay as they are.
      if (!read(edge, *sweep.beliefs, sender)) continue;
      const T* const fresh = sender.send();
      for (std::size_t end = 0; end < 2; ++end) {
        const std::size_t row = end * forms_[edge.form].stride;
        T* const belief = sweep.beliefs->at(edge.ends[end]);
        change = vmax(change, sender.move(fresh + row, share, &messages_[edge.messages + row], belief, ahead));
      }
    }
    return reduce_max(change);
  }

  void visit_messages(const MessageVisitor<T>& visit) const override {
    std::vector<Variable> scope;
    std::vector<T> both;
    for (const Edge& edge : edges_) {
      const std::size_t labels = forms_[edge.form].labels;
      both.resize(2 * labels);
      for (const std::size_t end : {0, 1}) std::copy_n(&messages_[place(edge, end)], labels, &both[end * labels]);
      visit(graph_->batch(batches_[edge.form]).factor(edge.k, scope), both.data());
    }
  }

  [[nodiscard]] std::optional<double> bethe_energy(const Beliefs<T>& beliefs, double* totals, Run& run) const override {
    Buffer<T> scratch;
    Sender sender(scratch, longest_);
    double energy = 0;
    for (const Edge& edge : edges_) {
      run.tick(work_ / static_cast<double>(edges_.size()));
      if (!read(edge, beliefs, sender)) return infinity;
      energy += sender.bethe_energy(&messages_[edge.messages]);
      for (const std::size_t end : {0, 1}) {
        double* const total = totals + graph_->label_start(edge.ends[end]);
        const T* const message = &messages_[place(edge, end)];
        for (Label l = 0, labels = forms_[edge.form].labels; l < labels; ++l) total[l] += message[l];
      }
    }
    return energy;
  }

 private:
  using Sender = DistanceSender<T>;
  /// Messages are asked for so far ahead, and have as much room at both ends.
  static constexpr std::size_t margin = 2048 / sizeof(T);

  struct Edge {
    std::array<Variable, 2> ends;
    std::uint32_t form, k;
    T weight;
    std::size_t messages;
  };

  /// Returns the end of the batch's messages, which begin at `size`.
  std::size_t add_batch(const Batch<T>& batch, std::size_t size, Run& run) {
    const Description& known = description(batch.potential);
    const Label labels = batch.potential.label_count(0);
    const std::size_t stride = (labels + lanes<T> - 1) / lanes<T> * lanes<T>;
    forms_.push_back({DistanceBand(known, labels), known.slope, labels, stride});
    longest_ = std::max(longest_, stride);
    const DistanceBand& band = forms_.back().band;
    const double work = 50 + labels * (8 + 0.5 * (band.squared ? band.reach : std::min(band.reach, 32)));
    for (std::uint32_t k = 0; k < batch.size; ++k) {
      if (batch.weight(k) == 0) continue;
      run.tick(16);
      const auto form = static_cast<std::uint32_t>(forms_.size() - 1);
      edges_.push_back({{batch.variable(k, 0), batch.variable(k, 1)}, form, k, batch.weight(k), size});
      size += 2 * stride;
      work_ += work;
    }
    return size;
  }

  /// Of the message to one end.
  [[nodiscard]] std::size_t place(const Edge& edge, std::size_t end) const {
    return edge.messages + end * forms_[edge.form].stride;
  }

  [[nodiscard]] bool read(const Edge& edge, const Beliefs<T>& beliefs, Sender& sender) const {
    sender.choose(forms_[edge.form], edge.weight);
    return sender.read({beliefs.at(edge.ends[0]), beliefs.at(edge.ends[1])}, &messages_[edge.messages]);
  }

  const FactorGraph<T>* graph_;
  std::vector<std::size_t> batches_;  // Of each form.
  std::vector<typename Sender::Form> forms_;
  std::vector<Edge> edges_;
  std::vector<T, UnsetAllocator<T>> messages_;
  std::size_t longest_ = 0;
  double work_ = 0;  // About the nanoseconds of a sweep.
};

}  // namespace quadrille::detail::QUADRILLE_KERNELS
QUADRILLE_END_KERNELS
