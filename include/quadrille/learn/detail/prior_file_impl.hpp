// Reads and writes the file of a texture prior.
#pragma once

#include "quadrille/io/detail/fields.hpp"
#include "quadrille/learn/prior_file.hpp"

namespace quadrille {
namespace detail {

inline constexpr int prior_version = 1;

QUADRILLE_ON_DEMAND
void read_counts(Tokenizer& tokens, std::size_t size, std::vector<int>& counts) {
  for (; size > 0; --size) counts.push_back(read_int(tokens, "a count"));
}

QUADRILLE_ON_DEMAND
[[nodiscard]] PriorKind read_prior_kind(Tokenizer& tokens) {
  for (const PriorKind kind : {PriorKind::mixture, PriorKind::envelope, PriorKind::patterns, PriorKind::pairwise}) {
    if (tokens.accept(to_string(kind))) return kind;
  }
  tokens.unexpected(tokens.word("a kind of prior"), "a kind of prior");
}

QUADRILLE_ON_DEMAND
[[nodiscard]] ShiftTerm read_shift(Tokenizer& tokens, std::size_t levels) {
  ShiftTerm shift{read_int(tokens, "a shift", -max_shift), read_int(tokens, "a shift", -max_shift),
                  tokens.number("a weight")};
  read_counts(tokens, levels * levels, shift.counts);
  return shift;
}

QUADRILLE_ON_DEMAND
[[nodiscard]] PatchLayer read_layer(Tokenizer& tokens, std::size_t levels) {
  PatchLayer layer{static_cast<int>(tokens.count("the side of a patch", max_patch_side, 2)),
                   read_int(tokens, "a step", 1), tokens.number("a weight"), tokens.number("a cap")};
  for (std::int64_t clusters = tokens.integer("a cluster count", 1); clusters > 0; --clusters) {
    layer.members.push_back(read_int(tokens, "the size of a cluster", 1));
    read_counts(tokens, levels * layer.side * layer.side, layer.counts);
  }
  return layer;
}

}  // namespace detail

// NOLINTNEXTLINE(misc-definitions-in-headers): inline, or built once in src/
QUADRILLE_INLINE TexturePrior read_prior(std::istream& in, const std::string& name) {
  detail::Tokenizer tokens(in, name);
  detail::expect_version(tokens, "quadrille-prior", detail::prior_version);
  TexturePrior prior{.kind = detail::read_prior_kind(tokens)};
  tokens.expect("levels");
  prior.levels = static_cast<Label>(tokens.count("a number of levels", detail::max_levels, 2));
  prior.level_weight = tokens.number("a weight");
  detail::read_counts(tokens, prior.levels, prior.level_counts);
  tokens.expect("noise");
  prior.noise = tokens.number("the noise");
  tokens.expect("gain");
  prior.gain = tokens.number("the gain");
  while (tokens.accept("shift")) prior.shifts.push_back(detail::read_shift(tokens, prior.levels));
  while (tokens.accept("layer")) prior.layers.push_back(detail::read_layer(tokens, prior.levels));
  tokens.expect("end");
  tokens.expect_end();
  tokens.located([&] { detail::check_prior(prior); });
  return prior;
}

// NOLINTNEXTLINE(misc-definitions-in-headers): inline, or built once in src/
QUADRILLE_INLINE void write_prior(std::ostream& out, const TexturePrior& prior) {
  using detail::Exact;
  detail::check_prior(prior);
  out << "quadrille-prior " << Exact{detail::prior_version} << ' ' << to_string(prior.kind) << "\nlevels "
      << Exact{prior.levels} << ' ' << Exact{prior.level_weight} << ' ';
  detail::write_numbers(out, prior.level_counts);
  out << "\nnoise " << Exact{prior.noise} << "\ngain " << Exact{prior.gain};
  for (const ShiftTerm& shift : prior.shifts) {
    out << "\nshift " << Exact{shift.dy} << ' ' << Exact{shift.dx} << ' ' << Exact{shift.weight} << ' ';
    detail::write_numbers(out, shift.counts);
  }
  for (const PatchLayer& layer : prior.layers) {
    out << "\nlayer " << Exact{layer.side} << ' ' << Exact{layer.step} << ' ' << Exact{layer.weight} << ' '
        << Exact{layer.cap} << ' ' << Exact{layer.members.size()};
    const std::size_t size = layer.counts.size() / layer.members.size();
    for (std::size_t q = 0; q < layer.members.size(); ++q) {
      out << '\n' << Exact{layer.members[q]} << ' ';
      detail::write_numbers(out, std::span(layer.counts).subspan(q * size, size));
    }
  }
  detail::finish_writing(out << "\nend\n");
}

}  // namespace quadrille
