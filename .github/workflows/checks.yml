name: Checks

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
          cache: pip
      - run: python scripts/dev.py lint
      # The tests include a CPU smoke run of every shipped config on the bundled sample.
      - run: python scripts/dev.py test

  lower-bounds:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - name: Install the oldest releases that pyproject.toml allows
        run: |
          python -m pip install uv
          uv venv
          uv pip install --resolution lowest-direct -r pyproject.toml \
            --extra jax --extra litert --extra tensorboard
          # This adds the test tools, and upgrades nothing that already satisfies them.
          uv pip install --editable ".[dev]"
      - run: .venv/bin/cnnlab train quickstart
      - run: .venv/bin/pytest --numprocesses 2 --dist worksteal
