# The name server, with no base image. On Linux, from the checkout's root:
#   make build && cp /etc/ssl/certs/ca-certificates.crt bin/
#   buildah build -f build/packaging/coredns/Dockerfile -t geoedge-coredns bin

# With no shell in the image, a folder gets its owner by being copied.
FROM scratch AS folders
WORKDIR /empty
COPY ca-certificates.crt /

FROM scratch
COPY --from=folders --chown=65532:65532 /empty /var/lib/geoedge-coredns
COPY --from=folders --chown=65532:65532 /empty /tmp
COPY --chmod=755 ca-certificates.crt /etc/ssl/certs/
COPY --chmod=755 coredns /usr/bin/geoedge-coredns
USER 65532:65532
VOLUME /var/lib/geoedge-coredns
WORKDIR /var/lib/geoedge-coredns
ENV PATH=/usr/bin
EXPOSE 53/udp 53/tcp
ENTRYPOINT ["/usr/bin/geoedge-coredns"]
CMD ["-conf", "/etc/geoedge/Corefile"]
