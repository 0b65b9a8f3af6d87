#include "solve/solve.hpp"

namespace solve {

std::vector<Algorithm> cut_algorithms() { return {}; }

std::vector<Transform> binary_transforms() { return {}; }

}  // namespace solve
