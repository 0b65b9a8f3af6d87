// The kinds of edge in narrow TRW-S: a form of distance and a weight, rounded to units.
#pragma once

#include "quadrille/passing/detail/narrow_trws/plan.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// A term is known by its form and its cap, so an edge stores only a small number. Its record is a block of 16 equal
/// bytes for the cap and one for the price of each stage of the distance transform, and then its profile: the cost of
/// each distance from `-reach - 16` to `reach + 16`.
class NarrowTerms {
 public:
  using Index = std::uint16_t;
  /// Stands for no edge. It costs nothing.
  static constexpr Index none = 0;

  NarrowTerms() = default;
  explicit NarrowTerms(const NarrowTrwsPlan& plan)
      : forms_(plan.model.forms),
        stages_(plan.stages),
        scale_(plan.scale),
        profile_start_(block * (1 + stages_.singles + stages_.doubles)),
        record_size_(profile_start_ + (2 * stages_.reach + 3 * block) / block * block),
        index_of_(256 * forms_.size(), none),
        known_(1),
        records_(record_size_, 0) {}

  /// The term of one more edge.
  [[nodiscard]] Index add_edge(std::size_t form, double weight) {
    const double exact_cap = weight * forms_[form].limit * scale_;
    const int cap = nearest(exact_cap);
    Index& index = index_of_[256 * form + cap];
    if (index == none) index = add_term(form, cap);
    error_ += std::abs(cap - exact_cap) + known_[index].error;
    return index;
  }

  /// In units: rounding has raised no labelling's cost in all edges by more.
  [[nodiscard]] double error() const { return error_; }
  [[nodiscard]] const DistanceForm& form(Index index) const { return forms_[known_[index].form]; }
  [[nodiscard]] const std::uint8_t* records() const { return records_.data(); }
  [[nodiscard]] std::size_t record_size() const { return record_size_; }

  /// The costs of a block of distances, from `first` upwards.
  [[nodiscard]] const std::uint8_t* profile(const std::uint8_t* record, int first) const {
    const int side = stages_.reach + static_cast<int>(block);
    return record + profile_start_ + (side + std::clamp(first, -side, stages_.reach + 1));
  }

 private:
  static constexpr std::size_t block = NarrowTrwsPlan::block;

  struct Known {
    std::size_t form = 0;
    double error = 0;  // Between what the stages charge for any distance, and the form scaled to the cap.
  };

  [[nodiscard]] static int nearest(double units) { return static_cast<int>(std::min<double>(units + 0.5, UINT8_MAX)); }

  /// `slope` is the cost of a distance of 1.
  [[nodiscard]] std::vector<int> prices(int power, double slope) const {
    const auto cost = [&](int d) { return std::floor(slope * (power == 2 ? d * d : d) + 0.5); };
    std::vector<int> list(stages_.singles + stages_.doubles);
    for (int k = 0; k < stages_.singles; ++k) list[k] = nearest(cost(k + 1) - cost(k));
    for (int k = 0; k < stages_.doubles; ++k) list[stages_.singles + k] = nearest(cost(2 << k));
    return list;
  }

  /// The price of the direct way through the stages over a distance that is within their reach.
  [[nodiscard]] int charge(std::span<const int> list, int distance) const {
    int sum = 0;
    if (stages_.doubles == 0) {
      for (const int price : list.first(distance)) sum += price;
      return sum;
    }
    for (int k = 0; k <= stages_.doubles; ++k) sum += list[k] * (k < 4 ? distance >> k & 1 : distance >> k);
    return sum;
  }

  [[nodiscard]] Index add_term(std::size_t form, int cap) {
    const DistanceForm& cost = forms_[form];
    const std::vector<int> list = prices(cost.power, cap / cost.limit);
    records_.resize(records_.size() + record_size_, static_cast<std::uint8_t>(cap));
    std::uint8_t* const record = &records_[records_.size() - record_size_];
    for (std::size_t k = 0; k < list.size(); ++k) std::fill_n(record + block * (k + 1), block, list[k]);
    std::uint8_t* const centre = record + profile_start_ + stages_.reach + block;
    double error = 0;
    for (int d = 0; d <= stages_.reach; ++d) {
      const double exact = cap * cost(d) / cost.limit;
      centre[d] = centre[-d] = static_cast<std::uint8_t>(nearest(exact));
      error = std::max(error, std::abs(std::min(cap, charge(list, d)) - exact));
    }
    known_.push_back({form, error});
    return static_cast<Index>(known_.size() - 1);
  }

  std::vector<DistanceForm> forms_;
  TransformStages stages_;
  double scale_ = 1, error_ = 0;
  std::size_t profile_start_ = 0, record_size_ = 0;
  std::vector<Index> index_of_;  // For each form and cap.
  std::vector<Known> known_;
  std::vector<std::uint8_t> records_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
