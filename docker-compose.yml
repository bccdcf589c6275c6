services:
  quadrat: &quadrat
    build: .
    image: quadrat
    # run.sh sets this to the calling user, who then owns the output.
    user: "${QUADRAT_USER:-1000:1000}"
    init: true
    # The container reaches endpoints on the host machine under this name.
    extra_hosts:
      - host.docker.internal:host-gateway
    volumes:
      - ./rules:/rules
      - ./catalog:/catalog
      - ./config:/config
      - ./input:/input
      - ./output:/output
      - ./deploy:/deploy:ro

  # Runs a registry's hourly and daily jobs: `docker compose --profile registry up -d registry`.
  registry:
    <<: *quadrat
    profiles: [registry]
    restart: unless-stopped
    entrypoint: [sh, /deploy/jobs.sh]
    command: [forever]
    environment:
      QUADRAT_CONFIG: ${QUADRAT_CONFIG:-/config/public.json}
      QUADRAT_CATALOG: ${QUADRAT_CATALOG:-}
      QUADRAT_DATA: /output/registry
      QUADRAT_SEARCH_URL: ${QUADRAT_SEARCH_URL:-}

  # Serves output/store at localhost:7800: `docker compose --profile serve up serve`. QUADRAT_SERVE
  # may name files to serve instead, such as /output/index.trig.
  serve:
    <<: *quadrat
    profiles: [serve]
    restart: unless-stopped
    command: serve ${QUADRAT_SERVE:-} --bind 0.0.0.0:7800 --allow-host serve
    ports:
      - 127.0.0.1:7800:7800
    environment:
      QUADRAT_SERVE_TOKEN: ${QUADRAT_SERVE_TOKEN:-}

  # Makes output/index.trig searchable at localhost:9200: `docker compose --profile search up river`.
  river:
    <<: *quadrat
    profiles: [search]
    entrypoint: [quadrat, river, /config/river.json, --to, "http://opensearch:9200"]
    command: []
    depends_on:
      opensearch:
        condition: service_healthy

  # This OpenSearch has no authentication, so its port is published only on loopback.
  opensearch:
    image: opensearchproject/opensearch:3.5.0
    profiles: [search]
    restart: unless-stopped
    environment:
      discovery.type: single-node
      DISABLE_SECURITY_PLUGIN: "true"
      DISABLE_INSTALL_DEMO_CONFIG: "true"
      OPENSEARCH_JAVA_OPTS: -Xms1g -Xmx1g
    ports:
      - 127.0.0.1:9200:9200
    volumes:
      - opensearch:/usr/share/opensearch/data
    healthcheck:
      test: [CMD, curl, -fs, "http://localhost:9200/_cluster/health?wait_for_status=yellow"]
      interval: 5s
      retries: 40

volumes:
  opensearch:
