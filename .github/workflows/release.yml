name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: linux-x86_64, runner: ubuntu-24.04, option: "", folder: dist }
          - { name: linux-aarch64, runner: ubuntu-24.04, option: --arm64, folder: dist-arm64 }
          - { name: macos-aarch64, runner: macos-15, option: "", folder: dist }
    runs-on: ${{ matrix.runner }}
    # The files for Linux are released even if those for macOS cannot be built.
    continue-on-error: ${{ matrix.name == 'macos-aarch64' }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/tools
      - run: scripts/build ${{ matrix.option }}
      # An artifact keeps neither links nor the right to execute.
      - run: mv target/${{ matrix.folder }} ${{ matrix.name }} && tar -cf ${{ matrix.name }}.tar ${{ matrix.name }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: ${{ matrix.name }}.tar
  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/tools
      - uses: actions/download-artifact@v4
        with:
          path: target/built
          merge-multiple: true
      - run: for archive in target/built/*.tar; do tar -xf "$archive" -C target/built; done
      - run: scripts/release "$GITHUB_REF_NAME" target/built/*/
      # The release exists already if it was made on GitHub's page, with its tag.
      - run: |
          gh release view "$GITHUB_REF_NAME" || gh release create "$GITHUB_REF_NAME" --verify-tag --notes "See CHANGELOG.md."
          gh release upload --clobber "$GITHUB_REF_NAME" target/assets/*
        env:
          GH_TOKEN: ${{ github.token }}
