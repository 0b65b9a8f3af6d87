// How ranks keep from waiting for ever for one that has failed.
//
// Before they exchange anything, all ranks meet, and each says what it has come for. One that has left its work, by a
// return or by an exception, keeps coming to the meetings until the others have learnt of it and left theirs too.
#pragma once

#include <exception>
#include <memory>
#include <string>

#include "quadrille/core/detail/team.hpp"

namespace quadrille::detail {

/// What a library for passing messages has to give.
class Transport : public Channel {
 public:
  /// Replaces each number by the largest that any rank has in its place.
  virtual void take_largest(std::span<int> numbers) = 0;
};

class Meetings final : public Channel {
 public:
  explicit Meetings(std::unique_ptr<Transport> transport) : transport_(std::move(transport)) {}

  [[nodiscard]] int rank() const override { return transport_->rank(); }
  [[nodiscard]] int size() const override { return transport_->size(); }

  [[nodiscard]] std::vector<Packet> gather(std::span<const std::byte> own) override {
    meet_for(Purpose::gather);
    return transport_->gather(own);
  }

  [[nodiscard]] std::array<Packet, 2> trade(std::array<std::span<const std::byte>, 2> own) override {
    meet_for(Purpose::trade);
    return transport_->trade(own);
  }

  /// Runs `work` on every rank. If it throws on any, all throw the error of the first such rank. Calls may nest.
  void together(FunctionRef<void()> work) {
    const int depth = ++depth_;
    std::exception_ptr error;
    bool abandoned = false;
    try {
      work();
    } catch (const Abandoned&) {
      abandoned = true;
    } catch (const Stopped&) {  // Some rank has returned where this one wanted to talk.
      abandoned = true;
    } catch (...) {
      error = std::current_exception();
    }
    --depth_;
    const Meeting meeting = leave(depth, error, abandoned);
    if (meeting.first_failed < size()) share_error(meeting.first_failed, error);
    require(!meeting.abandoned, out_of_step);
  }

 private:
  enum class Purpose : std::uint8_t { gather, trade, leave };
  enum class ErrorKind : char { other, invalid, parse, unsupported, limit, memory };

  static constexpr const char* out_of_step =
      "the ranks are out of step: each must make the same calls, with the same options";

  /// Unwinds the work of a rank once another has failed. It is no `std::exception`, so that nothing else catches it.
  struct Abandoned {};

  struct Meeting {
    bool gathers = false, trades = false;
    bool abandoned = false;           // Whether some rank has given up its work for another's sake.
    int deepest = 0, shallowest = 0;  // Of the calls of `together` that ranks are leaving.
    int first_failed = 0;             // A rank, or their count.
  };

  [[nodiscard]] Meeting meet(Purpose purpose, int depth, bool failed, bool abandoned) {
    const bool leaves = purpose == Purpose::leave;
    std::array<int, 6> numbers = {purpose == Purpose::gather,
                                  purpose == Purpose::trade,
                                  abandoned,
                                  leaves ? depth : 0,
                                  leaves ? -depth : -std::numeric_limits<int>::max(),
                                  failed ? -rank() : -size()};
    transport_->take_largest(numbers);
    return {numbers[0] > 0, numbers[1] > 0, numbers[2] > 0, numbers[3], -numbers[4], -numbers[5]};
  }

  void meet_for(Purpose purpose) {
    const Meeting meeting = meet(purpose, depth_, false, false);
    if (meeting.first_failed < size()) throw Abandoned();
    if (meeting.deepest > 0) throw Stopped();
    require(meeting.gathers != meeting.trades, out_of_step);
  }

  /// Meets until all ranks are leaving the same call of `together`. If some are leaving one further out, so does this.
  [[nodiscard]] Meeting leave(int depth, const std::exception_ptr& error, bool abandoned) {
    for (;;) {
      const Meeting meeting = meet(Purpose::leave, depth, error != nullptr, abandoned);
      if (meeting.shallowest < depth && error) std::rethrow_exception(error);
      if (meeting.shallowest < depth) throw Abandoned();
      if (!meeting.gathers && !meeting.trades && meeting.deepest == depth) return meeting;
    }
  }

  /// The kind of an exception, then its text.
  [[nodiscard]] static std::string packed(const std::exception_ptr& thrown) {
    const auto pack = [](ErrorKind kind, const char* text) { return static_cast<char>(kind) + std::string(text); };
    try {
      std::rethrow_exception(thrown);
    } catch (const ParseError& error) {
      return pack(ErrorKind::parse, error.what());
    } catch (const InvalidInput& error) {
      return pack(ErrorKind::invalid, error.what());
    } catch (const Unsupported& error) {
      return pack(ErrorKind::unsupported, error.what());
    } catch (const LimitExceeded& error) {
      return pack(ErrorKind::limit, error.what());
    } catch (const std::bad_alloc&) {
      return pack(ErrorKind::memory, "");
    } catch (const std::exception& error) {
      return pack(ErrorKind::other, error.what());
    } catch (...) {
      return pack(ErrorKind::other, "an unknown exception");
    }
  }

  [[noreturn]] void share_error(int failed, const std::exception_ptr& own) {
    const std::string sent = rank() == failed ? packed(own) : "";
    const Packet got = transport_->gather(std::as_bytes(std::span(sent)))[failed];
    if (rank() == failed) std::rethrow_exception(own);
    const std::string cause =
        text("rank ", failed, ": ", std::string_view(reinterpret_cast<const char*>(got.data()) + 1, got.size() - 1));
    switch (static_cast<ErrorKind>(got[0])) {
      case ErrorKind::invalid:
        throw InvalidInput(cause);
      case ErrorKind::parse:
        throw ParseError(cause);
      case ErrorKind::unsupported:
        throw Unsupported(cause);
      case ErrorKind::limit:
        throw LimitExceeded(cause);
      case ErrorKind::memory:
        throw std::bad_alloc();
      default:
        throw Error(cause);
    }
  }

  std::unique_ptr<Transport> transport_;
  int depth_ = 0;
};

}  // namespace quadrille::detail
