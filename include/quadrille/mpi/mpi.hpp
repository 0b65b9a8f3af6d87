// Solving on several machines. This is the one header that needs MPI, and quadrille.hpp leaves it out.
#pragma once

#include <mpi.h>

#include <climits>
#include <numeric>

#include "quadrille/mpi/solvers.hpp"

namespace quadrille {
namespace detail {

/// It has a communicator of its own, so that its messages never meet the caller's.
class MpiTransport final : public Transport {
 public:
  explicit MpiTransport(MPI_Comm communicator) {
    int started = 0;
    MPI_Initialized(&started);
    require(started != 0, "call MPI_Init before ranks_of");
    MPI_Comm_dup(communicator, &communicator_);
    MPI_Comm_set_errhandler(communicator_, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_rank(communicator_, &rank_);
    MPI_Comm_size(communicator_, &size_);
  }
  MpiTransport(const MpiTransport&) = delete;
  MpiTransport& operator=(const MpiTransport&) = delete;
  ~MpiTransport() override {
    int ended = 0;
    MPI_Finalized(&ended);
    if (ended == 0) MPI_Comm_free(&communicator_);
  }

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }

  void take_largest(std::span<int> numbers) override {
    MPI_Allreduce(MPI_IN_PLACE, numbers.data(), static_cast<int>(numbers.size()), MPI_INT, MPI_MAX, communicator_);
  }

  [[nodiscard]] std::vector<Packet> gather(std::span<const std::byte> own) override {
    std::vector<std::int64_t> lengths(size_, std::ssize(own));
    MPI_Allgather(MPI_IN_PLACE, 1, MPI_INT64_T, lengths.data(), 1, MPI_INT64_T, communicator_);
    const std::int64_t total = std::reduce(lengths.begin(), lengths.end());
    require_within(static_cast<double>(total), INT_MAX, "bytes that the ranks gather at once");
    const std::vector<int> counts(lengths.begin(), lengths.end());
    std::vector<int> starts(size_);
    std::exclusive_scan(counts.begin(), counts.end(), starts.begin(), 0);
    Packet all = allocate(total);
    MPI_Allgatherv(own.data(), counts[rank_], MPI_BYTE, all.data(), counts.data(), starts.data(), MPI_BYTE,
                   communicator_);
    std::vector<Packet> parts(size_);
    for (int r = 0; r < size_; ++r) parts[r].assign(all.begin() + starts[r], all.begin() + starts[r] + counts[r]);
    return parts;
  }

  [[nodiscard]] std::array<Packet, 2> trade(std::array<std::span<const std::byte>, 2> own) override {
    const std::array neighbours = {rank_ > 0 ? rank_ - 1 : MPI_PROC_NULL,
                                   rank_ + 1 < size_ ? rank_ + 1 : MPI_PROC_NULL};
    std::array<MPI_Request, 2> sent{};
    for (const int side : {0, 1}) {
      const std::size_t length = own[side].size() <= INT_MAX ? own[side].size() : 0;  // `Team` then refuses the trade.
      MPI_Isend(own[side].data(), static_cast<int>(length), MPI_BYTE, neighbours[side], 0, communicator_, &sent[side]);
    }
    std::array<Packet, 2> theirs;
    for (const int side : {0, 1}) {
      MPI_Status status;
      int length = 0;
      MPI_Probe(neighbours[side], 0, communicator_, &status);
      MPI_Get_count(&status, MPI_BYTE, &length);
      theirs[side] = allocate(length);
      MPI_Recv(theirs[side].data(), length, MPI_BYTE, neighbours[side], 0, communicator_, MPI_STATUS_IGNORE);
    }
    MPI_Waitall(2, sent.data(), MPI_STATUSES_IGNORE);
    return theirs;
  }

 private:
  /// In the middle of an exchange the others cannot be told, so a lack of memory ends the job.
  [[nodiscard]] Packet allocate(std::int64_t length) const {
    try {
      return Packet(length);
    } catch (const std::bad_alloc&) {
      MPI_Abort(communicator_, 3);
      throw;
    }
  }

  MPI_Comm communicator_ = MPI_COMM_NULL;
  int rank_ = 0, size_ = 1;
};

}  // namespace detail

namespace mpi {

/// The ranks of a communicator, all of which make this call. MPI must have been started, with `MPI_THREAD_FUNNELED` or
/// more if the solvers are to use threads.
[[nodiscard]] inline Ranks ranks_of(MPI_Comm communicator = MPI_COMM_WORLD) {
  return detail::InsideRanks::over<Ranks>(std::make_unique<detail::MpiTransport>(communicator));
}

}  // namespace mpi
}  // namespace quadrille
