// Ranks that are threads of one process, so that all but the calls of MPI itself is tested without it.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "quadrille/mpi/solvers.hpp"
#include "support/catch.hpp"

namespace quadrille::test {

/// Where each thread lays down what it sends.
class Mailboxes {
 public:
  using Letters = std::array<detail::Packet, 2>;

  explicit Mailboxes(int count) : open_(count) {}

  [[nodiscard]] int size() const { return static_cast<int>(open_.size()); }

  /// Waits for all, and returns the letters of all.
  std::vector<Letters> post(int rank, std::span<const std::byte> first, std::span<const std::byte> second = {}) {
    std::unique_lock lock(mutex_);
    open_[rank] = {detail::Packet(first.begin(), first.end()), detail::Packet(second.begin(), second.end())};
    const int round = round_;
    if (++arrived_ == size()) {
      arrived_ = 0;
      closed_ = open_;
      ++round_;
      changed_.notify_all();
    }
    changed_.wait(lock, [&] { return round_ != round; });
    return closed_;
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Letters> open_, closed_;
  int arrived_ = 0, round_ = 0;
};

class ThreadTransport final : public detail::Transport {
 public:
  ThreadTransport(Mailboxes& boxes, int rank) : boxes_(boxes), rank_(rank) {}

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return boxes_.size(); }

  void take_largest(std::span<int> numbers) override {
    for (const detail::Packet& bytes : gather(std::as_bytes(numbers))) {
      for (std::size_t k = 0; k < numbers.size(); ++k) {
        int other = 0;
        std::memcpy(&other, &bytes.at(k * sizeof other), sizeof other);
        numbers[k] = std::max(numbers[k], other);
      }
    }
  }

  [[nodiscard]] std::vector<detail::Packet> gather(std::span<const std::byte> own) override {
    std::vector<detail::Packet> all;
    all.reserve(size());
    for (Mailboxes::Letters& letters : boxes_.post(rank_, own)) all.push_back(std::move(letters[0]));
    return all;
  }

  [[nodiscard]] std::array<detail::Packet, 2> trade(std::array<std::span<const std::byte>, 2> own) override {
    const std::vector<Mailboxes::Letters> all = boxes_.post(rank_, own[0], own[1]);
    return {rank_ > 0 ? all[rank_ - 1][1] : detail::Packet(),
            rank_ + 1 < size() ? all[rank_ + 1][0] : detail::Packet()};
  }

 private:
  Mailboxes& boxes_;
  int rank_;
};

using RankWork = std::function<void(const mpi::Ranks&)>;

/// Runs `work` on so many ranks, and returns what each has thrown. Catch's macros are for the caller's thread only.
inline std::vector<std::exception_ptr> run_on_ranks(int count, const RankWork& work) {
  Mailboxes boxes(count);
  std::vector<std::exception_ptr> errors(count);
  std::vector<std::thread> threads(count);
  for (int rank = 0; rank < count; ++rank) {
    threads[rank] = std::thread([&, rank] {
      try {
        work(detail::InsideRanks::over<mpi::Ranks>(std::make_unique<ThreadTransport>(boxes, rank)));
      } catch (...) {
        errors[rank] = std::current_exception();
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  return errors;
}

/// What `work` returns on each rank.
template <class Result>
std::vector<Result> results_on_ranks(int count, const std::function<Result(const mpi::Ranks&)>& work) {
  std::vector<Result> results(count);
  for (const auto& error : run_on_ranks(count, [&](const mpi::Ranks& ranks) { results[ranks.rank()] = work(ranks); })) {
    if (error) std::rethrow_exception(error);
  }
  return results;
}

/// Checks that every rank throws an E with `part` in its text.
template <class E>
void check_all_throw(int count, const std::string& part, const RankWork& work) {
  for (const std::exception_ptr& error : run_on_ranks(count, work))
    CHECK_ERROR(E, part, error ? std::rethrow_exception(error) : void());
}

}  // namespace quadrille::test
