ARG BUILDER_IMAGE=docker.io/library/golang:1.26
ARG RUNTIME_IMAGE=scratch

# Go cross-compiles and the last stage runs nothing, so no platform needs an emulator.
FROM --platform=$BUILDPLATFORM $BUILDER_IMAGE AS build
WORKDIR /src
COPY . .
ARG TARGETOS
ARG TARGETARCH
ARG VERSION
ARG COMMIT
# The flags are those of BUILD in the Makefile.
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    stamp=pinner.dev/pinner/internal/record/version && \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -tags nomsgpack,grpcnotrace -pgo cmd/pinner/release.pgo \
      -ldflags "-s -w -X $stamp.release=$VERSION -X $stamp.commit=$COMMIT" -o /out/pinner ./cmd/pinner && \
    mkdir -m 1777 /out/tmp

FROM $RUNTIME_IMAGE
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
# COPY keeps the mode of /tmp only when it copies the folder above.
COPY --from=build /out/ /
# A number, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["/pinner"]
CMD []
