# The daemon. Build it in the folder of a release's tarball for Linux, or in target/dist:
#
#   docker build -t atlas-hook .
FROM debian:bookworm-slim

# The program loads Kerberos's library only if the settings ask for Kerberos.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates libgssapi-krb5-2 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --user-group --create-home atlas-hook \
    && install -d -o atlas-hook -g atlas-hook -m 700 /spool

COPY bin/atlas-hook /usr/local/bin/
# Fails if the tarball is for another processor than the image.
RUN atlas-hook --version
COPY NOTICES.txt /usr/share/doc/atlas-hook/

# A number, so that Kubernetes can tell that it is not root.
USER 1000:1000
ENV ATLAS_HOOK_SPOOL_DIR=/spool
VOLUME /spool
ENTRYPOINT ["atlas-hook"]
# It takes no OpenLineage events unless it is told to, since that needs a key.
CMD ["daemon", "--metrics", "0.0.0.0:9464", "--json-logs"]
