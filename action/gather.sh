#!/usr/bin/env bash
# Makes $FOLDER/comparison.json of what other jobs measured: their artifacts, or else the result in $RECALLED.
# If the job must not pass, it says why and sets the output `status`.
set -euo pipefail
shopt -s nullglob
comparison=$FOLDER/comparison.json
shards=("$FOLDER"/fetched/shard-*.json)
status=0

refuse() {
  echo "::error::$1"
  echo "$1" >> "$GITHUB_STEP_SUMMARY"
  status=2
}

if [ "${#shards[@]}" != 0 ]; then
  "$TOOL/bin/bench" merge "${shards[@]}" --output "$comparison" --db "$FOLDER/bench.db" --fail-on "" || status=$?
else
  for file in "$FOLDER/fetched/comparison.json" "$FOLDER/fetched/result.json" "$RECALLED/result.json"; do
    if [ -e "$file" ] && [ ! -e "$comparison" ]; then cp "$file" "$comparison"; fi
  done
fi

if [ "$MODE" = report ] && [ "$MEASURED" != success ]; then
  refuse "Measuring did not succeed ($MEASURED). The jobs before this one say why. Re-run those that failed."
elif [ ! -e "$comparison" ]; then
  refuse "There is no whole result for this commit. Re-run all jobs."
elif [ "$MODE" = regate ]; then
  address=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$(tr -cd 0-9 < "$FOLDER/fetched/run")
  echo "The gate was applied again to [this commit's result]($address)." >> "$GITHUB_STEP_SUMMARY"
  echo "comparison=$comparison" >> "$GITHUB_OUTPUT"
fi
echo "status=$status" >> "$GITHUB_OUTPUT"
