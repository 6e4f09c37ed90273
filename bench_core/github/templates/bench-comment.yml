# A fork's run cannot comment, and neither it nor Dependabot's gets the dashboard's token, so this workflow does
# the rest. It can write: never check out, install or run the pull request's code here.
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
      <% if plan.pages %>
      pages: read
      <% endif %>
      pull-requests: write
    steps:
      # This is the default branch.
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      <% include "action.yml" %>
          testbed: ${{ matrix.testbed }}
          <% if plan.pages %>
          pages: true
          <% endif %>
          server: ${{ vars.BENCH_SERVER }}
          server-token: ${{ secrets.BENCH_TOKEN }}
