// All that the plans assume about the machine. They need only be right to a small factor: the clock has the last word.
#pragma once

namespace quadrille::detail::cost_model {

/// An operation is one entry of a dense table that elimination computes. Searches count their effort in these too.
inline constexpr double operations_per_second = 1.2e9;
/// Operations that take as long as setting up one walk over tables; as one step of a greedy order; as one rotation
/// that the annealing of an order proposes; and as cutting one table down to a region and simplifying it.
inline constexpr double walk = 2000, greedy_step = 30, rotation = 120, region_table = 4000;
/// An entry of a weighted mini-bucket, whose matching takes a second walk, on costs; an entry of a Fourier message that
/// is still a table; and a variable in the scope of a planned Fourier message.
inline constexpr double matched_entry = 6, fourier_entry = 6, fourier_link = 200;
/// Drawing one label in all chains of a Gibbs sampler, and looking up one factor for it.
inline constexpr double drawn_label = 100, sampled_factor = 15;

/// Seconds to make, simplify and split explicit tables.
inline constexpr double table_entry = 3e-8, table = 1.8e-6;
/// Seconds for each table, at the least, to find a front and sweep it both ways at a small rank.
inline constexpr double low_rank_table = 5e-6;

/// Seconds for each entry of a message, of what BP and TRW-S must do before they have any answer: building, one
/// iteration, decoding, and the certificate.
inline constexpr double bp_entry = 1e-8, trws_pair_entry = 2e-8, trws_clique_entry = 6e-8, trws_function_entry = 2e-9;
/// The same for narrow TRW-S.
inline constexpr double narrow_trws_entry = 2e-9;
/// Seconds for each variable and each place in a scope: to build a flow network, or the index of a move or a forest.
inline constexpr double indexed_variable = 2e-8;

}  // namespace quadrille::detail::cost_model
