# Tests that read ../shared skip here, since those data cannot be redistributed. The tests allow a
# skip only where CI is empty.
name: Tests

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 4 * * 1" # QGIS and the packages change even when this project does not
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  linux:
    name: Linux, ${{ matrix.name }}
    runs-on: ubuntu-latest
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: all tests, targets: check demo test }
          - { name: release checks, targets: test-zip test-wheels test-engine test-window }
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba
          init-shell: none
      - run: sudo apt-get update && sudo apt-get install --yes xvfb libegl1 libgl1
      - run: CI="" PATH="$RUNNER_TEMP/bin:$PATH" make ${{ matrix.targets }}

  engine:
    name: Engine, ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: python -m pip install ".[cluster,vector,xarray]" hypothesis ipykernel nbclient pytest pytest-xdist
      - run: CI="" python -m pytest -n 2 tests/engine tests/sources

  zip:
    name: Build the ZIP
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba
          init-shell: none
      - run: PATH="$RUNNER_TEMP/bin:$PATH" make zip
      - uses: actions/upload-artifact@v4
        with:
          name: plugin
          path: build/species_distribution.zip

  # The programs that users download: only these have their signatures and their sets of packages.
  plugin:
    name: Plugin, ${{ matrix.name }}
    needs: zip
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.container }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: Windows, os: windows-latest, container: "" }
          - { name: macOS, os: macos-latest, container: "" }
          - { name: newest QGIS, os: ubuntu-latest, container: "qgis/qgis:latest" }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: plugin
          path: build
      - if: runner.os == 'Windows'
        run: |
          choco install qgis-ltr --yes --no-progress
          program=$(find /c/Program\ Files/QGIS*/bin -name 'qgis*-bin.exe' -print -quit)
          echo "QGIS_PROGRAM=$program" >>"$GITHUB_ENV"
      - if: runner.os == 'macOS'
        run: |
          brew install --cask qgis
          app=$(find /Applications -maxdepth 1 -name 'QGIS*.app' -print -quit)
          xattr -dr com.apple.quarantine "$app"
          codesign --display --entitlements - "$app"
          name=$(plutil -extract CFBundleExecutable raw "$app/Contents/Info.plist")
          echo "QGIS_PROGRAM=$app/Contents/MacOS/$name" >>"$GITHUB_ENV"
      - if: runner.os == 'Linux'
        run: |
          apt-get update && apt-get install --yes xvfb python3-pip
          Xvfb :99 >/dev/null 2>&1 &
          printf 'QGIS_PROGRAM=qgis\nDISPLAY=:99\n' >>"$GITHUB_ENV"
      - name: Install the ZIP and the packages, and fit a model, in QGIS's main program
        run: |
          "$QGIS_PROGRAM" --nologo --noversioncheck --profiles-path build/profiles --profile test \
            --code tests/release/in_any_qgis.py || true
          cat build/in_any_qgis.log
          test -f build/in_any_qgis.passed
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: logs, ${{ matrix.name }}
          path: |
            build/in_any_qgis.log
            build/diagnostic.txt
