#!/usr/bin/env bash
# The step of action.yml that runs warpmend. Inputs come as variables, so that none is ever read as shell code.
set -euo pipefail

arguments=()
[[ -z ${INPUT_TOOLKIT:-} ]] || arguments+=("--toolkit=$INPUT_TOOLKIT")
[[ -z ${INPUT_ARCH:-} ]] || arguments+=("--arch=$INPUT_ARCH")
[[ -z ${INPUT_FROM_TOOLKIT:-} ]] || arguments+=("--from-toolkit=$INPUT_FROM_TOOLKIT")
[[ -z ${INPUT_FROM_ARCH:-} ]] || arguments+=("--from-arch=$INPUT_FROM_ARCH")
[[ -z ${INPUT_BASELINE:-} ]] || arguments+=("--baseline=$INPUT_BASELINE")
arguments+=(--)
while IFS= read -r path; do
  [[ -z $path ]] || arguments+=("$path")
done <<< "${INPUT_PATHS:-.}"

if [[ -n ${INPUT_SARIF_FILE:-} ]]; then
  # A link that came with the checkout must not choose where the report goes.
  cd -P .
  spelled=$(realpath --canonicalize-missing --no-symlinks -- "$INPUT_SARIF_FILE")
  if [[ $spelled == "$PWD"/* && $(realpath --canonicalize-missing -- "$INPUT_SARIF_FILE") != "$spelled" ]]; then
    echo "error: the path in sarif-file goes through a link" >&2
    exit 2
  fi
  # Status 1 means findings, so the file is written apart from the run, where a failure ends the step.
  report=$(warpmend check --format sarif "${arguments[@]}") || [[ $? -eq 1 ]] || exit 2
  mkdir -p -- "$(dirname -- "$spelled")"
  printf '%s\n' "$report" > "$spelled"
fi
exec warpmend check --format github "${arguments[@]}"
