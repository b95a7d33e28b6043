- id: siren
  name: siren check
  description: Check the changed AMDGPU assembly for hazards, missing waits and illegal operands.
  entry: siren check
  language: golang
  files: (?i)\.(s|asm|isa|amdgcn)$
  require_serial: true # siren uses every core itself

- id: siren-project
  name: siren check of the project
  description: Check every file of siren.toml, so that a change to an included file counts too.
  entry: siren check
  language: golang
  files: (?i)\.(s|asm|isa|amdgcn|inc|h|in)$|(^|/)siren[^/]*\.(toml|json)$
  pass_filenames: false
