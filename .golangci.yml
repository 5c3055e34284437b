version: "2"

run:
  build-tags: [e2e]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - exhaustive
    - gocritic
    - gosec
    - misspell
    - nilerr
    - nilnil
    - noctx
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    errcheck:
      exclude-functions:
        - (io.ReadCloser).Close
        - (net.Conn).Close
        - (*os.File).Close
        - os.RemoveAll
    exhaustive:
      default-signifies-exhaustive: true
    gosec:
      # Reading the files that the user names is the job.
      excludes: [G304, G703]
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        only-the-server-knows-gin:
          files: ["!**/internal/service/server/**"]
          deny:
            - pkg: github.com/gin-gonic/gin
        resolving-knows-no-pods:
          files: ["**/internal/resolve/**", "!$test"]
          deny: [{pkg: pinner.dev/pinner/internal/cluster}]
        # The layers, from the bottom up. Each rule keeps one layer from the folders below it.
        01-verdict:
          files: ["**/internal/{image,cache}/**", "!$test"]
          deny: [{pkg: pinner.dev/pinner/internal/verdict}]
        02-policy:
          files: ["**/internal/{image,cache,verdict}/**", "!$test"]
          deny: [{pkg: pinner.dev/pinner/internal/policy}]
        03-record:
          files: ["**/internal/{image,cache,verdict,policy}/**", "!$test"]
          deny: [{pkg: pinner.dev/pinner/internal/record}]
        04-registry:
          files: ["**/internal/{image,cache,verdict,policy,record}/**", "!$test"]
          deny: [{pkg: pinner.dev/pinner/internal/registry}]
        05-cluster:
          files: ["**/internal/{image,cache,verdict,policy,record,registry}/**", "!$test"]
          deny: [{pkg: pinner.dev/pinner/internal/cluster}]
        06-resolve:
          files: ["**/internal/{image,cache,verdict,policy,record,registry,cluster}/**", "!$test"]
          deny: [{pkg: pinner.dev/pinner/internal/resolve}]
        07-source:
          files: ["**/internal/{image,cache,verdict,policy,record,registry,cluster,resolve}/**", "!$test"]
          deny: [{pkg: pinner.dev/pinner/internal/source}]
        08-trust:
          files: ["**/internal/{image,cache,verdict,policy,record,registry,cluster,resolve,source}/**", "!$test"]
          deny: [{pkg: pinner.dev/pinner/internal/trust}]
        09-judge:
          files: ["**/internal/{image,cache,verdict,policy,record,registry,cluster,resolve,source,trust}/**", "!$test"]
          deny: [{pkg: pinner.dev/pinner/internal/judge}]
        10-mutate:
          files: ["**/internal/{image,cache,verdict,policy,record,registry,cluster,resolve,source,trust,judge}/**", "!$test"]
          deny: [{pkg: pinner.dev/pinner/internal/mutate}, {pkg: pinner.dev/pinner/internal/validate}]
        11-files:
          files: ["**/internal/{image,cache,verdict,policy,record,registry,cluster,resolve,source,trust,judge,mutate,validate}/**", "!$test"]
          deny: [{pkg: pinner.dev/pinner/internal/files}]
        12-audit:
          files: ["**/internal/{image,cache,verdict,policy,record,registry,cluster,resolve,source,trust,judge,mutate,validate,files}/**", "!$test"]
          deny: [{pkg: pinner.dev/pinner/internal/audit}]
        13-watch:
          files: ["**/internal/{image,cache,verdict,policy,record,registry,cluster,resolve,source,trust,judge,mutate,validate,files,audit}/**", "!$test"]
          deny: [{pkg: pinner.dev/pinner/internal/watch}]
        14-service:
          files: ["**/internal/{image,cache,verdict,policy,record,registry,cluster,resolve,source,trust,judge,mutate,validate,files,audit,watch}/**", "!$test"]
          deny: [{pkg: pinner.dev/pinner/internal/service}]
        15-testing:
          files: ["**/internal/{image,cache,verdict,policy,record,registry,cluster,resolve,source,trust,judge,mutate,validate,files,audit,watch,service}/**", "!$test"]
          deny: [{pkg: pinner.dev/pinner/internal/testing}]
  exclusions:
    rules:
      - path: _test\.go|^test/|^internal/testing/
        linters: [gosec]

formatters:
  enable: [gofmt]
