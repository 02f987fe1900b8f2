#!/usr/bin/env bash
# The step of action.yml that installs warpmend, with its libclang, for this job alone. It needs no root.
set -euo pipefail

# Python would import modules from the checkout under test, if that were the current folder.
cd "$RUNNER_TEMP"
python3 -m venv warpmend
warpmend/bin/pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"
# Later steps get the program, and keep their own Python.
mkdir -p warpmend/program
ln -sf ../bin/warpmend warpmend/program/
echo "$PWD/warpmend/program" >> "$GITHUB_PATH"
