#include "common/commands.hpp"

int main(int argc, char** argv) { return restore::command(argc, argv); }
