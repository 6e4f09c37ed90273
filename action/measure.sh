#!/usr/bin/env bash
# Measures into $FOLDER. A failure becomes the output `status`, so that whatever was measured is reported first.
set -euo pipefail
# A set-up's products are reused only in an equal environment, so what differs from job to job is kept out of it.
export -n MODE FOLDER "${!INPUT_@}"

arguments=(--python "$INPUT_PYTHON" --testbed "$INPUT_TESTBED" --db "$FOLDER/bench.db" --fail-on "")
if [ "$INPUT_ISOLATE" = true ]; then arguments+=(--isolate); fi
arguments+=(--)
"$TOOL/bin/python" -I -c 'import shlex, sys
for word in shlex.split(sys.argv[1]): print(word, end="\0")' "$INPUT_PYTEST_ARGS" > "$FOLDER/words"
while IFS= read -r -d '' word; do arguments+=("$word"); done < "$FOLDER/words"

status=0
if [ "$MODE" = run ]; then
  options=(--format json)
  if [ "$INPUT_PAIRED" = true ]; then options+=(--paired ${INPUT_BUDGET:+--budget "$INPUT_BUDGET"}); fi
  "$TOOL/bin/bench" run "${options[@]}" "${arguments[@]}" > "$FOLDER/printed" || status=$?
  if [ -s "$FOLDER/printed" ]; then FOLDER=$FOLDER "$TOOL/bin/python" -P "$GITHUB_ACTION_PATH/action/steps.py" save_run; fi
else
  if [ -n "$INPUT_SHARD" ]; then
    options=(--output "$FOLDER/shard-$INPUT_SHARD.json" --shard "$INPUT_SHARD/$INPUT_COUNT")
  else
    options=(--output "$FOLDER/comparison.json")
  fi
  if [ -e "$FOLDER/fetched/result.json" ]; then options+=(--costs "$FOLDER/fetched/result.json"); fi
  if [ -n "$INPUT_BASE_PYTHON" ]; then options+=(--base-python "$INPUT_BASE_PYTHON"); fi
  if [ -n "$INPUT_BUDGET" ]; then options+=(--budget "$INPUT_BUDGET"); fi
  if [ "$INPUT_ALL" = true ]; then options+=(--all); fi
  "$TOOL/bin/bench" compare "${options[@]}" "${arguments[@]}" || status=$?
fi
echo "status=$status" >> "$GITHUB_OUTPUT"

# A cache entry cannot be changed, so the products' key says what they hold.
if [ -n "$(find "$BENCH_CACHE/setup" -type f -print -quit 2> /dev/null)" ]; then
  echo "products=$(find "$BENCH_CACHE/setup" -type f -exec sha256sum {} + | sort | sha256sum | cut -c-32)" >> "$GITHUB_OUTPUT"
fi
