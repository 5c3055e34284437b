apiVersion: v2
name: pinner
description: Pins pods to image digests, and rejects latest and tags that do not resolve
type: application
version: 0.1.0
appVersion: 0.1.0
# Match conditions and ValidatingAdmissionPolicy are stable from 1.30.
kubeVersion: ">=1.30.0-0"
