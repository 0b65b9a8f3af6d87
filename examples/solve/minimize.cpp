#include "solve/solve.hpp"

namespace solve {

std::vector<Algorithm> minimize_algorithms() { return {}; }

}  // namespace solve
