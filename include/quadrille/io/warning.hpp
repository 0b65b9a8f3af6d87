// How a reader says that a file was read, but may not mean what its author meant.
#pragma once

#include <functional>
#include <string>

namespace quadrille {

/// Called with the text of each warning, which starts with `name:line:`. To refuse the file instead, throw.
using WarningCallback = std::function<void(const std::string&)>;

}  // namespace quadrille
