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
  run:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          # The dashboard has no git, so a run brings its ancestors' ids.
          fetch-depth: 0
          persist-credentials: false
      <% include "install.yml" %>
      <% include "action.yml" %>
          <% if plan.isolate %>
          isolate: true
          <% endif %>
          server: ${{ vars.BENCH_SERVER }}
          server-token: ${{ secrets.BENCH_TOKEN }}
