# The edge, with no base image. On Linux, from the checkout's root:
#   make build && cp /etc/ssl/certs/ca-certificates.crt bin/
#   buildah build -f build/packaging/caddy/Dockerfile -t geoedge-caddy bin

# With no shell in the image, a folder gets its owner by being copied.
FROM scratch AS folders
WORKDIR /empty
COPY ca-certificates.crt /

FROM scratch
COPY --from=folders --chown=65532:65532 /empty /data
COPY --from=folders --chown=65532:65532 /empty /tmp
COPY --chmod=755 ca-certificates.crt /etc/ssl/certs/
COPY --chmod=755 caddy /usr/bin/geoedge-caddy
USER 65532:65532
VOLUME /data
WORKDIR /data
ENV PATH=/usr/bin GOGC=150 HOME=/data XDG_DATA_HOME=/data XDG_CONFIG_HOME=/data
# A socket keeps the host's users out of the admin API, also on the host's network.
ENV CADDY_ADMIN=unix//data/admin.sock
EXPOSE 80/tcp 443/tcp 443/udp
ENTRYPOINT ["/usr/bin/geoedge-caddy"]
CMD ["run", "--config", "/etc/geoedge/Caddyfile"]
