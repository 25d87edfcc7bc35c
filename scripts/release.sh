#!/usr/bin/env bash
# Builds a release archive for this machine, with both binaries and the manual, and prints its path.
# Arguments go to `cargo build`: --no-default-features leaves out the kafka target.
set -euo pipefail
cd "$(dirname "$0")/.."
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}

cargo build --release --locked --bins "$@"
built=$CARGO_TARGET_DIR/release
name=$("$built/chaos" --version | tr ' ' -)-$(rustc --print host-tuple)

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir "$stage/$name"
cp "$built/chaos" "$built/chaos-broker" "$stage/$name"
# Only tracked files, so that no run of one's own ends up in a release.
git ls-files -z README.md docs examples plans reports | xargs -0 cp --parents -t "$stage/$name"

archive=$CARGO_TARGET_DIR/$name.tar.gz
tar -czf "$archive" -C "$stage" --owner=0 --group=0 --mode=u+w,a+rX "$name"
echo "$archive"
