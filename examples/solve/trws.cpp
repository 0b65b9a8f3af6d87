#include "solve/solve.hpp"

namespace solve {

std::vector<Algorithm> trws_algorithms() { return {}; }

}  // namespace solve
