// A sweep applies the gates in turn. Marginals come from the product of a forward and a backward train on one front.
#pragma once

#include "quadrille/elimination/detail/low_rank/sweep.hpp"
#include "quadrille/elimination/detail/low_rank/train.hpp"

namespace quadrille::detail::trains::QUADRILLE_ISA {

/// A train on its way through a schedule. A copy is a checkpoint.
template <std::floating_point Real>
class Sweeper {
 public:
  Sweeper(const Schedule<>& schedule, Direction direction, int rank)
      : schedule_(&schedule), direction_(direction), train_(rank), at_(forward() ? 0 : schedule.size()) {}

  [[nodiscard]] const Train<Real>& train() const { return train_; }

  /// Goes on to the front between gate `target` and the one before it.
  void advance(int target, CountWork count) {
    Gate gate;
    while (at_ != target && !train_.vanished()) {
      const int index = forward() ? at_++ : --at_;
      const int next = std::clamp(forward() ? at_ : at_ - 1, 0, schedule_->size() - 1);
      count(3000);
      schedule_->make_gate(index, direction_, gate);
      const double unshrunk = train_.log_scale() + gate.log_scale;
      train_.apply(gate, schedule_->place(schedule_->variables(next).front()), count);
      underflows_ |= train_.log_scale() < unshrunk - most_shrinkage;
    }
  }

  [[nodiscard]] Sweep finish(CountWork count) {
    advance(forward() ? schedule_->size() : 0, count);
    const bool sound = train_.sign() > 0 && !train_.vanished() && !underflows_;
    return {sound ? train_.log_scale() - schedule_->model().constant : -infinity, train_.dropped()};
  }

 private:
  /// A gate that shrinks the function by more than e^200 leaves it no larger than what has been lost to underflow.
  static constexpr double most_shrinkage = 200;

  [[nodiscard]] bool forward() const { return direction_ == Direction::forward; }

  const Schedule<>* schedule_;
  Direction direction_;
  Train<Real> train_;
  int at_;
  bool underflows_ = false;
};

/// Divides weights by their sum, and sets to 0 those that are then negative. Returns by how much they were.
inline double make_distribution(std::vector<double>& weights) {
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  if (!std::isnormal(total)) return infinity;
  double positive = 0;
  for (double& weight : weights) positive += weight = std::max(0.0, weight / total);
  for (double& weight : weights) weight /= positive;
  return std::abs(positive - 1);
}

/// Reads the marginals of a front off the product of two trains, and compares its sum with that of `pair.first`.
template <std::floating_point Real>
void meet(const Train<Real>& forward, const Train<Real>& backward, const Schedule<>& schedule, SweepPair& pair,
          CountWork count) {
  using Dense = Matrix<Real>;
  if (forward.vanished() || backward.vanished()) pair.mismatch = infinity;
  if (pair.mismatch == infinity) return;
  const auto& ours = forward.sites();
  const auto& theirs = backward.sites();
  const auto work = [&](std::size_t k) {
    return 0.3 * static_cast<double>(ours[k].matrices.size() * ours[k].left_rank());
  };

  // `outer` sums the sites beyond one. Its rows belong to the forward train, and its columns to the backward one.
  std::vector<Dense> with_right(ours.size());
  Dense outer = Dense::identity(1, 1);
  double log_z = forward.log_scale() + backward.log_scale() - schedule.model().constant;
  for (std::size_t k = ours.size(); k-- > 0;) {
    count(work(k));
    with_right[k] = product_of<Real>(ours[k].matrices.read(), outer.read());
    const Index rows = ours[k].left_rank();
    outer = Dense(rows, theirs[k].left_rank());
    for (int label = 0; label < ours[k].labels; ++label) {
      add_product<Real>(outer.all(), with_right[k].read(label * rows, 0, rows, with_right[k].cols()),
                        transposed<Real>(theirs[k].at(label)).read());
    }
    log_z += outer.normalize();
  }
  const bool positive = outer(0, 0) * forward.sign() * backward.sign() > 0 && log_z > -infinity;
  pair.mismatch = std::max(pair.mismatch, positive ? std::abs(log_z - pair.first.log_z) : infinity);

  outer = Dense::identity(1, 1);
  for (std::size_t k = 0; k < ours.size(); ++k) {
    count(work(k));
    const Index rows = ours[k].left_rank();
    const Index columns = with_right[k].cols();
    Dense with_left(with_right[k].rows(), columns);
    std::vector<double>& marginal = pair.marginals[schedule.original(ours[k].variable)];
    marginal.resize(ours[k].labels);
    for (int label = 0; label < ours[k].labels; ++label) {
      const ViewOf<Real> part = with_left.block(label * rows, 0, rows, columns);
      add_product<Real>(part, outer.read(), theirs[k].at(label));
      marginal[label] = part.cwiseProduct(with_right[k].read(label * rows, 0, rows, columns)).sum();
    }
    pair.mismatch = std::max(pair.mismatch, make_distribution(marginal));
    outer = product_of<Real>(transposed<Real>(ours[k].matrices.read()).read(), with_left.read());
    outer.normalize();
  }
}

template <std::floating_point Real>
Sweep sweep_once(const Schedule<>& schedule, Direction direction, int rank, WorkMeter& meter, int worker) {
  return Sweeper<Real>(schedule, direction, rank).finish([&](double work) { meter.advance(work, worker); });
}

template <std::floating_point Real>
SweepPair sweep_for_marginals(const Schedule<>& schedule, std::span<const int> meetings, std::size_t stride, int rank,
                              WorkMeter& meter) {
  const auto count = [&](double work) { meter.advance(work); };
  SweepPair pair{{}, {}, Distributions(schedule.model().size())};
  std::vector<Sweeper<Real>> kept;
  Sweeper<Real> sweeper(schedule, Direction::forward, rank);
  for (std::size_t k = 0; k < meetings.size(); k += stride) {
    sweeper.advance(meetings[k], count);
    kept.push_back(sweeper);
  }
  pair.first = sweeper.finish(count);

  sweeper = Sweeper<Real>(schedule, Direction::backward, rank);
  for (std::size_t end = meetings.size(); end > 0;) {
    const std::size_t begin = (end - 1) / stride * stride;
    for (std::size_t k = begin + 1; k < end; ++k) {
      kept.push_back(kept.back());
      kept.back().advance(meetings[k], count);
    }
    for (; end > begin; --end, kept.pop_back()) {
      sweeper.advance(meetings[end - 1], count);
      meet(kept.back().train(), sweeper.train(), schedule, pair, count);
    }
  }
  pair.second = sweeper.finish(count);
  return pair;
}

}  // namespace quadrille::detail::trains::QUADRILLE_ISA
