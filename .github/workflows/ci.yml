name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # the upgrade tests take the first release's client from the history
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: sudo scripts/install-test-tools # it uses apt only as root
      - run: .ci/run
