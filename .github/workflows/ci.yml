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
