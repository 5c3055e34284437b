#!/usr/bin/env bash
# Rewrites the files that follow from the chart and the policy schema, in the
# folder given (default: the repository's deploy/).
set -euo pipefail
scripts=$(cd "$(dirname "$0")" && pwd)
cd "${1:-$scripts/../deploy}"

go -C "$scripts" run ./rulesetcrd <policy.schema.json >helm/pinner/crds/imagerulesets.yaml

# Helm cannot follow a reference to another file, so the schema is copied in.
schema=helm/pinner/values.schema.json
values=$(POLICY=$(grep -v '"$schema"' policy.schema.json | sed 's|"#/|"#/definitions/policyFile/|' | tr -s ' \n' ' ') \
	awk '/^    "policyFile":/ { $0 = "    \"policyFile\": " ENVIRON["POLICY"]; sub(/ $/, "") } 1' $schema)
printf '%s\n' "$values" >$schema

repository=registry.example/pinner
tag=$(awk '/^appVersion:/ { print $2 }' helm/pinner/Chart.yaml)
chart=$(helm template pinner helm/pinner --namespace pinner-system --include-crds --kube-version 1.30.0 \
	--set "image.repository=$repository,policy.registries.allow={registry.example}" | grep -v -e '^# Source:' -e '^$')
cat >install.yaml <<END
# Rendered from helm/pinner by "make manifests". Before you apply it, replace
# registry.example: in the Deployment's image, and in the ConfigMap's allow-list.
apiVersion: v1
kind: Namespace
metadata:
  name: pinner-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
$chart
END
cat >kustomization.yaml <<END
# Written by "make manifests". Copy it with install.yaml, and replace registry.example.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [install.yaml]
images:
  - {name: $repository, newName: $repository, newTag: "$tag"}
patches:
  - patch: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: pinner, namespace: pinner-system}
      data:
        policy.yaml: |
          registries: {allow: [registry.example]}
          requireDigest: true
          actions: [Warn, Audit]
END
