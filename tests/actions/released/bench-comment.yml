# As `bench init` of the first release wrote it. Never change it.
# Pull requests from forks and from Dependabot get a read-only token and no secrets, so this workflow comments
# and uploads for them. It can write: never check out, install or run the pull request's code here.
name: Benchmark comment

on:
  workflow_run:
    workflows: [Benchmarks]
    types: [completed]

permissions: {}

jobs:
  comment:
    if: >-
      github.event.workflow_run.event == 'pull_request'
      && github.event.workflow_run.conclusion != 'cancelled'
      && (github.event.workflow_run.head_repository.full_name != github.repository
      || github.event.workflow_run.actor.login == 'dependabot[bot]')
    strategy:
      fail-fast: false
      matrix:
        # The testbeds on which forks are measured. A result under any other label is ignored.
        testbed: [cpu]
    concurrency:
      group: >-
        bench-comment-${{ matrix.testbed }}-${{ github.event.workflow_run.head_repository.full_name
        }}-${{ github.event.workflow_run.head_branch }}
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      actions: read
      contents: read
      pull-requests: write
    steps:
      # This is the default branch.
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: acme/rlcore-bench@v1
        with:
          testbed: ${{ matrix.testbed }}
          server: ${{ vars.BENCH_SERVER }}
          server-token: ${{ secrets.BENCH_TOKEN }}
