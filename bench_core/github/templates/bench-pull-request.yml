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
    outputs:
      measure: ${{ steps.plan.outputs.measure }}
    steps:
      <% if plan.action.startswith("./") %>
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      <% endif %>
      - uses: << plan.action >>
        id: plan
        with:
          stage: plan
          <% if plan.shards > 1 %>
          shards: << plan.shards >>
          <% endif %>

  # The pull request's code runs only here, with no secret and no right to write.
  measure:
    needs: plan
    if: needs.plan.outputs.measure == 'true'
    <% if plan.shards > 1 %>
    strategy:
      fail-fast: false
      matrix:
        shard: << range(1, plan.shards + 1) | list >>
    <% endif %>
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          # The base of a pull request's merge commit is its first parent.
          fetch-depth: ${{ github.event_name == 'pull_request' && 2 || 0 }}
          persist-credentials: false
      <% include "install.yml" %>
      <% include "action.yml" %>
          stage: measure
          <% if plan.isolate %>
          isolate: true
          <% endif %>
          <% if plan.shards > 1 %>
          shards: << plan.shards >>
          shard: ${{ matrix.shard }}
          <% endif %>

  # Make this the required check. GitHub counts a skipped job as passed, so under this name it is never skipped.
  compare:
    name: ${{ github.event.pull_request.state == 'closed' && 'closed' || 'compare' }}
    needs: measure
    if: always() && github.event.pull_request.state != 'closed'
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: read
      <% if plan.pages %>
      pages: read
      <% endif %>
      pull-requests: write
    steps:
      - uses: actions/checkout@v7
        with:
          # The gate is that of the measured base, which may be far behind when a label is added.
          fetch-depth: 0
          persist-credentials: false
      <% include "action.yml" %>
          stage: report
          <% if plan.shards > 1 %>
          shards: << plan.shards >>
          <% endif %>
          measured: ${{ needs.measure.result }}
          <% if plan.pages %>
          pages: true
          <% endif %>
          server: ${{ vars.BENCH_SERVER }}
          server-token: ${{ secrets.BENCH_TOKEN }}
