# Written by `cargo keep init --ci`.
name: keep

on:
  pull_request:
  merge_group:
  push:
    branches: [@BRANCH@]

permissions:
  contents: read

env:
  KEEP_SOURCE: @SOURCE@
  MANIFEST: @MANIFEST@

jobs:
  keep:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        # To spread the tests over more jobs, list more parts: [1, 2, 3].
        part: [1]
    steps:
      # This comes before the checkout, so that its cargo config and toolchain file have no say.
      - name: Find the latest cargo-keep
        id: source
        run: |
          head=$(git ls-remote --exit-code "$KEEP_SOURCE" HEAD)
          echo "rev=${head%%[[:space:]]*}" >> "$GITHUB_OUTPUT"
          echo "$RUNNER_TEMP/keep-tool/bin" >> "$GITHUB_PATH"
          echo "CARGO_KEEP_HOME=$RUNNER_TEMP/keep" >> "$GITHUB_ENV"

      - uses: actions/cache/restore@0057852bfaa89a56745cba8c7296529d2fc39830 # v4.3.0
        id: tool
        with:
          path: ${{ runner.temp }}/keep-tool
          key: keep-tool-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.rev }}

      - name: Install cargo-keep
        if: steps.tool.outputs.cache-hit != 'true'
        env:
          REV: ${{ steps.source.outputs.rev }}
        run: |
          rustup toolchain install stable --profile minimal --no-self-update
          cargo +stable install --locked --root "$RUNNER_TEMP/keep-tool" --git "$KEEP_SOURCE" --rev "$REV" cargo-keep

      # It is saved now, so that a red check does not cost the next job a build.
      - uses: actions/cache/save@0057852bfaa89a56745cba8c7296529d2fc39830 # v4.3.0
        if: steps.tool.outputs.cache-hit != 'true'
        with:
          path: ${{ runner.temp }}/keep-tool
          key: ${{ steps.tool.outputs.cache-primary-key }}

      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          # The pins are judged against history.
          fetch-depth: 0
          submodules: recursive
          persist-credentials: false

      - name: Install the project's toolchain
        run: cd "$(dirname "$MANIFEST")" && rustup toolchain install --no-self-update

      # The build is cached. The record of passes is in `keep/state`, and never is.
      - uses: actions/cache@0057852bfaa89a56745cba8c7296529d2fc39830 # v4.3.0
        with:
          path: |
            ~/.cargo/registry
            ~/.cargo/git
            ${{ runner.temp }}/keep/cache
          key: keep-${{ runner.os }}-${{ matrix.part }}-${{ hashFiles('**/Cargo.lock', '**/rust-toolchain*') }}
          restore-keys: keep-${{ runner.os }}-${{ matrix.part }}-

      # In a pull request the base is found by itself. For a push it is the commit before, which a forced push
      # may have taken away. Exit 3 means that no test is kept yet.
      - name: Check the kept tests
        env:
          PARTITION: ${{ matrix.part }}/${{ strategy.job-total }}
          BEFORE: ${{ github.event_name == 'push' && github.event.before || '' }}
        run: |
          base=$(git rev-parse --quiet --verify "$BEFORE^{commit}") || base=
          cargo-keep check --manifest-path "$MANIFEST" --partition "$PARTITION" ${base:+--base "$base"} || [ $? = 3 ]

      # One page for the reviewer, in the job's summary. It never fails the job for what it finds.
      - name: Report on the change
        if: ${{ !cancelled() && github.event_name == 'pull_request' && strategy.job-index == 0 }}
        run: cargo-keep report change --manifest-path "$MANIFEST"
