# The image for `launcher = "kubernetes"`: edl, its libraries, kubectl, and a shell and tar for
# `kubectl exec` and `kubectl cp`.
#
#   podman build --tag REGISTRY/edl .
#
# scripts/image makes the same image from a build that you have, with no daemon. It reads the last
# stage of this file, which may therefore hold only ENV, USER, WORKDIR and ENTRYPOINT after its COPY.
FROM debian:12-slim AS build
WORKDIR /source
COPY scripts/install-packages scripts/packages.txt scripts/
RUN scripts/install-packages build
ADD https://dl.k8s.io/release/v1.34.3/bin/linux/amd64/kubectl /kubectl
COPY . .
RUN cmake --preset default -DEDL_TESTS=OFF && cmake --build build --target edl
RUN chmod 755 /kubectl && scripts/image --kubectl /kubectl --folder /image

FROM scratch
COPY --from=build /image /
ENV PATH=/usr/local/bin:/bin
ENV HOME=/tmp
USER 65532:65532
WORKDIR /tmp
ENTRYPOINT ["edl"]
