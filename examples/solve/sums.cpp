#include "solve/solve.hpp"

namespace solve {

std::vector<Algorithm> sum_algorithms() { return {}; }

}  // namespace solve
