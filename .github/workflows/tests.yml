name: Tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-22.04, windows-2022]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    defaults:
      run:
        shell: bash
    steps:
      # The tests compare files byte for byte.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: actions/cache@v5
        with:
          path: |
            ~/.cache/midthought
            ~/AppData/Local/midthought/Cache
          key: tests-${{ matrix.runner }}-${{ hashFiles('pyproject.toml', 'packaging/*.cmake') }}
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install --yes --no-install-recommends \
            libegl1 libgl1 libxkbcommon0 fonts-dejavu-core fonts-noto-color-emoji
          .ci/run
      - if: runner.os == 'Windows'
        env:
          # Qt's offscreen platform does not know the system's fonts.
          QT_QPA_FONTDIR: C:\Windows\Fonts
        run: |
          python start.py --smollm2
          python start.py --test
