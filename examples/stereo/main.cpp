#include "common/commands.hpp"

int main(int argc, char** argv) { return stereo::command(argc, argv); }
