#!/usr/bin/env bash
# Installs the tool into the environment $TOOL, made from $PYTHON. $FETCHED is set if that came from setup-python.
set -euo pipefail
if [ -x "$TOOL/bin/bench" ]; then exit 0; fi
cd "$RUNNER_TEMP"

if [ -z "$FETCHED" ]; then
  "$PYTHON" -m venv "$TOOL"
else
  # Outside GitHub's own images, such a Python finds its libpython only through LD_LIBRARY_PATH. So it starts through
  # a launcher, and then takes the folder off again: the measured interpreter must not load that libpython.
  libraries=${PYTHON%/bin/*}/lib
  LD_LIBRARY_PATH=$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} "$PYTHON" -m venv "$TOOL"
  rm "$TOOL/bin/python"
  cat > "$TOOL/bin/python" << END
#!$BASH
export LD_LIBRARY_PATH=$(printf %q "$libraries")\${LD_LIBRARY_PATH:+:\$LD_LIBRARY_PATH}
exec -a "\$0" $(printf %q "$PYTHON") "\$@"
END
  chmod +x "$TOOL/bin/python"
  packages=("$TOOL"/lib/python*/site-packages)
  cat > "${packages[0]}/sitecustomize.py" << 'END'
import os

if rest := os.environ.pop("LD_LIBRARY_PATH", "").partition(":")[2]:
    os.environ["LD_LIBRARY_PATH"] = rest
END
fi
"$TOOL/bin/python" -m pip install --quiet -c "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"
