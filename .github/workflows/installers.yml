name: Installers

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  tests:
    uses: ./.github/workflows/tests.yml

  installers:
    name: ${{ matrix.system }} ${{ matrix.edition }}
    strategy:
      fail-fast: false
      matrix:
        system: [linux, windows]
        edition: [cpu, cuda]
        include:
          # The app needs a C library no older than that of the system it was built on.
          - system: linux
            runner: ubuntu-22.04
          # The last image that has NSIS.
          - system: windows
            runner: windows-2022
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 300
    env:
      TARGET: ${{ matrix.system }} --edition ${{ matrix.edition }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      - name: Install the tools for Linux
        if: matrix.system == 'linux'
        run: |
          sudo apt-get update
          xargs sudo apt-get install --yes --no-install-recommends \
            < packaging/release/linux/build-packages.txt
      - if: matrix.system == 'windows'
        uses: ilammy/msvc-dev-cmd@v1
      - name: Put NSIS on the PATH
        if: matrix.system == 'windows'
        shell: pwsh
        run: Add-Content $env:GITHUB_PATH "${env:ProgramFiles(x86)}\NSIS"
      - if: matrix.system == 'windows' && matrix.edition == 'cuda'
        uses: Jimver/cuda-toolkit@v0.2.29
        with:
          cuda: "13.0.2"
          method: network
          sub-packages: '["nvcc", "crt", "nvvm", "cudart", "thrust", "cublas", "cublas_dev", "nvml_dev"]'

      - name: Build
        run: python packaging/build.py ${{ env.TARGET }}
      - name: Smoke-test in a clean Debian
        if: matrix.system == 'linux'
        run: sudo --set-home "$(command -v python)" packaging/smoke.py ${{ env.TARGET }}
      - name: Smoke-test on Windows
        if: matrix.system == 'windows'
        run: python packaging/smoke.py ${{ env.TARGET }}

      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.system }}-${{ matrix.edition }}
          path: |
            dist/*.deb
            dist/*.tar.xz
            dist/*.exe
            dist/*.sha256
          compression-level: 0
          if-no-files-found: error
      - if: failure()
        uses: actions/upload-artifact@v7
        with:
          name: logs-${{ matrix.system }}-${{ matrix.edition }}
          path: build/release/*/*.log
