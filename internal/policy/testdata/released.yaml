registries: {allow: [ghcr.io/acme]}
namespaces: [{selector: {matchLabels: {tier: dev}}, actions: [Warn]}]
exceptions:
  - {name: kind, namespaces: [dev], images: ["localhost:5001"], effect: Skip, expires: 2027-01-31}
signers: {ci: {github: {repository: acme/app}}}
verify:
  - {images: [ghcr.io/acme], signedBy: [ci]}
  - images: [ghcr.io/acme/app]
    namespaces: ["prod-*"]
    signedBy: [ci]
    signaturesIn: ghcr.io/acme/signatures
    attestations: [{type: "https://slsa.dev/provenance/v1", condition: "true"}]
