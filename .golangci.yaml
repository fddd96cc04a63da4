version: "2"

run:
  build-tags: [compat, e2e, soak]
  timeout: 20m

linters:
  default: none
  enable:
    - bodyclose
    - copyloopvar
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
