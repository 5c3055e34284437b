- id: pinner-check
  name: pinner check
  description: Applies pinner's image policy to manifests, Compose files and Dockerfiles.
  language: golang
  entry: pinner check
  args: [--offline, .]
  # In a folder, templates and other YAML are skipped; named one by one, they are errors.
  pass_filenames: false
  files: (?i)(\.ya?ml$|\.json$|dockerfile|containerfile)
