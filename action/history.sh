#!/usr/bin/env bash
# What $MODE does with the default branch's history, which is on the server, in the archive, or nowhere.
set -euo pipefail
shopt -s nullglob
export BENCH_DB=$FOLDER/bench.db
fetched=("$FOLDER"/fetched/*.json)

# The checkout keeps no credentials, so git gets the token for this step alone. The empty header drops any other.
export GIT_TERMINAL_PROMPT=0
for header in "" "Authorization: Basic $(printf 'x-access-token:%s' "$GITHUB_TOKEN" | base64 -w0)"; do
  count=${GIT_CONFIG_COUNT:-0}
  export "GIT_CONFIG_KEY_$count=http.$GITHUB_SERVER_URL/.extraheader" "GIT_CONFIG_VALUE_$count=$header"
  export GIT_CONFIG_COUNT=$((count + 1))
done

step() { "$TOOL/bin/python" -P "$GITHUB_ACTION_PATH/action/steps.py" "$@"; }
bench() { "$TOOL/bin/bench" "$@"; }
# The archive is filled from the job's own store, also where there is a server.
locally() { BENCH_SERVER="" bench "$@"; }

recall() {
  if [ -n "$BENCH_SERVER" ]; then
    step copy_recent_runs
  elif [ "$ARCHIVE" = true ]; then
    bench archive pull --last 100
  fi
}

archive() {
  if [ "$GITHUB_EVENT_NAME" = workflow_run ]; then
    # A pull request's code wrote this. Only one comparison is taken, and GitHub says whose it is.
    if [ ! -e "$FOLDER/fetched/comparison.json" ]; then
      echo "There is no comparison to keep."
      return
    fi
    bench comment "$FOLDER/fetched/comparison.json" --testbed "$TESTBED" --output "$FOLDER/vouched" --dry-run
    if [ "$(gzip < "$FOLDER/vouched" | wc -c)" -gt 2000000 ]; then
      echo "::error::The comparison packs to over 2 MB, and the archive would have to keep it for good."
      exit 2
    fi
    locally ingest "$FOLDER/vouched"
  else
    ingest_run
  fi
  locally archive push
}

ingest_run() {
  if [ ! -e "$FOLDER/fetched/run.json" ]; then
    echo "::error::The measuring job left no run. If that job passed, the artifact store may be full."
    exit 2
  fi
  locally ingest "${fetched[@]}"
}

alert() {
  local options=(--testbed "$TESTBED" --accept-label "$ACCEPT_LABEL" ${SITE:+--site "$SITE"})
  if [ -n "$BENCH_SERVER" ]; then
    bench alert "${options[@]}"
  elif [ "$ARCHIVE" = true ]; then
    bench archive pull --last 1000
    bench alert "${options[@]}" --history archive
    bench archive push --only-edits
  else
    ingest_run
    bench alert "${options[@]}" --history none
  fi
}

publish() {
  step check_site
  if grep -q '^version=' "$GITHUB_OUTPUT"; then
    locally archive pull
    locally site "$FOLDER/site" --forge "$GITHUB_SERVER_URL"
  fi
}

case "$MODE" in
  run) recall || echo "::warning::The history could not be read, so this commit is compared with its parent." ;;
  archive) archive ;;
  alert) alert ;;
  publish) publish ;;
esac
