# shellcheck shell=bash
# The checks behind `./dev check NAME`, which sources this file. docs/development.md says what each one shows.

clang_packages=(clang-22 llvm-22 libclang-rt-22-dev libomp-22-dev)
# The library as one file, so that what its parts share is compiled once.
one_file=(-DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0)

# test_in FOLDER CMAKE_ARGUMENT...: builds and runs the tests in another configuration.
test_in() {
  need "${build_packages[@]}" "${clang_packages[@]}"
  cmake -S . -B "build/$1" -G Ninja --log-level=WARNING -DQUADRILLE_BENCHMARKS=OFF -DCMAKE_BUILD_TYPE=None "${@:2}"
  cmake --build "build/$1" -j "$jobs"
  ctest --test-dir "build/$1" --output-on-failure --no-tests=error -j "$jobs"
}

check_address() {
  export LSAN_OPTIONS=suppressions=$PWD/tests/support/leaks.supp:print_suppressions=0
  test_in address -DCMAKE_CXX_COMPILER=clang++-22 \
    -DCMAKE_CXX_FLAGS="-O1 -march=native -Werror -fsanitize=address,undefined -fno-sanitize-recover=all"
}

# Archer, a part of LLVM's OpenMP runtime, tells the sanitizer about its barriers. GCC's runtime has nothing like it.
# The tests bring their own operator new, so the sanitizer's is left out.
check_threads() {
  export OMP_TOOL_LIBRARIES=/usr/lib/llvm-22/lib/libarcher.so TSAN_OPTIONS=ignore_noninstrumented_modules=1:halt_on_error=1
  test_in threads -DCMAKE_CXX_COMPILER=clang++-22 -DQUADRILLE_PROGRAMS=OFF "${one_file[@]}" \
    -DCMAKE_CXX_FLAGS="-O1 -gline-tables-only -Werror -fsanitize=thread" -DCMAKE_EXE_LINKER_FLAGS=-fno-sanitize-link-c++-runtime
}

check_newest() {
  local prefix=$PWD/build/conda
  [[ -d $prefix ]] || micromamba create -qy -p "$prefix" -c conda-forge 'eigen>=5' 'catch2>=3' imagemagick libstdcxx
  test_in newest -DCMAKE_PREFIX_PATH="$prefix" -DCMAKE_DISABLE_FIND_PACKAGE_OpenMP=ON -DQUADRILLE_DISPATCH=OFF \
    -DCMAKE_CXX_FLAGS="-O1 -Werror" -DCMAKE_EXE_LINKER_FLAGS="-L$prefix/lib -Wl,-rpath,$prefix/lib"
}

# The library's tests as another toolchain builds them: Clang 19 with libc++, no OpenMP and no -march, and under the
# sanitizers. All of them are built, without optimisation, and the quick ones run.
quick_tests="properties|cases|faults|units|best|sparse|multilabel|potentials|factor_graph|pair_messages|user_paths|order"
quick_tests+="|meetings|bands|layers|tokenizer|uai|qdm|variants|other_formats"
check_clang() {
  need "${build_packages[@]}" clang-19 libc++-19-dev libc++abi-19-dev libclang-rt-19-dev
  cmake -S . -B build/clang -G Ninja --log-level=WARNING -DCMAKE_CXX_COMPILER=clang++-19 -DCMAKE_BUILD_TYPE=Short \
    -DQUADRILLE_PROGRAMS=OFF -DQUADRILLE_BENCHMARKS=OFF -DCMAKE_DISABLE_FIND_PACKAGE_OpenMP=ON -DQUADRILLE_TEST_FLAGS=-O0 \
    "${one_file[@]}" -DCMAKE_CXX_FLAGS="-stdlib=libc++ -Werror -fsanitize=address,undefined -fno-sanitize-recover=all" >/dev/null
  cmake --build build/clang -j "$jobs"
  export QUADRILLE_MODELS=20
  ctest --test-dir build/clang --output-on-failure --no-tests=error -j "$jobs" -R "^($quick_tests)$"
  test_kernels build/clang '^(cases|pair_messages)$'
}

# test_kernels TREE [PATTERN]: the tests of the vector code, on each narrower instruction set of a build with no -march.
kernel_tests='^(bp|trws|pair_messages|narrow|exact|sampling|texture|layers|properties)$'
test_kernels() {
  local isa
  for isa in sse2 avx2; do
    QUADRILLE_ISA=$isa ctest --test-dir "$1" --output-on-failure --no-tests=error -j "$jobs" -R "${2:-$kernel_tests}"
  done
}

check_portable() {
  test_in portable -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS=-Werror
  test_kernels build/portable
}

check_headers() { test_in headers -DQUADRILLE_PROGRAMS=OFF -DQUADRILLE_TEST_TARGET=quadrille -DCMAKE_CXX_FLAGS=-Werror; }

# Eigen and Catch2 2 are headers, so the host's serve.
check_arm() {
  need "${build_packages[@]}" g++-aarch64-linux-gnu qemu-user
  cmake -S . -B build/arm -G Ninja --log-level=WARNING -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
    -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ "-DCMAKE_CROSSCOMPILING_EMULATOR=qemu-aarch64;-L;/usr/aarch64-linux-gnu" \
    -DCMAKE_CXX_FLAGS="-Werror -Wno-psabi" -DQUADRILLE_PROGRAMS=OFF -DQUADRILLE_BENCHMARKS=OFF "${one_file[@]}" >/dev/null
  cmake --build build/arm -j "$jobs"
  QUADRILLE_MODELS=100 ctest --test-dir build/arm --output-on-failure --no-tests=error -j "$jobs" -R "$kernel_tests"
}

check_long() {
  build test_all
  QUADRILLE_MODELS=100000 OMP_WAIT_POLICY=passive build/bin/test_all '[properties]'
}

# check_fuzz [SECONDS [PARSER...]]
check_fuzz() {
  need "${build_packages[@]}" "${clang_packages[@]}"
  local parser parsers=("${@:2}")
  ((${#parsers[@]})) || parsers=(qdm uai evid query wcsp qubo bif cnf prior)
  mkdir -p build/fuzz
  clang++-22 -std=c++20 -O1 -gline-tables-only -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
    -D_GLIBCXX_ASSERTIONS -Iinclude -isystem /usr/include/eigen3 tests/fuzz/parsers.cpp -o build/fuzz/parsers
  for parser in "${parsers[@]}"; do
    mkdir -p "build/fuzz/$parser"
    cp tests/data/*"$parser" "build/fuzz/$parser"
    build/fuzz/parsers "--parser=$parser" -max_total_time="${1:-600}" -max_len=1024 -timeout=10 -verbosity=0 \
      -print_funcs=0 -print_final_stats=1 -artifact_prefix="build/fuzz/$parser-" "build/fuzz/$parser"
  done
}

# check_package [WAY...]: unpacks the CPack archive outside the checkout, and builds a user's project there.
check_package() {
  local way from ways=("$@")
  (($#)) || ways=(find_package add_subdirectory FetchContent include_path)
  build $(programs)
  outside=$(mktemp -d)
  trap 'rm -rf "$outside"' EXIT
  cpack --config build/CPackConfig.cmake -B "$outside/pack" >/dev/null
  mkdir "$outside/prefix"
  tar -xf "$outside"/pack/*.tar.gz -C "$outside/prefix" --strip-components=1
  for program in $(programs); do "$outside/prefix/bin/$program" --version; done
  cp tests/downstream/* "$outside"
  sed -n '/^```cpp/,/^```$/{/^```/!p}' README.md | tee "$outside/stripes.cpp" | cmp - examples/stripes.cpp
  for way in "${ways[@]}"; do
    if [[ $way == include_path ]]; then
      mkdir "$outside/$way"
      g++ -std=c++20 -Wall -Wextra -Werror -I"$outside/prefix/include" -isystem /usr/include/eigen3 "$outside/stripes.cpp" \
        -o "$outside/$way/stripes"
    else
      [[ $way == find_package ]] && from=$outside/prefix || from=$PWD
      cmake -S "$outside" -B "$outside/$way" -G Ninja --log-level=WARNING -DWAY="$way" -DFROM="$from" >/dev/null
      cmake --build "$outside/$way" -j "$jobs"
      "$outside/$way/compiled"
      "$outside/$way/mixed"
    fi
    "$outside/$way/stripes"
  done
}

# The manual's program that needs MPI has the fence `c++`, so that the other tests leave it out.
check_mpi() {
  need jq
  build quadrille-mpi $(programs)
  sed -n '/^```c++/,/^```$/{/^```/!p}' docs/mpi.md >build/mpi_manual.cpp
  mpicxx -std=c++20 -fopenmp -Wall -Wextra -Werror -DOMPI_SKIP_MPICXX -DQUADRILLE_COMPILED -Iinclude -isystem /usr/include/eigen3 \
    build/mpi_manual.cpp build/libquadrille_compiled.a -o build/bin/mpi_manual
  tests/mpi/program.sh build/bin
}

# Builds a wheel from the committed files, as pip does for a git URL, and runs the package's tests on it outside the checkout.
check_wheel() {
  need g++ cmake ninja-build libeigen3-dev
  find_python
  outside=$(mktemp -d)
  trap 'rm -rf "$outside"' EXIT
  "$python" -m pip wheel -q --no-build-isolation --no-deps -w "$outside" "git+file://$PWD"
  "$python" -m pip install -q --no-deps --target "$outside/site" "$outside"/*.whl
  test -s "$outside/site/quadrille/_core.pyi"
  PYTHONPATH=$outside/site "$python" -m pytest -q
}

# The tests compile the manual's programs as one file. Here each must stand on its own includes, which bring
# the least with the compiled target.
check_snippets() {
  need "${build_packages[@]}"
  rm -rf build/snippets
  mkdir -p build/snippets
  awk '/^```$/ { file = "" } file { print > file } /^```cpp/ { file = "build/snippets/" ++count ".cpp" }' docs/*.md
  printf '%s\n' build/snippets/*.cpp examples/*.cpp | xargs -P "$jobs" -n 1 g++ -std=c++20 -Wall -Wextra -Werror \
    -DQUADRILLE_COMPILED -Iinclude -isystem /usr/include/eigen3 -isystem /usr/include/opencv4 -fsyntax-only
}
