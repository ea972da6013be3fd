name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
          cache: pip
      # Builds are keyed by their source, so an older cache still serves every unchanged program.
      - uses: actions/cache@v6
        with:
          path: ~/.cache/dcvar
          key: dcvar-${{ runner.os }}-${{ hashFiles('**/*.stan', 'src/dcvar/backend/*.py') }}
          restore-keys: dcvar-${{ runner.os }}-
      - run: .ci/run
      - run: make check-install
