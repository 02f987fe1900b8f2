#!/usr/bin/env bash
# The step of action.yml that runs warpmend. Inputs come as variables, so that none is ever read as shell code.
set -euo pipefail

# Adds an argument for each line of an input, with this text before it.
add_lines() {
  while IFS= read -r line; do
    [[ -z $line ]] || arguments+=("$1$line")
  done <<< "$2"
}

input() {
  local name=INPUT_${1^^}
  name=${name//-/_}
  printf '%s' "${!name:-}"
}

arguments=()
for option in compile-db include define select ignore toolkit arch from-toolkit from-arch style assume exclude jobs \
  baseline write-baseline; do
  add_lines "--$option=" "$(input "$option")"
done
for option in accept-assumptions deny-unanalyzed changed verbose; do
  case $(input "$option") in
    true) arguments+=("--$option") ;;
    false | '') ;;
    *) echo "error: $option must be true or false" >&2 && exit 2 ;;
  esac
done
arguments+=(--)
add_lines '' "${INPUT_PATHS:-.}"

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
exec warpmend check --format="${INPUT_FORMAT:-github}" "${arguments[@]}"
