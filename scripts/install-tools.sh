#!/usr/bin/env bash
# Installs those of the end-to-end and lint tools that are not on PATH: Debian's
# packages with apt-get, the rest from conda-forge into the folder given.
set -euo pipefail
prefix=${1:?usage: install-tools.sh FOLDER}
PATH=$prefix/bin:$PATH

# Each argument is tool=package; prints the packages of the tools that are absent.
missing() {
	for pair in "$@"; do
		command -v "${pair%%=*}" >/dev/null || echo "${pair#*=}"
	done | sort -u
}
need() {
	command -v "$1" >/dev/null || { echo "install $1, or put these on PATH yourself: ${*:2}" >&2; exit 1; }
}

debian=$(missing docker-registry=docker-registry buildah=buildah wrk=wrk git=git make=make gcc=gcc \
	zip=zip update-ca-certificates=ca-certificates)
if [[ -n $debian ]]; then
	need apt-get $debian
	sudo=
	[[ $(id -u) == 0 ]] || sudo=sudo
	$sudo apt-get update -qq
	$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $debian
fi

conda=$(missing kube-apiserver=kubernetes-server=1.34 kube-controller-manager=kubernetes-server=1.34 \
	kubectl=kubernetes-client=1.34 etcd=etcd helm=kubernetes-helm=4 kustomize=kustomize=5 golangci-lint=golangci-lint=2.12)
if [[ -n $conda ]]; then
	need micromamba $conda
	verb=create
	[[ -d $prefix/conda-meta ]] && verb=install
	micromamba "$verb" --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge $conda
fi
