# The checks that need no root. `.ci/run` adds those with real HTCondor pools.
name: Checks

on: [push, pull_request]

permissions:
  contents: read

jobs:
  lint:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.11", cache: pip}
      - run: pip install --constraint requirements-dev.txt --editable '.[lint]'
      - run: pre-commit run --all-files --show-diff-on-failure

  test:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.12", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "${{ matrix.python }}", cache: pip}
      - run: pip install --constraint requirements-dev.txt --editable '.[test]'
      - run: pytest -n 4 --cov
      - run: coverage report --format markdown >> "$GITHUB_STEP_SUMMARY"

  oldest-dependencies:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - run: pip install uv
      - run: uv pip install --system --resolution lowest-direct --editable '.[test]'
      - run: pytest -n 4
