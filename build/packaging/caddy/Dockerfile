# From the checkout's root: docker build -f build/packaging/caddy/Dockerfile -t geoedge-caddy .
# The project has not built or tested this image; the script that it calls is tested.
FROM golang:1.26 AS build
RUN apt-get update && apt-get install -y --no-install-recommends libcap2-bin
COPY . /src
RUN /src/build/caddy.sh /out/geoedge-caddy && mkdir /out/data
# On the host's network, a user other than root needs this to bind a port below 1024.
RUN setcap cap_net_bind_service=+ep /out/geoedge-caddy

FROM gcr.io/distroless/static-debian13:nonroot
COPY --from=build /out/geoedge-caddy /usr/bin/
COPY --from=build --chown=nonroot:nonroot /out/data /data
VOLUME /data
WORKDIR /data
ENV GOGC=150 HOME=/data XDG_DATA_HOME=/data XDG_CONFIG_HOME=/data
EXPOSE 80/tcp 443/tcp 443/udp
ENTRYPOINT ["/usr/bin/geoedge-caddy"]
CMD ["run", "--config", "/etc/geoedge/Caddyfile"]
