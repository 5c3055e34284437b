registries:
  allow: [docker.io/library, ghcr.io/acme]
  hosts:
    - {host: docker.io, mirrors: ["https://mirror.corp/hub"], mirrorsOnly: true}
    - {host: registry.corp:5000, caFile: /etc/pinner/ca.pem, plainHTTP: false, confirmDigest: false}
credentials: {cloud: []}      # any of aws, gcp, azure
forbiddenTags: [latest]       # globs; no tag means latest
requireDigest: false
requiredLabels: []
placeholders: [auto]
rewrites:
  - {from: "nginx:latest", to: "nginx:1.16"}
  - {from: quay.io/acme, to: registry.corp:5000/acme}
actions: [Deny]
onLookupFailure: Deny
namespaces:
  - {match: ["dev-*"], actions: [Warn, Audit]}
exceptions:
  - {name: postgres, images: [ghcr.io/cloudnative-pg], effect: CheckOnly}
  - {name: kind, namespaces: [dev], images: ["localhost:5001"], effect: Skip, expires: 2027-01-31}
breakGlass: {namespaces: []}
revisionPins: {enabled: true}
cache: {size: 10000, ttl: 30s, staleFor: 1h}
imagePaths:
  - {group: tekton.dev, kind: Task, paths: ["spec.steps[*].image"]}
