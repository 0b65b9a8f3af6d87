// The programs that quadrille-mpi runs too. Each returns its exit code.
#pragma once

namespace restore {
int command(int argc, char** argv);
}  // namespace restore

namespace solve {
int command(int argc, char** argv);
}  // namespace solve

namespace stereo {
int command(int argc, char** argv);
}  // namespace stereo
