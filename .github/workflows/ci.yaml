name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        target: [lint, test, soak SEED=1 DURATION=20s SERVICES=10]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - uses: mamba-org/setup-micromamba@v2
      # The tests unpack promtool from a Debian package.
      - run: sudo apt-get update -qq
      - run: make ${{ matrix.target }}
      - name: Save a failed soak's logs and history
        if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: check-${{ strategy.job-index }}
          path: /tmp/quartet-soak-*
          if-no-files-found: ignore

  e2e:
    name: make e2e ${{ matrix.component }}
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        # The empty name tests all components together.
        component: ["", workload-controller, router-controller, pool-migrator, isvc-controller]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - uses: mamba-org/setup-micromamba@v2
      - name: Install the local cluster's packages
        run: |
          sudo apt-get update -qq
          sed 's/#.*//' test/cluster/debian-packages.txt | xargs sudo apt-get install -qq --yes --no-install-recommends
          sudo modprobe br_netfilter
      - run: sudo --preserve-env env "PATH=$PATH" make e2e COMPONENT=${{ matrix.component }}
      - name: Make root's files readable
        if: failure()
        run: sudo chmod -R a+rX dist || true
      - name: Save logs, events and objects
        if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: e2e-${{ matrix.component || 'all' }}
          path: dist/failures
