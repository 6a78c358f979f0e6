# Written by `cargo keep init --ci`.
name: keep

on:
  pull_request:
  merge_group:
  push:
    branches: [@BRANCH@]

permissions:
  contents: read

jobs:
  keep:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        # To spread the tests over more jobs, list more parts: [1, 2, 3].
        part: [1]
    steps:
      - uses: actions/checkout@v5
        with:
          # The pins are judged against history.
          fetch-depth: 0
          submodules: recursive
          persist-credentials: false

      # The build is cached. The record of passes is in `keep/state`, and never is.
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cargo/registry
            ~/.cargo/git
            ${{ runner.temp }}/keep/cache
          key: keep-${{ runner.os }}-${{ matrix.part }}-${{ hashFiles('**/Cargo.lock', '**/rust-toolchain*') }}
          restore-keys: keep-${{ runner.os }}-${{ matrix.part }}-

      # From outside the checkout, so that its cargo config and toolchain file have no say in this.
      - name: Install cargo-keep
        working-directory: ${{ runner.temp }}
        run: cargo install --locked @SOURCE@

      # In a pull request the base is found by itself. For a push it is the commit before.
      - name: Check the kept tests
        env:
          CARGO_KEEP_HOME: ${{ runner.temp }}/keep
          MANIFEST: @MANIFEST@
          PARTITION: ${{ matrix.part }}/${{ strategy.job-total }}
          BEFORE: ${{ github.event_name == 'push' && !github.event.created && github.event.before || '' }}
        run: cargo-keep check --manifest-path "$MANIFEST" --partition "$PARTITION" ${BEFORE:+--base "$BEFORE"}

      # One page for the reviewer, in the job's summary. It never fails the job for what it finds.
      - name: Report on the change
        if: ${{ !cancelled() && github.event_name == 'pull_request' && strategy.job-index == 0 }}
        env:
          CARGO_KEEP_HOME: ${{ runner.temp }}/keep
          MANIFEST: @MANIFEST@
        run: cargo-keep report change --manifest-path "$MANIFEST"
