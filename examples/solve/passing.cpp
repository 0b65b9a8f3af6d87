#include "solve/solve.hpp"

namespace solve {

std::vector<Algorithm> passing_algorithms() { return {}; }

}  // namespace solve
