#!/bin/sh
# Draws docs/picture.svg anew, from a real run of the README's walk-through.
cd "$(dirname "$0")/.." && CARGO_KEEP_TEST_BLESS=1 exec cargo test --test it manual::the_readme
