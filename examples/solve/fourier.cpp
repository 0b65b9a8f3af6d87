#include "solve/solve.hpp"

namespace solve {

std::vector<Algorithm> fourier_algorithms() { return {}; }

}  // namespace solve
