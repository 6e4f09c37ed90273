name: rlcore-bench
description: Compare a pull request's benchmarks with its base in lock step, and keep one comment with the verdicts.
branding:
  icon: activity
  color: blue

inputs:
  python:
    description: The interpreter that has the project, pytest and pytest-benchmark installed.
    default: python
  base-python:
    description: Another interpreter for the base side, if it needs other dependencies.
    default: ""
  pytest-args:
    description: Arguments for pytest, quoted as in a shell. By default, pytest-args of [tool.bench].
    default: ""
  working-directory:
    description: The folder to run pytest in.
    default: .
  testbed:
    description: A label for the machine. Each label gets its own comment.
    default: cpu
  budget:
    description: The wall time to spend on a comparison, such as 10m. By default, budget of [tool.bench].
    default: ""
  fail-on:
    description: Verdicts that fail the job, such as slower,failed. By default, fail-on of the base's [tool.bench].
    default: ""
  accept-label:
    description: The pull-request label that lets slower benchmarks pass the gate.
    default: accept-slowdown
  only-changes:
    description: If true, start no comment until something is slower, faster or failed.
    default: "false"
  server:
    description: The address of a dashboard to upload to and link to.
    default: ""
  server-token:
    description: The dashboard's token for this project.
    default: ""
  github-token:
    description: The token that comments, reads labels and downloads a fork's comparison.
    default: ${{ github.token }}

outputs:
  comparison:
    description: The path of the comparison JSON, if there is one.
    value: ${{ steps.comment.outputs.comparison }}

# The event decides what happens. pull_request and merge_group compare, workflow_run comments for a finished
# pull_request run, and any other event measures the checkout once. No step that measures is given a token.
runs:
  using: composite
  steps:
    - name: Prepare
      id: job
      shell: bash
      run: |
        case "$GITHUB_EVENT_NAME" in
          pull_request | merge_group) mode=compare ;;
          workflow_run) mode=relay ;;
          pull_request_target)
            echo "::error::Measure on pull_request. pull_request_target checks out the base, and has your secrets."
            exit 2 ;;
          *) mode=run ;;
        esac
        {
          echo "mode=$mode"
          echo "folder=$(mktemp -d "$RUNNER_TEMP/bench-XXXXXX")"
          echo "tool=$RUNNER_TEMP/rlcore-bench"
          # Only these versions can install constraints.txt. -I keeps the checkout's modules from being imported.
          if python3 -I -c 'import ensurepip, sys; assert (3, 11) <= sys.version_info < (3, 15)' 2> /dev/null; then
            echo "python=$(command -v python3)"
          fi
        } >> "$GITHUB_OUTPUT"

    - name: Get a Python for the tool
      id: python
      if: steps.job.outputs.python == ''
      uses: actions/setup-python@v7
      with:
        python-version: "3.11"
        update-environment: false

    - name: Install the tool into an environment of its own
      shell: bash
      env:
        PYTHON: ${{ steps.job.outputs.python || steps.python.outputs.python-path }}
        TOOL: ${{ steps.job.outputs.tool }}
      run: |
        if [ ! -x "$TOOL/bin/bench" ]; then
          cd "$RUNNER_TEMP"
          "$PYTHON" -m venv "$TOOL"
          "$TOOL/bin/python" -m pip install --quiet -c "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"
        fi

    - name: Measure
      id: measure
      if: steps.job.outputs.mode != 'relay'
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        MODE: ${{ steps.job.outputs.mode }}
        TOOL: ${{ steps.job.outputs.tool }}
        FOLDER: ${{ steps.job.outputs.folder }}
        INPUT_PYTHON: ${{ inputs.python }}
        INPUT_BASE_PYTHON: ${{ inputs.base-python }}
        INPUT_PYTEST_ARGS: ${{ inputs.pytest-args }}
        INPUT_TESTBED: ${{ inputs.testbed }}
        INPUT_BUDGET: ${{ inputs.budget }}
      run: |
        "$TOOL/bin/python" -I -c 'import os, shlex
        for word in shlex.split(os.environ["INPUT_PYTEST_ARGS"]): print(word, end="\0")' > "$FOLDER/words"
        arguments=(--python "$INPUT_PYTHON" --testbed "$INPUT_TESTBED" --db "$FOLDER/bench.db" --fail-on "" --)
        while IFS= read -r -d '' word; do arguments+=("$word"); done < "$FOLDER/words"

        status=0
        if [ "$MODE" = compare ]; then
          "$TOOL/bin/bench" compare --output "$FOLDER/comparison.json" \
            ${INPUT_BASE_PYTHON:+--base-python "$INPUT_BASE_PYTHON"} ${INPUT_BUDGET:+--budget "$INPUT_BUDGET"} \
            "${arguments[@]}" || status=$?
        else
          "$TOOL/bin/bench" run --format json "${arguments[@]}" > "$FOLDER/printed" || status=$?
          if [ "$status" = 0 ]; then mv "$FOLDER/printed" "$FOLDER/run.json"; fi
        fi
        # Whatever was measured is reported first. The last step fails the job.
        echo "status=$status" >> "$GITHUB_OUTPUT"

    # A full artifact store must not cost the comment or fail the gate.
    - name: Keep the result
      if: steps.job.outputs.mode != 'relay'
      continue-on-error: true
      uses: actions/upload-artifact@v7
      with:
        name: bench-${{ inputs.testbed }}
        path: ${{ steps.job.outputs.folder }}/*.json
        if-no-files-found: ignore
        overwrite: true

    # By pattern, because a run that ended before it measured has no artifact, and a name would fail on that.
    - name: Fetch the pull request's result
      if: steps.job.outputs.mode == 'relay'
      uses: actions/download-artifact@v8
      with:
        pattern: bench-${{ inputs.testbed }}
        merge-multiple: true
        path: ${{ steps.job.outputs.folder }}/artifact
        run-id: ${{ github.event.workflow_run.id }}
        github-token: ${{ inputs.github-token }}

    - name: Comment
      id: comment
      if: steps.job.outputs.mode != 'run'
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        TOOL: ${{ steps.job.outputs.tool }}
        FOLDER: ${{ steps.job.outputs.folder }}
        FILE: ${{ steps.job.outputs.folder }}${{ steps.job.outputs.mode == 'relay' && '/artifact' || '' }}/comparison.json
        TESTBED: ${{ inputs.testbed }}
        ONLY_CHANGES: ${{ inputs.only-changes == 'true' && '--only-changes' || '' }}
        BENCH_SERVER: ${{ inputs.server }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
      run: |
        if [ ! -e "$FILE" ]; then
          echo "The measuring step wrote no comparison, so there is nothing to report."
          exit 0
        fi
        echo "comparison=$FOLDER/checked.json" >> "$GITHUB_OUTPUT"
        "$TOOL/bin/bench" comment "$FILE" --testbed "$TESTBED" --output "$FOLDER/checked.json" \
          ${ONLY_CHANGES:+"$ONLY_CHANGES"}

    # A fork's own run has no token, and leaves this to the trusted job.
    - name: Upload to the dashboard
      if: ${{ !cancelled() && inputs.server != '' && steps.job.outputs.tool != '' && github.event_name != 'merge_group' }}
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        TOOL: ${{ steps.job.outputs.tool }}
        FILE: ${{ steps.job.outputs.folder }}/${{ steps.job.outputs.mode == 'run' && 'run' || 'checked' }}.json
        BENCH_SERVER: ${{ inputs.server }}
        BENCH_TOKEN: ${{ inputs.server-token }}
      run: |
        if [ ! -s "$FILE" ]; then
          exit 0
        elif [ "$GITHUB_EVENT_NAME" != pull_request ]; then
          "$TOOL/bin/bench" ingest "$FILE"
        elif [ -z "$BENCH_TOKEN" ]; then
          echo "This run has no token for the dashboard."
        elif ! "$TOOL/bin/bench" ingest "$FILE"; then
          echo "::warning::The comparison could not be uploaded to the dashboard."
        fi

    - name: Gate
      if: ${{ !cancelled() && steps.measure.outputs.status != '' }}
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        MODE: ${{ steps.job.outputs.mode }}
        STATUS: ${{ steps.measure.outputs.status }}
        TOOL: ${{ steps.job.outputs.tool }}
        FOLDER: ${{ steps.job.outputs.folder }}
        FAIL_ON: ${{ inputs.fail-on }}
        ACCEPT_LABEL: ${{ inputs.accept-label }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
      run: |
        if [ "$STATUS" != 0 ]; then
          echo "::error::Measuring ended with status $STATUS. The Measure step says why."
          exit "$STATUS"
        elif [ "$MODE" = compare ]; then
          "$TOOL/bin/bench" gate "$FOLDER/comparison.json" --accept-label "$ACCEPT_LABEL" \
            ${FAIL_ON:+--fail-on "$FAIL_ON"}
        fi
