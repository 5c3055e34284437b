#!/usr/bin/env bash
# Writes an archive for each OS/ARCH of PLATFORMS, and their checksums, to FOLDER.
# BUILD is a go build command without its output and package. One commit and one
# set of tools give the same bytes, whatever the path, time, user or umask.
set -euo pipefail
die() { echo "dist.sh: $*" >&2; exit 1; }

(($# >= 4)) || die "usage: dist.sh FOLDER VERSION PLATFORMS BUILD..."
out=$1 version=$2
read -ra platforms <<<"$3"
shift 3

export LC_ALL=C TZ=UTC
# The version comes from the linker's flags; Go's own stamp would vary with untracked files.
export GOFLAGS=-buildvcs=false
umask 022

git ls-files --error-unmatch README.md &>/dev/null || die "run it at the top of a git checkout"
[[ $version =~ ^[A-Za-z0-9._+-]+$ ]] || die "VERSION '$version' cannot be part of a file name; give one such as v1.2.3"
((${#platforms[@]})) || die "PLATFORMS is empty; give one such as linux/amd64"
tar=$(command -v gtar || echo tar)
[[ $("$tar" --version) == *GNU* ]] || die "install GNU tar"
for platform in "${platforms[@]}"; do
	grep -qxF -- "$platform" <<<"$(go tool dist list)" || die "'$platform' is not a platform; see go tool dist list"
	[[ $platform != windows/* ]] || command -v zip >/dev/null || die "install zip, or leave $platform out of PLATFORMS"
done
epoch=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
archives=()
for platform in "${platforms[@]}"; do
	os=${platform%/*} arch=${platform#*/}
	name=pinner_${version}_${os}_$arch
	mkdir "$stage/$name"
	GOOS=$os GOARCH=$arch "$@" -o "$stage/$name/" ./cmd/pinner
	# Tracked files only: a stray values file may hold secrets.
	git ls-files -z README.md CHANGELOG.md docs deploy | "$tar" -c --null -T - | "$tar" -x -C "$stage/$name"
	chmod -R u=rwX,go=rX "$stage/$name"
	find "$stage/$name" -exec touch -d "@$epoch" {} +
	if [[ $os == windows ]]; then
		archives+=("$name.zip")
		(cd "$stage" && find "$name" | sort | zip -qX -@ "$name.zip")
	else
		archives+=("$name.tar.gz")
		"$tar" -c -C "$stage" --format=gnu --sort=name --owner=0 --group=0 --numeric-owner "$name" | gzip -n >"$stage/$name.tar.gz"
	fi
done

# Nothing reaches FOLDER unless every platform has built.
sums=pinner_${version}_checksums.txt
(cd "$stage" && sha256sum "${archives[@]}" >"$sums")
mkdir -p "$out"
for file in "${archives[@]}" "$sums"; do
	mv "$stage/$file" "$out/"
	echo "$out/$file"
done
