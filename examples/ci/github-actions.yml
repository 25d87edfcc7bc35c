# Copy to .github/workflows/chaos.yml. Then set CHAOS_GIT, and the two paths after --settings.
name: chaos

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

env:
  CHAOS_GIT: https://git.example.com/your-team/chaos.git

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      # For --target kafka, drop --no-default-features, and run `chaos kafka install` in each shard.
      - run: cargo install --git "$CHAOS_GIT" --locked --no-default-features --root . chaos
      - uses: actions/upload-artifact@v4
        with:
          name: chaos
          path: bin/chaos

  shard:
    needs: build
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: chaos
          path: ${{ runner.temp }}
      - name: Run this shard
        env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
        run: |
          chmod +x "$RUNNER_TEMP/chaos"
          "$RUNNER_TEMP/chaos" run acks-table lagging-followers unreplicated-tail \
            --settings config/server.properties --settings config/producer.properties \
            --repeat 3 --seed "$GITHUB_RUN_ID" --shard "$SHARD" --out "$RUNNER_TEMP/shard"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.shard }}
          path: ${{ runner.temp }}/shard
          overwrite: true

  # Make this job the required check: it fails on a failed shard and on a missing one.
  verdict:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: artifacts
      - name: Merge the shards
        run: |
          chmod +x artifacts/chaos/chaos
          artifacts/chaos/chaos report artifacts/shard-* --out merged
      - name: Write the job summary
        if: ${{ !cancelled() && hashFiles('merged/report.md') != '' }}
        run: cat merged/report.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: report
          path: merged
          overwrite: true
