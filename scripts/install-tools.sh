#!/usr/bin/env bash
# Installs those of the end-to-end and lint tools that are not on PATH: Debian's
# packages with apt-get, the rest from conda-forge into the folder given.
# --node adds what make e2e-node needs, on Debian 12 for amd64.
set -euo pipefail
usage='usage: install-tools.sh FOLDER [--node]'
prefix=${1:?$usage}
node=${2:-}
[[ -z $node || $node == --node ]] || { echo "$usage" >&2; exit 2; }
PATH=$prefix/bin:$PATH
sudo=
[[ $(id -u) == 0 ]] || sudo=sudo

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
	zip=zip chromium=chromium ssconvert=gnumeric update-ca-certificates=ca-certificates ${node:+qemu-system-x86_64=qemu-system-x86 ip=iproute2 mke2fs=e2fsprogs cpio=cpio})
if [[ -n $debian ]]; then
	need apt-get $debian
	$sudo apt-get update -qq
	$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $debian
fi

conda=$(missing kube-apiserver=kubernetes-server=1.34 kube-controller-manager=kubernetes-server=1.34 \
	kubectl=kubernetes-client=1.34 etcd=etcd helm=kubernetes-helm=4 kustomize=kustomize=5 cosign=cosign=3 syft=syft=1 golangci-lint=golangci-lint=2.12 \
	${node:+kube-scheduler=kubernetes-server=1.34 kubelet=kubernetes-node=1.34})
if [[ -n $conda ]]; then
	need micromamba $conda
	verb=create
	[[ -d $prefix/conda-meta ]] && verb=install
	micromamba "$verb" --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge $conda
fi

# Helm 3 has a prefix of its own, as its program has the same name as Helm 4's.
if ! command -v helm3 >/dev/null; then
	need micromamba helm3
	micromamba create --yes --quiet --prefix "$prefix/helm3" --override-channels --channel conda-forge kubernetes-helm=3
	mkdir -p "$prefix/bin"
	ln -sf ../helm3/bin/helm "$prefix/bin/helm3"
fi

work=
trap 'rm -rf "$work"' EXIT
# Prepares a new folder, $work, for downloads of Debian's packages.
prepare() {
	need apt-get "$@"
	[[ -n $debian || -n $work ]] || $sudo apt-get update -qq
	rm -rf "$work"
	mkdir -p "$prefix/bin"
	work=$(mktemp -d "$prefix/unpack.XXXXXX")
}
# Unpacks packages into $work/unpacked, and installs nothing.
unpack() {
	(cd "$work" && apt-get download -qq -o APT::Sandbox::User=root "$@")
	for package in "$work"/*.deb; do
		dpkg-deb --extract "$package" "$work/unpacked"
	done
}

# Installing Debian's prometheus would start a server, and conda-forge's has no promtool.
if ! command -v promtool >/dev/null; then
	prepare promtool
	unpack prometheus
	mv "$work/unpacked/usr/bin/promtool" "$prefix/bin/"
fi

# These are for the guest. They are only unpacked: installing them would start containerd and change how this machine boots.
if [[ -n $node && ! -d $prefix/guest ]]; then
	prepare
	kernel=$(apt-cache depends linux-image-cloud-amd64 | awk '$1 == "Depends:" {print $2}')
	[[ -n $kernel ]] || { echo "apt has no linux-image-cloud-amd64: --node needs Debian 12 for amd64" >&2; exit 1; }
	unpack "$kernel" busybox-static containerd runc containernetworking-plugins
	mv "$work/unpacked" "$prefix/guest"
fi
