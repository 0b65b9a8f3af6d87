#include "quadrille/io/detail/tokenizer.hpp"

#include <locale>

#include "quadrille/io/qdm_reader.hpp"
#include "quadrille/io/qubo_reader.hpp"
#include "quadrille/io/uai_writer.hpp"
#include "support/table_models.hpp"

namespace quadrille::test {
namespace {

TEST_CASE("tokens, comments and line ends may straddle the blocks of a long file") {
  for (int shift = 0; shift < 24; ++shift) {
    std::string text(shift, ' ');
    for (int k = 0; k < 12000; ++k) text += std::to_string(100000 + k) + ".5 # a note\r\n";
    std::istringstream in(text);
    detail::Tokenizer tokens(in, "m");
    int right = 0;
    for (int k = 0; k < 12000; ++k)
      right += tokens.number("a number") == 100000.5 + k && tokens.line() == k + 1 ? 1 : 0;
    CHECK(right == 12000);
    CHECK(tokens.at_end());
  }
}

TEST_CASE("what is no text is refused, and shown harmlessly") {
  CHECK_ERROR(ParseError, "it is empty", from_uai(""));
  CHECK_ERROR(ParseError, "compressed", from_uai("\x1F\x8B\x08"));
  CHECK_ERROR(ParseError, "found '?[2J?'", from_uai(std::string("\x1B[2J\0", 5)));
  CHECK_ERROR(ParseError, "it holds a character outside ASCII", from_uai("MARKOV 1\u00A02 0"));
  CHECK_ERROR(ParseError, "found '1111", from_uai(std::string(200000, '1')));
  CHECK_ERROR(LimitExceeded, "blank space", from_uai(std::string(2 * limits::gap_bytes, ' ')));
}

TEST_CASE("a file that only claims to be huge is refused for what it lacks") {
  std::istringstream qdm("quadrille 1\nvariables 100000000 2\nunaries 0 1"),
      qubo("p qubo 0 100000000 2 0\n99999999 99999999 1");
  CHECK_ERROR(ParseError, "the file ends", read_qdm(qdm));
  CHECK_ERROR(ParseError, "the file ends", read_qubo(qubo));
  CHECK_ERROR(ParseError, "the file ends", from_uai("MARKOV 2 16000 16000 1 2 0 1 256000000 1"));
}

TEST_CASE("changes that waited for a file to show its data are made, and their errors keep their lines") {
  std::istringstream sound("quadrille 1 variables 700000 2 potential potts 2 factors 0 1 3 0 699999 end");
  Labels labels = Labels::Zero(700000);
  labels[0] = 1;
  CHECK(read_qdm(sound).energy(labels) == 3);
  std::istringstream bad("quadrille 1 variables 700000 2 potential potts 2 factors 0 1\n3 5 5\nend");
  CHECK_ERROR(ParseError, ":2: factor 0: variable 5 is twice", read_qdm(bad));
}

TEST_CASE("files are read and written the same in a locale with decimal commas") {
  struct Commas : std::numpunct<char> {
    [[nodiscard]] char do_decimal_point() const override { return ','; }
    [[nodiscard]] char do_thousands_sep() const override { return '.'; }
    [[nodiscard]] std::string do_grouping() const override { return "\3"; }
  };
  const auto rewritten = [] {
    std::ostringstream out;
    write_uai(out, from_uai("SPARSEMARKOV 1 1200 1 1 0 0.5 1 1100 1234.5"));
    return out.str();
  };
  const std::string plain = rewritten();
  const std::locale before = std::locale::global({std::locale::classic(), new Commas});
  const std::string foreign = rewritten();
  std::locale::global(before);
  CHECK(foreign == plain);
}

}  // namespace
}  // namespace quadrille::test
