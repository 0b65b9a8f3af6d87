// The sums of the components that a count has finished.
#pragma once

#include <deque>
#include <vector>

#include "quadrille/core/detail/budget.hpp"
#include "quadrille/search/detail/fingerprint.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// A hash table with chains, whose entries lie in the order of their arrival, so that the latest can be taken back.
/// Two of a billion components share a fingerprint with a probability below 1e-20. Members that are not const throw
/// `Stopped` when the run ends, and the cache is then of no more use.
QUADRILLE_ON_DEMAND
class ComponentCache {
 public:
  struct Entry {
    Fingerprint key;
    double cost;
    int node;  ///< In the graph of the search, if that is kept.
    int next = none;
  };

  explicit ComponentCache(Run& run) : run_(run), heads_(64, none) {}

  /// With room for the chains' heads to double.
  [[nodiscard]] double bytes() const { return 48.0 * static_cast<double>(entries_.size()); }
  /// The number of entries so far, with those that were evicted.
  [[nodiscard]] std::size_t mark() const { return evicted_ + entries_.size(); }

  [[nodiscard]] const Entry* find(Fingerprint key) const {
    for (int index = heads_[chain_of(key)]; index != none;) {
      const Entry& entry = entries_[index];
      if (entry.key == key) return &entry;
      index = entry.next;
    }
    return nullptr;
  }

  void insert(Entry entry) {
    if (entries_.size() == heads_.size()) link_all(2 * heads_.size());
    entry.next = std::exchange(heads_[chain_of(entry.key)], static_cast<int>(entries_.size()));
    entries_.push_back(entry);
  }

  /// Takes back all entries since the mark.
  void undo(std::size_t since) {
    for (; !entries_.empty() && mark() > since; entries_.pop_back()) {
      run_.tick(50);
      heads_[chain_of(entries_.back().key)] = entries_.back().next;
    }
    evicted_ = std::min(evicted_, since);
  }

  /// Evicts that share of the entries, the oldest first.
  void evict(double share) {
    const auto count = static_cast<std::size_t>(share * static_cast<double>(entries_.size()));
    entries_.erase(entries_.begin(), entries_.begin() + static_cast<std::ptrdiff_t>(count));
    evicted_ += count;
    link_all(heads_.size());
  }

 private:
  static constexpr int none = -1;

  [[nodiscard]] std::size_t chain_of(Fingerprint key) const { return key.low & (heads_.size() - 1); }

  void link_all(std::size_t chains) {
    heads_.assign(chains, none);
    for (int index = 0; Entry& entry : entries_) {
      run_.tick(20);
      entry.next = std::exchange(heads_[chain_of(entry.key)], index++);
    }
  }

  Run& run_;
  std::vector<int> heads_;
  std::deque<Entry> entries_;
  std::size_t evicted_ = 0;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
