version: "2"

run:
  build-tags: [compat, e2e, soak]
  timeout: 20m

linters:
  default: none
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errcheck
    - errorlint
    - ginkgolinter
    - gocritic
    - ineffassign
    - loggercheck
    - misspell
    - nilerr
    - nolintlint
    - revive
    - staticcheck
    - unconvert
    - unparam
    - unused
    - usestdlibvars
    # `make lint` runs go vet itself, which shares its cache with go test.
  settings:
    # Imports go one way: program, driver, serving, kit, values. See docs/architecture.md.
    depguard:
      rules:
        libraries:
          files: ["**/shared/**", "**/internal/driver/**", "!$test"]
          deny:
            - {pkg: github.com/quartet-serving/quartet/cmd, desc: only a program may import a program}
        serving:
          files: ["**/shared/**", "!$test"]
          deny:
            - {pkg: github.com/quartet-serving/quartet/internal/driver, desc: the driver is above shared/}
        kit:
          files:
            - "**/shared/{watch,status,children,pin,diagnose,app,dryrun,takeover,metrics,rollout}/**"
            - "**/internal/{autoscale,claims,enqueue,history,keda,podneeds}/**"
            - "!$test"
          deny: &serving
            - {pkg: github.com/quartet-serving/quartet/internal/driver, desc: it is in a higher layer}
            - {pkg: github.com/quartet-serving/quartet/shared/config, desc: it is in a higher layer}
            - {pkg: github.com/quartet-serving/quartet/shared/storage, desc: it is in a higher layer}
            - {pkg: github.com/quartet-serving/quartet/shared/llm, desc: it is in a higher layer}
            - {pkg: github.com/quartet-serving/quartet/shared/pool, desc: it is in a higher layer}
        values:
          files: &values
            - "**/shared/{api,decode,expand,manifest,merge,names,parentref,problem}/**"
            - "**/internal/{activation,apipath,health,imageref,keys,memo,metakeys,ownkeys,pinrecord,podinputs,podspec,reasons,sizelimit,spelling,startup,statusof,templatereads,visibility}/**"
            - "!$test"
          deny: *serving
        values-below-kit:
          files: *values
          deny:
            - {pkg: github.com/quartet-serving/quartet/shared/watch, desc: it is in a higher layer}
            - {pkg: github.com/quartet-serving/quartet/shared/status, desc: it is in a higher layer}
            - {pkg: github.com/quartet-serving/quartet/shared/children, desc: it is in a higher layer}
            - {pkg: github.com/quartet-serving/quartet/shared/pin, desc: it is in a higher layer}
            - {pkg: github.com/quartet-serving/quartet/shared/diagnose, desc: it is in a higher layer}
            - {pkg: github.com/quartet-serving/quartet/shared/app, desc: it is in a higher layer}
            - {pkg: github.com/quartet-serving/quartet/shared/dryrun, desc: it is in a higher layer}
            - {pkg: github.com/quartet-serving/quartet/shared/takeover, desc: it is in a higher layer}
            - {pkg: github.com/quartet-serving/quartet/shared/metrics, desc: it is in a higher layer}
            - {pkg: github.com/quartet-serving/quartet/shared/rollout, desc: it is in a higher layer}
    ginkgolinter:
      forbid-focus-container: true
    loggercheck:
      require-string-key: true
      no-printf-like: true
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: blank-imports
        - name: context-as-argument
        - name: context-keys-type
        - name: dot-imports
          arguments:
            - allowedPackages:
                - github.com/onsi/ginkgo/v2
                - github.com/onsi/gomega
                - github.com/onsi/gomega/gstruct
        - name: empty-block
        - name: error-naming
        - name: error-return
        - name: error-strings
        - name: exported
        - name: increment-decrement
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: redefines-builtin-id
        - name: superfluous-else
        - name: unexported-return
        - name: unused-parameter
        - name: var-declaration
  exclusions:
    # Unchecked Close, Flush, Remove and Print.
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/quartet-serving/quartet]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
