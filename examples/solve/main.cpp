#include "common/commands.hpp"

int main(int argc, char** argv) { return solve::command(argc, argv); }
