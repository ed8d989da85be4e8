name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  check:
    # Chromium is a plain package in Debian, and `--full` needs root, with the right to mount a small disk.
    runs-on: ubuntu-24.04
    container:
      image: rust:1.95-bookworm
      options: --privileged
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          # scripts/check-api reads the released commit.
          fetch-depth: 0
      - run: git config --global --add safe.directory "$PWD"
      - run: apt-get update -qq && apt-get install -qq -y openjdk-17-jdk-headless maven python3-venv
      - run: rustup component add clippy rustfmt
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: /usr/local/bin/micromamba
      - run: .ci/run
  macos:
    # The end-to-end tests need Linux. This runs the packages as a user there would, and the tests of the spool and the library.
    runs-on: macos-15
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/tools
      - run: scripts/build
      - run: target/dist/bin/atlas-hook demo
      - run: target/testbed/venv/bin/pip install target/dist/*.whl
      - run: target/testbed/venv/bin/pytest tests/python/test_{tutorial,hook,builders}.py
      - run: java -cp target/dist/atlas-hook-"$(scripts/version)".jar examples/Lineage.java
      - run: cargo test --locked --lib --package atlas-spool --package atlas-hook
