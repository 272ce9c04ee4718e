#!/usr/bin/env bash
# Runs fuzz targets, as many at a time as there are cores. What they have learnt stays in BUILD/corpus.
# Usage: tests/fuzz/run.sh BUILD SECONDS [TARGET...]
set -euo pipefail
build=$(realpath "$1") seconds=$2
cd "$(dirname "$0")"
all=(store saved block import perf_data unwind dwarf jit runtime wire selection config hosts results rollups)
targets=("${@:3}")
((${#targets[@]})) || targets=("${all[@]}")
corpus=$build/corpus

# Each has the sections of its .dwp file added to its own.
make_dwarf_seeds() {
    local version section work=$TMPDIR/seed
    for version in 4 5; do
        clang -O2 "-gdwarf-$version" -gsplit-dwarf -DHAS_CELLS -c ../programs/inlines.c -o "$work.o"
        clang -nostdlib -Wl,-e,unit,-z,noseparate-code "$work.o" -o "$corpus/dwarf/$version"
        llvm-dwp "$work.dwo" -o "$work.dwp"
        for section in $(readelf -SW "$work.dwp" | grep -oE '\.debug_[a-z_.]+'); do
            objcopy --dump-section "$section=$work" "$work.dwp" "$work.copy"
            objcopy --add-section "$section=$work" "$corpus/dwarf/$version"
        done
        # The size chooses between the two kinds of file.
        { cat "$corpus/dwarf/$version" && echo; } >"$corpus/dwarf/$version-dwo"
        truncate --size %16 "$corpus/dwarf/$version"
    done
}

# The folder "inputs" has the seeds that can be committed. These come from other files of the tree, or from tools.
make_seeds() {
    mkdir -p "${all[@]/#/$corpus/}" "$build/findings"
    cp -r inputs/. "$corpus"
    for store in simulated saved.ringside compacted; do
        for query in {0..15} {128..143}; do
            { "$build/tests/fuzz/unpack" "../stores/v1/$store" && printf '%b' "\\x$(printf %x "$query")"; } |
                tee "$corpus/store/$store$query" >"$corpus/saved/$store$query"
        done
    done
    "$build/tests/fuzz/unpack" ../stores/v1/recorded "$corpus/block"
    gcc -O2 ../programs/hot.c -o "$corpus/unwind/hot"
    gcc -O2 -pthread -D_GNU_SOURCE -fno-asynchronous-unwind-tables ../programs/unusual.c -o "$corpus/unwind/bare"
    make_dwarf_seeds
    local record=(perf record --quiet --no-buildid-cache --no-bpf-event --event cpu-clock:u)
    "${record[@]}" -g --switch-events -o - -- ls / 2>/dev/null >"$corpus/perf_data/pipe" || true
    "${record[@]}" -z -o - -- true 2>/dev/null >"$corpus/perf_data/compressed" || true
    "${record[@]}" -d -g -o "$corpus/perf_data/file" -- ls / &>/dev/null || true
    cp inputs/import/* "$corpus/perf_data"
    cp "$corpus"/perf_data/{pipe,compressed} "$corpus/import"
}

fuzz() {
    local log=$build/$1.log
    if "$build/tests/fuzz/$1" "$corpus/$1" -max_total_time="$seconds" -timeout=25 -rss_limit_mb=2048 -max_len=65536 \
        -artifact_prefix="$build/findings/$1-" &>"$log"; then
        echo "$1: $(tail -n 1 "$log")"
    else
        echo "$1 FAILED; see $log: $(grep -m 1 -E 'runtime error|ERROR' "$log")"
        return 1
    fi
}

# "store" and "import" make a folder for each input, which is quickest in memory.
TMPDIR=$(mktemp -d /dev/shm/ringside-fuzz.XXXXXX)
trap 'rm -rf "$TMPDIR"' EXIT
export G_SLICE=always-malloc UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 TMPDIR build seconds corpus
export LSAN_OPTIONS=suppressions=$PWD/leaks.supp:print_suppressions=0
export -f fuzz
make_seeds
# shellcheck disable=SC2016 # the inner shell's argument
printf '%s\n' "${targets[@]}" | xargs --max-procs "$(nproc)" -I TARGET bash -c 'fuzz "$0"' TARGET
