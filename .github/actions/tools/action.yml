name: Tools
description: What scripts/build needs beside the runner's compilers
runs:
  using: composite
  steps:
    - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      shell: bash
    - uses: actions/setup-java@v4
      with:
        distribution: temurin
        java-version: 17
    - uses: actions/setup-python@v5
      with:
        python-version: "3.11"
    - uses: mamba-org/setup-micromamba@v2
      if: runner.os == 'Linux'
      with:
        init-shell: none
        micromamba-binary-path: /usr/local/bin/micromamba
