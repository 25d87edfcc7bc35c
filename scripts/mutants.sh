#!/usr/bin/env bash
# Checks that the tests can fail: cargo-mutants changes the code in small ways, and lists the changes that no test notices.
#
#   scripts/mutants.sh audit [ARGS...]         src/audit, under its unit tests
#   scripts/mutants.sh replication [ARGS...]   broker/src/replication, under the broker's tests
#
# ARGS go to cargo-mutants, e.g. --file src/audit/verdict.rs, --shard 0/4 or --iterate. The results are in
# target/mutants/PART/mutants.out. To run shards side by side, give each its own MUTANTS_DIR.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
part=${1:-}
[[ $part == audit || $part == replication ]] || { echo "usage: $0 audit|replication [ARGS...]" >&2; exit 2; }
shift
cargo mutants --version >/dev/null 2>&1 || { echo "run: cargo install --locked cargo-mutants" >&2; exit 2; }
dir=${MUTANTS_DIR:-$root/target/mutants}/$part
mkdir -p "$dir"
dir=$(cd "$dir" && pwd)
cd "$root"

if [[ $part == replication ]]; then
    exec cargo mutants --package chaos-broker --file 'broker/src/replication/**' --output "$dir" "$@"
fi

# Building all of chaos for each mutant would take hours. So the audit gets a crate of its own, above a second one
# with the few modules that it may import. If it imports any other, this does not compile.
package() { printf '[package]\nname = "%s"\nedition = "2024"\n\n[dependencies]\n' "$1"; }
dependencies() { for name; do grep -m1 "^$name = " Cargo.toml; done; }
next=$(mktemp -d)
trap 'rm -rf "$next"' EXIT
mkdir -p "$next"/{.cargo,src,tests,base/src}
cp .cargo/mutants.toml "$next/.cargo"
cp -R src/audit "$next/src"
cp -R tests/fixtures "$next/tests"
cp -R src/{history,action.rs,expect.rs,node.rs,text_file.rs} "$next/base/src"
grep -v journal src/history/mod.rs >"$next/base/src/history/mod.rs"
printf 'pub mod %s;\n' action expect history node text_file >"$next/base/src/lib.rs"
printf 'pub mod audit;\nuse base::{action, expect, history, node};\n' >"$next/src/lib.rs"
{
    package base
    dependencies anyhow encoding_rs encoding_rs_io indexmap memchr rustc-hash serde serde_json strum
} >"$next/base/Cargo.toml"
{
    package chaos
    echo 'base = { path = "base" }'
    dependencies anyhow hdrhistogram indexmap insta rand rand_chacha serde serde_json strum tempfile
    printf '\n[workspace]\nexclude = ["base"]\n\n[lib]\ndoctest = false\n'
    printf '\n[profile.dev]\ndebug = false\n\n[profile.dev.package."*"]\nopt-level = 1\n'
    for name in syn serde_derive strum_macros proc-macro2 quote; do
        printf '\n[profile.dev.package.%s]\nopt-level = 0\n' "$name"
    done
} >"$next/Cargo.toml"

# Most mutants fail a quick test, and then the slow ones need not run.
cat >"$next/.cargo/config.toml" <<'TOML'
[target.'cfg(all())']
runner = ["sh", "-c", """
for tests in counts verdicts timelines blame advice explanations runs imports model; do
    "$0" "tests::$tests::" || exit
    passed="$passed --skip tests::$tests::"
done
exec "$0" $passed
"""]
TOML

# What has not changed stays in place, and so stays built.
for name in .cargo Cargo.toml base src tests; do
    diff -r "$next/$name" "$dir/$name" >/dev/null 2>&1 || { rm -rf "${dir:?}/$name" && mv "$next/$name" "$dir"; }
done
[[ $dir/Cargo.lock -nt Cargo.lock ]] || cp Cargo.lock "$dir"
cd "$dir"
# A mutant that loops for ever may also allocate for ever.
ulimit -v 8000000 2>/dev/null || true
INSTA_UPDATE=no INSTA_WORKSPACE_ROOT=$dir cargo mutants --in-place --minimum-test-timeout 3 "$@"
