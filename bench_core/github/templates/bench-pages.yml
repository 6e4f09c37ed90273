# Adds each pull request's result to the branch bench-data, and publishes that branch as a site. This workflow runs
# from the default branch, and can write: never check out, install or run a pull request's code here.
name: Benchmark site

on:
  workflow_run:
    workflows: [Benchmarks, Benchmark history]
    types: [completed]
  workflow_dispatch:
    inputs:
      replace-site:
        description: Replace whatever GitHub Pages holds now
        type: boolean
        default: false

permissions: {}

jobs:
  archive:
    if: github.event.workflow_run.event == 'pull_request' && github.event.workflow_run.conclusion != 'cancelled'
    strategy:
      fail-fast: false
      matrix:
        # The testbeds on which pull requests are measured. A result under any other label is ignored.
        testbed: [cpu]
    concurrency:
      group: bench-archive-${{ matrix.testbed }}-${{ github.event.workflow_run.id }}
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      actions: read
      contents: write
      pull-requests: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      <% include "action.yml" %>
          stage: archive
          testbed: ${{ matrix.testbed }}

  publish:
    needs: archive
    if: >-
      !cancelled() && github.event.workflow_run.event != 'merge_group'
      && github.event.workflow_run.conclusion != 'cancelled'
      && (github.event_name == 'workflow_run' || << on_default_branch >>)
    # One at a time. A waiting job may be dropped for a later one, which publishes all that there is.
    concurrency:
      group: bench-pages
    environment: github-pages
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
      deployments: read
      id-token: write
      pages: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      <% include "action.yml" %>
          stage: publish
          replace-site: ${{ github.event.inputs.replace-site || 'false' }}
