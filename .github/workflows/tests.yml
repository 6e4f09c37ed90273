name: Tests

on:
  pull_request:
  merge_group:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: tests-${{ github.event.pull_request.number || github.sha }}
  cancel-in-progress: true

jobs:
  test:
    # Not ubuntu-latest: this image lists chromium, PostgreSQL and Miniconda. With the first two .ci/run needs
    # no apt, where Ubuntu's chromium is only a wrapper for a snap.
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13", "3.14"]
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ matrix.python }}
          cache: pip
          cache-dependency-path: constraints.txt
      - run: PATH="$PATH:$CONDA/condabin" .ci/run
        env:
          # Otherwise torch comes with CUDA's libraries, which can fill a hosted runner's disk.
          PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
