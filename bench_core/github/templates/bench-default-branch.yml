name: Benchmark history

on:
  push:
    branches: [<< branch_pattern | quoted >>]
  workflow_dispatch:

permissions: {}

# One group for each commit: in a shared group, a waiting run is dropped when the next push arrives.
concurrency:
  group: bench-history-${{ github.sha }}

jobs:
  # Your project is installed only here, with no right to write.
  run:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          # The last measured commit may be far behind, and a run brings its ancestors' ids.
          fetch-depth: 0
          persist-credentials: false
      <% include "install.yml" %>
      <% include "action.yml" %>
          paired: true
          <% if plan.isolate %>
          isolate: true
          <% endif %>
          <% if plan.archive %>
          archive: true
          <% endif %>
          server: ${{ vars.BENCH_SERVER }}
          server-token: ${{ secrets.BENCH_TOKEN }}
<% if plan.archive %>

  # Adds the run to the branch bench-data.
  archive:
    needs: run
    if: << ("!cancelled() && " + on_default_branch) | quoted >>
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      <% include "action.yml" %>
          stage: archive
<% endif %>

  # Opens an issue for a commit that made a benchmark slower or broke one, and closes it again.
  alert:
    <% if plan.archive %>
    needs: archive
    if: "!cancelled() && needs.archive.result == 'success'"
    # One at a time. A waiting job may be dropped for a later one, which reads the whole history.
    concurrency:
      group: bench-alert
    <% else %>
    needs: run
    if: << ("!cancelled() && " + on_default_branch) | quoted >>
    # With a server, one at a time: each reads the whole history. Without one, each knows only its own commit.
    concurrency:
      group: bench-alert-${{ vars.BENCH_SERVER && 'all' || github.sha }}
    <% endif %>
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      <% if plan.archive %>
      # A slowdown that a label accepted is marked so in the archive.
      contents: write
      <% else %>
      contents: read
      <% endif %>
      issues: write
      <% if plan.pages %>
      pages: read
      <% endif %>
      pull-requests: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      <% include "action.yml" %>
          stage: alert
          <% if plan.archive %>
          archive: true
          <% endif %>
          <% if plan.pages %>
          pages: true
          <% endif %>
          server: ${{ vars.BENCH_SERVER }}
          server-token: ${{ secrets.BENCH_TOKEN }}
