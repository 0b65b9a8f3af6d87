#include "solve/solve.hpp"

namespace solve {

std::vector<Algorithm> elimination_algorithms() { return {}; }

}  // namespace solve
