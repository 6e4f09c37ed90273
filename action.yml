name: rlcore-bench
description: Compare a pull request's benchmarks with its base in lock step, comment on it, and watch the default branch.
branding:
  icon: activity
  color: blue

inputs:
  python:
    description: The interpreter that has the project and its benchmarks' packages installed.
    default: python
  base-python:
    description: Another interpreter for the base side, if it needs other dependencies.
    default: ""
  isolate:
    description: If true, build each side's environment from its own lock or requirement files.
    default: "false"
  pytest-args:
    description: Arguments for pytest or an asv suite, quoted as in a shell. By default, pytest-args of [tool.bench].
    default: ""
  working-directory:
    description: The folder to run the suite in.
    default: .
  testbed:
    description: A label for the machine. Each label gets its own comment.
    default: cpu
  budget:
    description: The wall time to spend on a comparison, such as 10m. By default, budget of [tool.bench].
    default: ""
  all:
    description: If true, measure every benchmark in full, whatever the change reaches.
    default: "false"
  paired:
    description: If true, a push is also compared in lock step with the last measured commit, which takes longer.
    default: "false"
  cache:
    description: If false, keep no products of `setup` from one run to the next.
    default: "true"
  fail-on:
    description: >-
      Verdicts and metrics that fail the job, such as slower,failed,peak-memory.
      By default, fail-on of the base's [tool.bench].
    default: ""
  accept-label:
    description: The pull-request label that lets slower benchmarks pass the gate.
    default: accept-slowdown
  only-changes:
    description: If true, start no comment until something has changed or failed.
    default: "false"
  server:
    description: The address of a dashboard to upload to and link to.
    default: ""
  server-token:
    description: The dashboard's token for this project.
    default: ""
  archive:
    description: If true, the history is read from the branch bench-data, unless there is a server.
    default: "false"
  pages:
    description: If true, comments and alerts link to the site on GitHub Pages, unless there is a server.
    default: "false"
  private-site:
    description: If true, the publish stage replaces a private Pages site, which it cannot look at first.
    default: "false"
  replace-site:
    description: If true, the publish stage replaces a Pages site that it did not write.
    default: "false"
  github-token:
    description: The token for GitHub's API and for the archive's branch.
    default: ${{ github.token }}
  stage:
    description: >-
      This job's part: plan, measure or report for a pull request, and otherwise archive, alert or publish.
      By default, the job measures.
    default: ""
  shards:
    description: How many jobs share the measuring. Give it to every stage.
    default: "1"
  shard:
    description: Which of those jobs this is, from 1.
    default: ""
  measured:
    description: For the report stage, the result of the measuring job, from `needs`.
    default: ""

outputs:
  comparison:
    description: The path of the comparison JSON, if there is one.
    value: ${{ steps.comment.outputs.comparison || steps.gather.outputs.comparison }}
  measure:
    description: From the plan stage, true unless only a label changed and the commit has a result.
    value: ${{ steps.plan.outputs.measure }}

# The event and the stage decide the mode:
#   compare   measure, comment and gate, in one job
#   plan      decide whether to measure, and fix the costs by which all shards are dealt
#   measure   measure the suite or one shard, and keep it as an artifact
#   report    join what was measured, comment and gate
#   regate    the report stage after a label event: only gate
#   relay     comment for a finished pull_request run
#   run       measure the checkout and pair it with the last measured commit, on any other event
#   archive   add that run, or a finished pull_request run's comparison, to the branch bench-data
#   alert     open, update and close the issues
#   publish   put the archive on GitHub Pages
# No step that measures is given a token. A pull request's cache entries are seen by that pull request alone.
runs:
  using: composite
  steps:
    - name: Prepare
      id: job
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        STAGE: ${{ inputs.stage }}
        SHARD: ${{ inputs.shard }}
        SHARDS: ${{ inputs.shards != '1' && inputs.shards || '' }}
        MEASURED: ${{ inputs.measured }}
        TESTBED: ${{ inputs.testbed }}
        ALL: ${{ inputs.all }}
        CACHE: ${{ inputs.cache }}
        ISOLATE: ${{ inputs.isolate }}
        PAIRED: ${{ inputs.paired }}
        ARCHIVE: ${{ inputs.archive }}
        PAGES: ${{ inputs.pages }}
        PRIVATE: ${{ inputs.private-site }}
        REPLACE: ${{ inputs.replace-site }}
        HEAD: ${{ github.event.pull_request.head.sha || github.sha }}
        LABEL: ${{ (github.event.action == 'labeled' || github.event.action == 'unlabeled') && 'true' || '' }}
      run: |
        refuse() { echo "::error::$1"; exit 2; }
        case "$GITHUB_EVENT_NAME:$STAGE" in
          pull_request_target:*)
            refuse "Measure on pull_request. pull_request_target checks out the base, and has your secrets." ;;
          *:archive | *:alert | *:publish)
            [[ $GITHUB_EVENT_NAME =~ ^(push|schedule|workflow_dispatch|workflow_run)$ ]] ||
              refuse "The stage $STAGE writes, so it runs only on push, schedule, workflow_dispatch and workflow_run."
            mode=$STAGE ;;
          pull_request:* | merge_group:*) mode=${STAGE:-compare} ;;
          workflow_run:) mode=relay ;;
          *:) mode=run ;;
          *) refuse "On this event, the input stage is archive, alert or publish." ;;
        esac
        for switch in "all=${ALL:-false}" "cache=${CACHE:-false}" "isolate=${ISOLATE:-false}" \
          "paired=${PAIRED:-false}" "archive=${ARCHIVE:-false}" "pages=${PAGES:-false}" \
          "private-site=${PRIVATE:-false}" "replace-site=${REPLACE:-false}"; do
          [[ ${switch#*=} =~ ^(true|false)$ ]] || refuse "The input ${switch%%=*} is true or false."
        done
        # By mode: the artifacts that it fetches, and the one that it keeps.
        wanted="" kept=bench-$TESTBED
        case "$STAGE:${SHARDS:+shards}:${SHARD:+shard}" in
          :: | measure::) ;;
          plan:*: | publish::) kept="" ;;
          measure:shards:shard) wanted=$kept.costs kept=$kept.shard-$SHARD ;;
          report:: | archive:: | alert::) wanted=$kept kept="" ;;
          report:shards:) wanted="$kept.shard-*" ;;
          *) refuse "stage is plan, measure or report. Shards need stages, and measure takes both shards and shard." ;;
        esac
        if [ "$mode" = report ] && [ -z "$MEASURED" ]; then refuse "The report stage needs the input measured."; fi
        if [ "$mode:$MEASURED:$LABEL" = report:skipped:true ]; then mode=regate wanted=bench-$TESTBED.earlier kept=""; fi
        if [ "$GITHUB_EVENT_NAME" = workflow_run ]; then wanted="" kept=""; fi

        # In a container the checkout belongs to another user, and the checkout action trusts it only for itself.
        root=$(pwd -P)
        until [ -e "$root/.git" ] || [ -z "$root" ]; do root=${root%/*}; done
        if [ -n "$root" ] && ! git rev-parse 2> /dev/null; then
          git config --global --add safe.directory "$root"
          git config --global --add safe.directory "$root/.git"
        fi

        digest() { printf '%s\0' "$@" | sha256sum | cut -c-32; }
        result=bench-result-$(digest "$TESTBED" "$GITHUB_BASE_REF" "$HEAD")-
        rm -rf "$RUNNER_TEMP/rlcore-bench-result"
        {
          echo "mode=$mode"
          echo "label=$LABEL"
          echo "wanted=$wanted"
          echo "kept=$kept"
          echo "folder=$(mktemp -d "$RUNNER_TEMP/bench-XXXXXX")"
          echo "tool=$RUNNER_TEMP/rlcore-bench"
          # An entry of the cache is found only under the path that it was saved from.
          echo "cached=$RUNNER_TEMP/rlcore-bench-result"
          echo "products=${BENCH_CACHE:-$RUNNER_TEMP/rlcore-bench-cache}"
          echo "result-key=$result"
          if [ "$mode" = report ]; then echo "recall-key=$result$GITHUB_RUN_ID-"; else echo "recall-key=$result"; fi
          echo "costs-key=bench-costs-$(digest "$TESTBED")-"
          echo "products-key=bench-setup-$(digest "$TESTBED" "$RUNNER_OS" "$RUNNER_ARCH" "$PWD")-"
          # Only these versions can install constraints.txt. -I keeps the checkout's modules from being imported.
          if python3 -I -c 'import ensurepip, sys; assert (3, 11) <= sys.version_info < (3, 15)' 2> /dev/null; then
            echo "python=$(command -v python3)"
          fi
        } >> "$GITHUB_OUTPUT"

    # A report takes only this run's, which the measuring job leaves there if it cannot store an artifact.
    # An entry can unpack anywhere, so a job that may write opens none that a bot's bumped dependency could have saved.
    - name: Recall this commit's result
      id: recall
      if: >-
        (steps.job.outputs.mode == 'plan' && steps.job.outputs.label == 'true')
        || (steps.job.outputs.mode == 'report' && inputs.shards == '1' && github.event.pull_request.user.type != 'Bot')
      uses: actions/cache/restore@v6
      with:
        path: ${{ steps.job.outputs.cached }}
        key: ${{ steps.job.outputs.recall-key }}
        restore-keys: ${{ steps.job.outputs.recall-key }}

    - name: Hand it to the gate
      id: hand
      if: steps.job.outputs.mode == 'plan' && steps.recall.outputs.cache-matched-key != ''
      continue-on-error: true
      uses: actions/upload-artifact@v7
      with:
        name: bench-${{ inputs.testbed }}.earlier
        path: ${{ steps.job.outputs.cached }}/*
        overwrite: true

    - name: Plan
      id: plan
      if: steps.job.outputs.mode == 'plan'
      shell: bash
      env:
        RECALLED: ${{ steps.job.outputs.cached }}
        HANDED: ${{ steps.hand.outcome }}
      run: |
        if [ -e "$RECALLED/result.json" ] && [ "$HANDED" = success ]; then
          echo "This commit has a result, so only the gate is applied again."
        else
          echo "measure=true" >> "$GITHUB_OUTPUT"
        fi

    - name: Recall the newest costs
      if: steps.plan.outputs.measure == 'true' && inputs.shards != '1'
      uses: actions/cache/restore@v6
      with:
        path: ${{ steps.job.outputs.cached }}
        key: ${{ steps.job.outputs.costs-key }}
        restore-keys: ${{ steps.job.outputs.costs-key }}

    # The cache may get newer costs while the shards start, or before one is run again. An artifact stays as it is.
    - name: Fix the costs for all shards
      if: steps.plan.outputs.measure == 'true' && inputs.shards != '1'
      uses: actions/upload-artifact@v7
      with:
        name: bench-${{ inputs.testbed }}.costs
        path: ${{ steps.job.outputs.cached }}/*.json
        if-no-files-found: ignore
        overwrite: true

    - name: Get a Python for the tool
      id: python
      if: steps.job.outputs.mode != 'plan' && steps.job.outputs.python == ''
      uses: actions/setup-python@v7
      with:
        python-version: "3.11"
        update-environment: false

    - name: Install the tool into an environment of its own
      if: steps.job.outputs.mode != 'plan'
      shell: bash
      env:
        PYTHON: ${{ steps.job.outputs.python || steps.python.outputs.python-path }}
        FETCHED: ${{ steps.python.outputs.python-path }}
        TOOL: ${{ steps.job.outputs.tool }}
      run: bash "$GITHUB_ACTION_PATH/action/install.sh"

    # By pattern, because there may be no such artifact, and a name would fail on that.
    - name: Fetch from the earlier jobs
      id: fetch
      if: steps.job.outputs.wanted != ''
      continue-on-error: true
      uses: actions/download-artifact@v8
      with:
        pattern: ${{ steps.job.outputs.wanted }}
        merge-multiple: true
        path: ${{ steps.job.outputs.folder }}/fetched

    - name: Fetch the pull request's result
      if: steps.job.outputs.mode == 'relay' || (steps.job.outputs.mode == 'archive' && github.event_name == 'workflow_run')
      uses: actions/download-artifact@v8
      with:
        pattern: bench-${{ inputs.testbed }}
        merge-multiple: true
        path: ${{ steps.job.outputs.folder }}/fetched
        run-id: ${{ github.event.workflow_run.id }}
        github-token: ${{ inputs.github-token }}

    - name: Find the site
      id: site
      if: inputs.pages == 'true' && contains(fromJSON('["compare", "report", "relay", "alert"]'), steps.job.outputs.mode)
      shell: bash
      env:
        TOOL: ${{ steps.job.outputs.tool }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
      run: |
        "$TOOL/bin/python" -P "$GITHUB_ACTION_PATH/action/steps.py" find_site || echo "So nothing links to the site."

    - name: History
      id: history
      if: >-
        (steps.job.outputs.mode == 'run' && inputs.paired == 'true')
        || contains(fromJSON('["archive", "alert", "publish"]'), steps.job.outputs.mode)
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        MODE: ${{ steps.job.outputs.mode }}
        TOOL: ${{ steps.job.outputs.tool }}
        FOLDER: ${{ steps.job.outputs.folder }}
        TESTBED: ${{ inputs.testbed }}
        ARCHIVE: ${{ inputs.archive }}
        ACCEPT_LABEL: ${{ inputs.accept-label }}
        SITE: ${{ steps.site.outputs.address }}
        PRIVATE: ${{ inputs.private-site }}
        REPLACE: ${{ inputs.replace-site }}
        BENCH_SERVER: ${{ inputs.server }}
        BENCH_TOKEN: ${{ inputs.server-token }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
      run: bash "$GITHUB_ACTION_PATH/action/history.sh"

    - name: Upload the site
      id: upload
      if: steps.history.outputs.version != ''
      uses: actions/upload-pages-artifact@v5
      with:
        name: bench-site-${{ github.run_attempt }}
        path: ${{ steps.job.outputs.folder }}/site

    - name: Deploy the site
      if: steps.history.outputs.version != ''
      shell: bash
      env:
        TOOL: ${{ steps.job.outputs.tool }}
        ARTIFACT: ${{ steps.upload.outputs.artifact_id }}
        VERSION: ${{ steps.history.outputs.version }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
      run: |
        "$TOOL/bin/python" -P "$GITHUB_ACTION_PATH/action/steps.py" deploy_site

    # They are programs, so only a job that runs the project's code anyway gets them.
    - name: Recall the set-up's products
      id: products
      if: inputs.cache == 'true' && contains(fromJSON('["compare", "measure", "run"]'), steps.job.outputs.mode)
      uses: actions/cache/restore@v6
      with:
        path: ${{ steps.job.outputs.products }}/setup
        key: ${{ steps.job.outputs.products-key }}
        restore-keys: ${{ steps.job.outputs.products-key }}

    - name: Measure
      id: measure
      if: contains(fromJSON('["compare", "measure", "run"]'), steps.job.outputs.mode)
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        MODE: ${{ steps.job.outputs.mode }}
        TOOL: ${{ steps.job.outputs.tool }}
        FOLDER: ${{ steps.job.outputs.folder }}
        BENCH_CACHE: ${{ steps.job.outputs.products }}
        INPUT_PYTHON: ${{ inputs.python }}
        INPUT_BASE_PYTHON: ${{ inputs.base-python }}
        INPUT_PYTEST_ARGS: ${{ inputs.pytest-args }}
        INPUT_TESTBED: ${{ inputs.testbed }}
        INPUT_BUDGET: ${{ inputs.budget }}
        INPUT_ISOLATE: ${{ inputs.isolate }}
        INPUT_ALL: ${{ inputs.all }}
        INPUT_PAIRED: ${{ inputs.paired }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_COUNT: ${{ inputs.shards }}
      run: bash "$GITHUB_ACTION_PATH/action/measure.sh"

    - name: Gather
      id: gather
      if: steps.job.outputs.mode == 'report' || steps.job.outputs.mode == 'regate'
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        MODE: ${{ steps.job.outputs.mode }}
        MEASURED: ${{ inputs.measured }}
        TOOL: ${{ steps.job.outputs.tool }}
        FOLDER: ${{ steps.job.outputs.folder }}
        RECALLED: ${{ steps.job.outputs.cached }}
      run: bash "$GITHUB_ACTION_PATH/action/gather.sh"

    # A full artifact store must not cost the comment or fail the gate. Only a shard has no other way out.
    - name: Keep the result
      id: keep
      if: steps.job.outputs.kept != ''
      continue-on-error: true
      uses: actions/upload-artifact@v7
      with:
        name: ${{ steps.job.outputs.kept }}
        path: ${{ steps.job.outputs.folder }}/*.json
        if-no-files-found: ignore
        overwrite: true

    # A failure is remembered too, so that a label cannot bring back an older result that passed.
    - name: Choose what to remember
      id: remember
      if: >-
        steps.job.outputs.mode == 'report' || steps.job.outputs.mode == 'run'
        || (steps.job.outputs.mode == 'measure' && inputs.shard == '' && steps.keep.outcome == 'failure')
      shell: bash
      env:
        STATUS: ${{ steps.measure.outputs.status || steps.gather.outputs.status }}
        FILE: ${{ steps.job.outputs.folder }}/${{ steps.job.outputs.mode == 'run' && 'run' || 'comparison' }}.json
        CACHED: ${{ steps.job.outputs.cached }}
        MODE: ${{ steps.job.outputs.mode }}
      run: |
        rm -rf "$CACHED" && mkdir "$CACHED"
        echo "$GITHUB_RUN_ID" > "$CACHED/run"
        echo "suffix=$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT-$MODE" >> "$GITHUB_OUTPUT"
        if [ "$STATUS" = 0 ]; then
          cp "$FILE" "$CACHED/result.json"
          echo "whole=true" >> "$GITHUB_OUTPUT"
        fi

    - name: Remember this commit's result
      if: steps.remember.outputs.suffix != '' && steps.job.outputs.mode != 'run'
      uses: actions/cache/save@v6
      with:
        path: ${{ steps.job.outputs.cached }}
        key: ${{ steps.job.outputs.result-key }}${{ steps.remember.outputs.suffix }}

    - name: Remember the costs
      if: steps.remember.outputs.whole == 'true' && (steps.job.outputs.mode == 'run' || inputs.shards != '1')
      uses: actions/cache/save@v6
      with:
        path: ${{ steps.job.outputs.cached }}
        key: ${{ steps.job.outputs.costs-key }}${{ steps.remember.outputs.suffix }}

    # On other events a job may have checked out a stranger's code, while it writes to the default branch's cache.
    - name: Remember the set-up's products
      if: >-
        inputs.cache == 'true' && steps.measure.outputs.products != '' && (inputs.shard == '' || inputs.shard == '1')
        && contains(fromJSON('["pull_request", "push", "schedule"]'), github.event_name)
        && !endsWith(steps.products.outputs.cache-matched-key, steps.measure.outputs.products)
      uses: actions/cache/save@v6
      with:
        path: ${{ steps.job.outputs.products }}/setup
        key: ${{ steps.job.outputs.products-key }}${{ steps.measure.outputs.products }}

    - name: Comment
      id: comment
      if: contains(fromJSON('["compare", "report", "relay"]'), steps.job.outputs.mode)
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        TOOL: ${{ steps.job.outputs.tool }}
        FOLDER: ${{ steps.job.outputs.folder }}
        FILE: ${{ steps.job.outputs.folder }}${{ steps.job.outputs.mode == 'relay' && '/fetched' || '' }}/comparison.json
        TESTBED: ${{ inputs.testbed }}
        ONLY_CHANGES: ${{ inputs.only-changes == 'true' && '--only-changes' || '' }}
        # Dependabot's own run has commented already. With the same link, there is nothing to write again.
        LINKED_RUN: >-
          ${{ github.event.workflow_run.head_repository.full_name == github.repository
          && github.event.workflow_run.id || github.run_id }}
        BENCH_SERVER: ${{ inputs.server }}
        SITE: ${{ steps.site.outputs.address }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
      run: |
        if [ ! -e "$FILE" ]; then
          echo "There is no comparison to report."
          exit 0
        fi
        echo "comparison=$FOLDER/checked.json" >> "$GITHUB_OUTPUT"
        GITHUB_RUN_ID=$LINKED_RUN "$TOOL/bin/bench" comment "$FILE" --testbed "$TESTBED" \
          --output "$FOLDER/checked.json" ${ONLY_CHANGES:+"$ONLY_CHANGES"} ${SITE:+--site "$SITE"}

    # The runs of forks and Dependabot have no secrets, and leave this to the trusted job.
    - name: Upload to the dashboard
      if: ${{ !cancelled() && inputs.server != '' && steps.job.outputs.tool != '' && github.event_name != 'merge_group' }}
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        TOOL: ${{ steps.job.outputs.tool }}
        FOLDER: ${{ steps.job.outputs.folder }}
        FILE: ${{ steps.job.outputs.folder }}/${{ steps.job.outputs.mode == 'run' && 'run' || 'checked' }}.json
        BENCH_SERVER: ${{ inputs.server }}
        BENCH_TOKEN: ${{ inputs.server-token }}
      run: |
        if [ ! -s "$FILE" ]; then
          exit 0
        elif [ "$GITHUB_EVENT_NAME" != pull_request ]; then
          shopt -s nullglob
          "$TOOL/bin/bench" ingest "$FILE" "$FOLDER"/paired-*.json
        elif [ -z "$BENCH_TOKEN" ]; then
          echo "This run has no token for the dashboard."
        elif ! "$TOOL/bin/bench" ingest "$FILE"; then
          echo "::warning::The comparison could not be uploaded to the dashboard."
        fi

    - name: Gate
      if: ${{ !cancelled() && (steps.measure.outputs.status != '' || steps.gather.outputs.status != '') }}
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        MODE: ${{ steps.job.outputs.mode }}
        STATUS: ${{ steps.measure.outputs.status || steps.gather.outputs.status }}
        LOST: ${{ inputs.shard != '' && (steps.fetch.outcome == 'failure' || steps.keep.outcome == 'failure') }}
        STEP: ${{ steps.measure.outputs.status && 'Measure' || 'Gather' }}
        TOOL: ${{ steps.job.outputs.tool }}
        FOLDER: ${{ steps.job.outputs.folder }}
        FAIL_ON: ${{ inputs.fail-on }}
        ACCEPT_LABEL: ${{ inputs.accept-label }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
      run: |
        if [ "$STATUS" != 0 ]; then
          echo "::error::The $STEP step ended with status $STATUS, and says why."
          exit "$STATUS"
        elif [ "$LOST" = true ]; then
          echo "::error::This shard could not fetch the costs or keep its result. Shards need the artifact store."
          exit 2
        elif [ "$MODE" != run ] && [ "$MODE" != measure ]; then
          "$TOOL/bin/bench" gate "$FOLDER/comparison.json" --accept-label "$ACCEPT_LABEL" \
            ${FAIL_ON:+--fail-on "$FAIL_ON"}
        fi
