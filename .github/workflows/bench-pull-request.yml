name: Benchmarks

on:
  pull_request:
    # With the label events, adding or removing accept-slowdown decides the gate again.
    types: [opened, synchronize, reopened, labeled, unlabeled]
  merge_group:

permissions: {}

# A push cancels the running check. A label waits for it, and uses its result.
concurrency:
  group: bench-pull-request-${{ github.ref }}
  cancel-in-progress: ${{ github.event.action != 'labeled' && github.event.action != 'unlabeled' }}

jobs:
  plan:
    # Label events also come from closed pull requests.
    if: github.event.pull_request.state != 'closed'
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: read
    env:
      # A GPU runner is usually somebody's own machine, so only code from this repository's writers goes there.
      TESTBEDS: >-
        ${{ vars.BENCH_GPU_RUNNER && github.event.pull_request.user.login != 'dependabot[bot]'
        && (github.event_name == 'merge_group' || github.event.pull_request.head.repo.full_name == github.repository)
        && '["cpu", "gpu"]' || '["cpu"]' }}
    outputs:
      measure: ${{ steps.cpu.outputs.measure || steps.gpu.outputs.measure }}
      testbeds: ${{ env.TESTBEDS }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./
        id: cpu
        with:
          stage: plan
      - uses: ./
        id: gpu
        if: contains(env.TESTBEDS, 'gpu')
        with:
          stage: plan
          testbed: gpu

  # The suite and its dependencies run only here, with no secret and no right to write.
  measure:
    needs: plan
    if: needs.plan.outputs.measure == 'true'
    strategy:
      fail-fast: false
      matrix:
        testbed: ${{ fromJSON(needs.plan.outputs.testbeds) }}
    runs-on: ${{ matrix.testbed == 'gpu' && vars.BENCH_GPU_RUNNER || 'ubuntu-latest' }}
    timeout-minutes: 90
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          # The base of a pull request's merge commit is its first parent.
          fetch-depth: ${{ github.event_name == 'pull_request' && 2 || 0 }}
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
          stage: measure
          testbed: ${{ matrix.testbed }}
          pytest-args: bench_suite -m "not compiled" ${{ matrix.testbed == 'gpu' && '--device cuda' || '' }}
          budget: 30m

  # Make this the required check. GitHub counts a skipped job as passed, but gives it no testbed in its name.
  compare:
    needs: [plan, measure]
    if: always() && github.event.pull_request.state != 'closed'
    strategy:
      fail-fast: false
      matrix:
        testbed: ${{ fromJSON(needs.plan.outputs.testbeds || '["cpu"]') }}
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v7
        with:
          # The action installs from this checkout's constraints.txt, and what Dependabot bumped must not run here.
          ref: ${{ github.event.pull_request.user.login == 'dependabot[bot]' && github.base_ref || '' }}
          # The gate is that of the measured base, which may be far behind when a label is added.
          fetch-depth: 0
          persist-credentials: false
      - uses: ./
        with:
          stage: report
          testbed: ${{ matrix.testbed }}
          measured: ${{ needs.measure.result }}
          server: ${{ vars.BENCH_SERVER }}
          server-token: ${{ secrets.BENCH_TOKEN }}
