# Shows when the caps on Keras, NumPy and TensorFlow can be raised, or a release breaks cnnlab.
name: Newest releases

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  newest:
    name: ${{ matrix.name }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - name: Within the caps
            uncapped: ""
          - name: Past the caps
            uncapped: keras numpy tensorflow
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - name: Install
        env:
          UNCAPPED: ${{ matrix.uncapped }}
        run: |
          python -m pip install uv
          uv venv
          tr ' ' '\n' <<< "$UNCAPPED" > "$RUNNER_TEMP/overrides.txt"
          uv pip install --overrides "$RUNNER_TEMP/overrides.txt" --editable ".[dev]"
      - run: .venv/bin/python scripts/fetch_weights.py
      - run: .venv/bin/pytest --numprocesses 2 --dist worksteal
