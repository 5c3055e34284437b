- id: pinner-check
  name: pinner check
  description: Applies pinner's image policy to manifests, charts, Compose files and Dockerfiles.
  language: golang
  entry: pinner check
  args: [--offline, .]
  # In a folder, templates and other YAML are skipped; named one by one, they are errors.
  pass_filenames: false
  files: (?i)(\.ya?ml$|\.json$|\.tpl$|\.env$|dockerfile|containerfile)
- id: pinner-pin
  name: pinner pin
  description: Adds digests to the images that lack one.
  language: golang
  entry: pinner pin
  args: [.]
  pass_filenames: false
  files: (?i)(\.ya?ml$|\.json$|\.tpl$|\.env$|dockerfile|containerfile)
