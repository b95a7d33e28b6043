version: "2"
linters:
  default: standard
  enable:
    - errorlint
    - forbidigo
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
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^op\.(Lookup|Code\.String)$
          msg: have cmd/isagen generate the fact; to print an opcode, use %s
    gocognit:
      min-complexity: 30
    misspell:
      ignore-rules:
        - rela # ELF's name for relocations with addends
  exclusions:
    presets:
      - std-error-handling
    rules:
      # Readers, writers and tests deal in names.
      - linters: [forbidigo]
        path: ^encoding/|^amdgpu/(op|amdgputest)/|^amdgpu/inst\.go|_test\.go
formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/siren/siren
