#!/usr/bin/env bash
# program.sh BIN: runs BIN/quadrille-mpi on 1, 2 and 4 ranks of this machine, against the plain programs beside it, and
# then the manual's program, BIN/mpi_manual.
set -euo pipefail
bin=$(realpath "$1")
cd "$(mktemp -d)"
trap 'rm -rf "$PWD"' EXIT
export OMP_NUM_THREADS=1 OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_btl_vader_single_copy_mechanism=none
export OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_plm=isolated OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_odls_base_sigkill_timeout=0
export EVENT_NOEPOLL=1  # With epoll, mpirun at times prints a warning of its own as it ends a job that has failed.

launch() { timeout 120 mpirun --allow-run-as-root --oversubscribe --quiet "$@"; }
on() { launch -n "$1" "$bin/quadrille-mpi" "${@:2}"; }
fail() {
  echo "quadrille-mpi: $*" >&2
  exit 1
}

# agree RANKS TEST: jq's TEST holds of `$one` from one.json and `$all` from all.json.
agree() {
  jq -ne --slurpfile first one.json --slurpfile second all.json \
    "def near(a; b; t): (a - b | fabs) <= t * ([1, (b | fabs)] | max); \$first[0] as \$one | \$second[0] as \$all |
     (\$second | length) == 1 and \$all.ranks == $1 and $2" >/dev/null || fail "on $1 ranks, $2 is false: $(cat one.json all.json)"
}

# refuses CODE TEXT COMMAND...: one message that holds TEXT, no output, and no file.
refuses() {
  local code=0
  "${@:3}" >printed 2>said </dev/null || code=$?
  [[ $code == "$1" && ! -s printed && ! -e refused.png && $(wc -l <said) == 1 && $(<said) == *"$2"* ]] ||
    fail "${*:3} ended with $code, and said: $(cat printed said)"
}

# picture ROWS COLUMNS GREY: a PGM image, where GREY is an awk expression in x and y.
picture() {
  awk -v rows="$1" -v columns="$2" "function speck(x, y) { return int(1e4 * (1 + sin(12.9898 * x + 78.233 * y))) % 256 }
    BEGIN { print \"P2\", columns, rows, 255; for (y = 0; y < rows; ++y) for (x = 0; x < columns; ++x) print int($3) }"
}

lines='(y % 5 == 0 || x % 6 < 2)'
picture 60 600 "255 * $lines" >wide.pgm
picture 40 60 "255 * $lines" >clean.pgm
picture 60 600 "255 * ($lines != (speck(x, y) < 40))" >noisy.pgm
picture 240 160 'speck(x, y)' >right.pgm
picture 240 160 '0.8 * speck(x - 2 - int(y / 50) - 4 * (x > 80), y) + 0.2 * speck(y, x)' >left.pgm
picture 3 160 'speck(x, y)' >flat.pgm
picture 20 60 "255 * $lines" >low.pgm
awk 'BEGIN { print "quadrille 1 variables 22 2 potential table 2 2 2 0 1 0.7 -0.9 factors 0 231"
             for (a = 0; a < 22; ++a) for (b = 0; b < a; ++b) print 0.3 + 0.29 * sin(a * b + b), a, b; print "end" }' >dense.qdm

for prior in mixture envelope; do
  "$bin/quadrille-restore" learn clean.pgm --noise 0.3 --patch 6 --patterns 40 --prior $prior -o m.prior >/dev/null
  "$bin/quadrille-restore" run m.prior noisy.pgm --truth wide.pgm -o one.pgm --json >one.json
  for ranks in 1 2 4; do
    on $ranks restore run m.prior noisy.pgm --truth wide.pgm -o all.pgm --json >all.json
    agree $ranks '$all.error == $one.error and near($all.energy; $one.energy; 1e-6)'
    cmp one.pgm all.pgm
  done
done

"$bin/quadrille-stereo" left.pgm right.pgm --disparities 16 -o one.pgm --json >one.json
for ranks in 1 2 4; do
  on $ranks stereo left.pgm right.pgm --disparities 16 -o all.pgm --json >all.json
  agree $ranks 'near($all.energy; $one.energy; 1e-3) and $all.lower_bound <= $all.energy'
done
on 4 stereo left.pgm right.pgm --disparities 16 -o again.pgm >/dev/null
cmp all.pgm again.pgm

for job in "1 pr" "2 pr" "4 mar" "4 map"; do
  read -r ranks task <<<"$job"
  "$bin/quadrille-solve" dense.qdm --task "$task" --algorithm exact --json >one.json
  on "$ranks" solve dense.qdm --task "$task" --algorithm exact --memory 0.01 --json >all.json
  agree "$ranks" '$all.status == "exact" and ([$all, $one] | map([.log10_z // .energy, .marginals // []] | flatten) |
                  transpose | all(near(.[0]; .[1]; 1e-9)))'
done

[[ $(on 2 --version) == "quadrille-mpi "+([0-9.]) && $(on 2 stereo --help | grep -c ^Usage) == 1 ]] || fail "--version or --help"
refuses 2 "first word" on 2 segment
refuses 2 "learn cannot" on 2 restore learn clean.pgm -o refused.png
refuses 2 "--algorithm bp cannot" on 2 solve dense.qdm --algorithm bp
refuses 2 "standard input" on 2 solve - --format qdm --algorithm exact
refuses 3 "budget" on 2 solve dense.qdm --algorithm exact --memory 1e-12 --output refused.png --task mar
refuses 2 "at most 3 ranks" on 4 restore run m.prior low.pgm -o refused.png
refuses 2 "at most 3 ranks" on 4 stereo flat.pgm flat.pgm --disparities 4 -o refused.png
refuses 2 "cannot be written" on 2 stereo left.pgm right.pgm --disparities 4 -o absent/refused.png
# The last rank alone lacks a file.
stereo=("$bin/quadrille-mpi" stereo --disparities 4 -o refused.png left.pgm)
refuses 2 "rank 2: absent.pgm" launch -n 2 "${stereo[@]}" right.pgm : -n 1 "${stereo[@]}" absent.pgm

launch -n 4 "$bin/mpi_manual" >/dev/null
echo "quadrille-mpi passes on 1, 2 and 4 ranks"
