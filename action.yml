name: warpmend
description: Find CUDA code that works only in lock step, and annotate it in the pull request
inputs:
  paths:
    description: The files and folders to report on, one a line
    default: .
  compile-db:
    description: A compile_commands.json, or its folder
  include:
    description: Folders of headers, one a line
  define:
    description: Macros as NAME or NAME=VALUE, one a line
  select:
    description: The only rules to run, with commas between them
  ignore:
    description: Rules to leave out, with commas between them
  toolkit:
    description: The CUDA toolkits to check for, with commas between them
  arch:
    description: The GPU architectures to check for, with commas between them
  from-toolkit:
    description: Show only what an upgrade from this toolkit makes worse
  from-arch:
    description: Show only what an upgrade from this architecture makes worse
  style:
    description: What fixes are written with, groups or intrinsics
  accept-assumptions:
    description: Count assumed fixes as ready too, true or false
  assume:
    description: The ids of assumptions to accept, one a line
  changed:
    description: Take the paths for changed files and check all that they can affect, true or false
  deny-unanalyzed:
    description: Fail if any active code was not analysed, true or false
  exclude:
    description: Globs of files to leave out, one a line
  jobs:
    description: The number of parser processes
  baseline:
    description: A baseline file whose findings are hidden
  write-baseline:
    description: Write today's findings to this baseline file
  format:
    description: How findings are printed in the log
    default: github
  verbose:
    description: Say why files are skipped and fixes declined, true or false
  sarif-file:
    description: Also write the findings to this file as SARIF
runs:
  using: composite
  steps:
    - name: Install warpmend
      shell: bash
      env:
        WARPMEND_ORIGIN: ${{ github.server_url }}/${{ github.action_repository }}
        WARPMEND_REVISION: ${{ github.action_ref }}
      run: '"$GITHUB_ACTION_PATH/scripts/action-install.sh"'
    - name: Check
      shell: bash
      env:
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_COMPILE_DB: ${{ inputs.compile-db }}
        INPUT_INCLUDE: ${{ inputs.include }}
        INPUT_DEFINE: ${{ inputs.define }}
        INPUT_SELECT: ${{ inputs.select }}
        INPUT_IGNORE: ${{ inputs.ignore }}
        INPUT_TOOLKIT: ${{ inputs.toolkit }}
        INPUT_ARCH: ${{ inputs.arch }}
        INPUT_FROM_TOOLKIT: ${{ inputs.from-toolkit }}
        INPUT_FROM_ARCH: ${{ inputs.from-arch }}
        INPUT_STYLE: ${{ inputs.style }}
        INPUT_ACCEPT_ASSUMPTIONS: ${{ inputs.accept-assumptions }}
        INPUT_ASSUME: ${{ inputs.assume }}
        INPUT_CHANGED: ${{ inputs.changed }}
        INPUT_DENY_UNANALYZED: ${{ inputs.deny-unanalyzed }}
        INPUT_EXCLUDE: ${{ inputs.exclude }}
        INPUT_JOBS: ${{ inputs.jobs }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_WRITE_BASELINE: ${{ inputs.write-baseline }}
        INPUT_FORMAT: ${{ inputs.format }}
        INPUT_VERBOSE: ${{ inputs.verbose }}
        INPUT_SARIF_FILE: ${{ inputs.sarif-file }}
      run: '"$GITHUB_ACTION_PATH/scripts/action.sh"'
