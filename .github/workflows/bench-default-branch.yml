name: Benchmark history

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions: {}

# One group for each commit: in a shared group, a waiting run is dropped when the next push arrives.
concurrency:
  group: bench-history-${{ github.sha }}

jobs:
  run:
    strategy:
      fail-fast: false
      matrix:
        testbed: ${{ fromJSON(vars.BENCH_GPU_RUNNER && '["cpu", "gpu"]' || '["cpu"]') }}
    runs-on: ${{ matrix.testbed == 'gpu' && vars.BENCH_GPU_RUNNER || 'ubuntu-latest' }}
    timeout-minutes: 120
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          # The last measured commit may be far behind, and a run brings its ancestors' ids.
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
          cache: ${{ matrix.testbed == 'cpu' && 'pip' || '' }}
          cache-dependency-path: constraints.txt
      - name: Install the project
        env:
          # Otherwise torch comes with CUDA's libraries, which can fill a hosted runner's disk.
          PIP_EXTRA_INDEX_URL: ${{ matrix.testbed == 'cpu' && 'https://download.pytorch.org/whl/cpu' || '' }}
        run: python -m pip install -c constraints.txt -e ".[suite]"
      - uses: ./
        with:
          testbed: ${{ matrix.testbed }}
          paired: true
          pytest-args: bench_suite ${{ matrix.testbed == 'gpu' && '--device cuda' || '' }}
          server: ${{ vars.BENCH_SERVER }}
          server-token: ${{ secrets.BENCH_TOKEN }}

  # Opens an issue for a commit that made a benchmark slower or broke one, and closes it again.
  alert:
    needs: run
    if: "!cancelled() && github.ref == 'refs/heads/main'"
    strategy:
      fail-fast: false
      matrix:
        testbed: ${{ fromJSON(vars.BENCH_GPU_RUNNER && '["cpu", "gpu"]' || '["cpu"]') }}
    # With a server, one at a time: each reads the whole history. Without one, each knows only its own commit.
    concurrency:
      group: bench-alert-${{ matrix.testbed }}-${{ vars.BENCH_SERVER && 'all' || github.sha }}
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: read
      issues: write
      pull-requests: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./
        with:
          stage: alert
          testbed: ${{ matrix.testbed }}
          server: ${{ vars.BENCH_SERVER }}
          server-token: ${{ secrets.BENCH_TOKEN }}
