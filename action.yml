name: pinner
description: Checks, pins or locks the container images in a repository's files, and writes a report in Markdown.
inputs:
  command:
    description: check, pin or lock.
    default: check
  args:
    description: Flags and paths, one on each line.
    default: .
outputs:
  report:
    description: The path of the report, which is also the job's summary.
    value: ${{ steps.run.outputs.report }}
runs:
  using: composite
  steps:
    - uses: actions/setup-go@v5
      with:
        go-version: "1.26"
        check-latest: true
        cache: false
    - name: Build pinner
      shell: bash
      run: |
        CGO_ENABLED=0 go build -C "$GITHUB_ACTION_PATH" -trimpath -tags nomsgpack,grpcnotrace -o "$RUNNER_TEMP/pinner-bin/pinner" ./cmd/pinner
        echo "$RUNNER_TEMP/pinner-bin" >>"$GITHUB_PATH"
    - id: run
      name: Run pinner
      shell: bash
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_ARGS: ${{ inputs.args }}
      run: |
        args=()
        while IFS=$' \t\r' read -r line; do
          if [[ -n $line ]]; then args+=("$line"); fi
        done <<<"$INPUT_ARGS"
        report=$(mktemp "$RUNNER_TEMP/pinner-report-XXXXXX")
        echo "report=$report" >>"$GITHUB_OUTPUT"
        "$RUNNER_TEMP/pinner-bin/pinner" "$INPUT_COMMAND" --output=markdown "${args[@]}" | tee -a "$GITHUB_STEP_SUMMARY" "$report"
