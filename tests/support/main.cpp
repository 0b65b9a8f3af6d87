// Catch2 2 needs one file to hold its main. Catch2 3 brings its own.
#define CATCH_CONFIG_MAIN
#include "support/catch.hpp"
