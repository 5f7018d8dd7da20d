name: reprogate
description: Gate text-classification training against a committed baseline.
inputs:
  args:
    description: More flags for `reprogate run`, split like a shell line.
    default: ""
  working-directory:
    description: The folder that holds reprogate.toml.
    default: .
  reports:
    description: The folder, within that one, for results.json, junit.xml and index.html.
    default: reports
  packages:
    description: Plugins and other packages to install beside reprogate, split like a shell line.
    default: ""
runs:
  using: composite
  steps:
    - name: Install reprogate in a venv of its own
      shell: bash
      env:
        PACKAGES: ${{ inputs.packages }}
      run: |
        words=$(python -c 'import os, shlex; print(shlex.join(shlex.split(os.environ["PACKAGES"])))')
        eval "set -- $words"
        python -m venv "$RUNNER_TEMP/reprogate"
        "$RUNNER_TEMP/reprogate/bin/python" -I -m pip install --quiet "$GITHUB_ACTION_PATH" "$@"
    - name: Run the gate
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ARGS: ${{ inputs.args }}
        REPORTS: ${{ inputs.reports }}
      run: |
        words=$(python -c 'import os, shlex; print(shlex.join(shlex.split(os.environ["ARGS"])))')
        eval "set -- $words"
        job=$(python -c 'import sys; print(sys.executable)')
        "$RUNNER_TEMP/reprogate/bin/python" -P -m reprogate run --python "$job" "$@" \
          --json "$REPORTS/results.json" --junit "$REPORTS/junit.xml" --html "$REPORTS/index.html"
