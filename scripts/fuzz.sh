#!/usr/bin/env bash
# Fuzzes one of our parsers: scripts/fuzz.sh log|batch|history|import [SECONDS]
# Needs `cargo install cargo-fuzz` and a C++ compiler. A failing input is saved in tests/fuzz/.crate/artifacts.
set -euo pipefail
cd "$(dirname "$0")/.."
target=${1:?name a target: log, batch, history or import}
crate=tests/fuzz/.crate
seeds=$crate/corpus/$target
mkdir -p "$seeds"

# `log` and `batch` mend their input into batches, so they need no seeds.
case $target in
history)
    cp tests/fixtures/format-1/*/history.jsonl "$seeds/format-1"
    ;;
import)
    for logs in tests/fixtures/verifiable-logs/*; do
        for log in producer consumer final; do
            grep -E '"offset":[0-5][,}]|startup|shutdown' "$logs/$log.log" | sed -n '1,12p'
            printf '\f'
        done | head -c -1 >"$seeds/${logs##*/}"
    done
    ;;
esac

cp Cargo.lock "$crate"
cargo fuzz run --fuzz-dir "$crate" --dev --sanitizer none "$target" -- -max_total_time="${2:-600}" -timeout=10
