#include "quadrille/passing/detail/pair_messages.hpp"

#include "support/catch.hpp"
#include "support/random_models.hpp"

namespace quadrille::test {
namespace {

template <Cost T>
std::vector<T> draw_pair_costs(Dice& dice, std::size_t count, double scale) {
  std::vector<T> costs(count);
  for (T& cost : costs) cost = static_cast<T>(scale * dice.cost());
  return costs;
}

/// Whether `out` is the message by its definition.
template <Cost T, class PairCost>
bool is_pair_message(const std::vector<T>& in, const std::vector<T>& out, double weight, PairCost cost) {
  for (Label b = 0; b < std::ssize(out); ++b) {
    double least = infinity;
    for (Label a = 0; a < std::ssize(in); ++a) least = std::min(least, in[a] + weight * cost(a, b));
    if (!close(out[b], least, sizeof(T) == 4 ? 1e-4 : 1e-12)) return false;
  }
  return true;
}

template <Cost T>
void check_distance_messages(unsigned seed, Label labels) {
  Dice dice(seed, seed % 5 == 0 ? 0.95 : 0.2);
  const std::vector<T> in = draw_pair_costs<T>(dice, labels, seed % 4 == 0 ? 100 : 5);
  const auto weight = static_cast<T>(dice.uniform(0.1, 2));
  std::vector<T> out(labels);
  CHECK(detail::least_cost(in.data(), labels) == std::ranges::min(in));
  detail::potts_message(in.data(), out.data(), labels, weight);
  CHECK(is_pair_message(in, out, weight, [](Label a, Label b) { return a != b; }));
  for (const double limit : {0.0, 0.5, 1.0, 4.0, 9.5, 17.0, 65.0, 66.0, 4225.0, infinity}) {
    INFO("seed " << seed << ", " << labels << " labels, limit " << limit);
    detail::truncated_message<1>(in.data(), out.data(), labels, weight, static_cast<T>(limit));
    CHECK(is_pair_message(in, out, weight, [&](Label a, Label b) { return std::min<double>(std::abs(a - b), limit); }));
    detail::truncated_message<2>(in.data(), out.data(), labels, weight, static_cast<T>(limit));
    CHECK(is_pair_message(in, out, weight, [&](Label a, Label b) { return std::min(1.0 * (a - b) * (a - b), limit); }));
  }
}

template <Cost T, Cost Stored>
void check_table_messages(unsigned seed, Label rows, Label columns) {
  INFO(rows << " x " << columns);
  Dice dice(seed, 0.3);
  const std::vector<Stored> table = draw_pair_costs<Stored>(dice, rows * columns, 1);
  const std::vector<T> first = draw_pair_costs<T>(dice, rows, 1);
  const std::vector<T> second = draw_pair_costs<T>(dice, columns, 1);
  std::vector<T> out(columns);
  detail::table_message_to_columns(first.data(), out.data(), table.data(), rows, columns, T{1.5});
  CHECK(is_pair_message(first, out, 1.5, [&](Label a, Label b) { return table[a * columns + b]; }));
  out.resize(rows);
  detail::table_message_to_rows(second.data(), out.data(), table.data(), rows, columns, T{1.5});
  CHECK(is_pair_message(second, out, 1.5, [&](Label b, Label a) { return table[a * columns + b]; }));
}

}  // namespace

TEST_CASE("Potts and truncated messages follow their definition at awkward sizes") {
  unsigned seed = 0;
  for (const Label labels : {1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 70, 257, 300}) {
    for (int repeat = 0; repeat < (labels < 100 ? 6 : 2); ++repeat) {
      check_distance_messages<float>(++seed, labels);
      check_distance_messages<double>(seed, labels);
    }
  }
}

TEST_CASE("Table messages follow their definition at awkward sizes") {
  unsigned seed = 0;
  for (const Label rows : {1, 2, 5, 16, 19}) {
    for (const Label columns : {1, 2, 3, 4, 7, 8, 16, 17, 35}) {
      check_table_messages<float, float>(++seed, rows, columns);
      check_table_messages<double, float>(seed, rows, columns);
      check_table_messages<double, double>(seed, rows, columns);
    }
  }
}

}  // namespace quadrille::test
