version: "2"
linters:
  default: standard
  enable:
    - errorlint
    - gocognit
    - gocritic
    - misspell
    - nilerr
    - revive
    - testifylint
    - unconvert
    - unparam
    - usetesting
  settings:
    gocognit:
      min-complexity: 30
    misspell:
      ignore-rules:
        - rela # ELF's name for relocations with addends
  exclusions:
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/siren/siren
