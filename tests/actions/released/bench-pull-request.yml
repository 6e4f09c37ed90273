# As `bench init` of the first release wrote it. Never change it.
name: Benchmarks

on:
  pull_request:
    # With the label events, adding or removing accept-slowdown decides the gate again.
    types: [opened, synchronize, reopened, labeled, unlabeled]
  merge_group:

permissions: {}

concurrency:
  group: bench-pull-request-${{ github.ref }}
  cancel-in-progress: true

jobs:
  compare:
    # Label events also come from closed pull requests.
    if: github.event.pull_request.state != 'closed'
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v7
        with:
          # The base of a pull request's merge commit is its first parent.
          fetch-depth: ${{ github.event_name == 'pull_request' && 2 || 0 }}
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - name: Install the project
        run: |
          python -m pip install -e . pytest pytest-benchmark
      - uses: acme/rlcore-bench@v1
        with:
          server: ${{ vars.BENCH_SERVER }}
          server-token: ${{ secrets.BENCH_TOKEN }}
