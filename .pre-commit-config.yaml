# The hooks run the tools of the active environment, so that their versions are those of requirements-dev.txt.
repos:
  - repo: local
    hooks:
      - {id: ruff, name: ruff check, entry: ruff check --fix, language: system, types: [python]}
      - {id: format, name: ruff format, entry: ruff format, language: system, types: [python]}
      - {id: mypy, name: mypy, entry: mypy --strict, language: system, types: [python], pass_filenames: false}
      - {id: imports, name: import layers, entry: lint-imports, language: system, types: [python], pass_filenames: false}
