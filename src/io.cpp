// The readers and writers, for both types of cost.
#include "quadrille/core/types.hpp"
