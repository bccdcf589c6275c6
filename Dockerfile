ARG BUILD_IMAGE=docker.io/library/rust:1-bookworm
ARG RUN_IMAGE=docker.io/library/debian:bookworm-slim

FROM ${BUILD_IMAGE} AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock askama.toml ./
COPY engine engine
# These files are compiled into the program. Users' rules and data are mounted, and need no rebuild.
COPY catalog/demo catalog/demo
COPY config/graphql config/graphql
COPY config/public.json config/
COPY input/demo input/demo
COPY input/vocabularies input/vocabularies
COPY rules/features rules/features
COPY rules/index rules/index
COPY rules/quality rules/quality
COPY rules/summary rules/summary
COPY rules/vocabulary-usage rules/vocabulary-usage
RUN cargo install --locked --path . --root /installed

FROM ${RUN_IMAGE}
COPY --from=build /installed/bin/quadrat /usr/local/bin/quadrat
# /rules, /output and the other folders are at /, as in the container of IndeGx, the older indexer.
RUN mkdir -m 1777 /output
WORKDIR /
ENTRYPOINT ["quadrat"]
CMD ["run"]
