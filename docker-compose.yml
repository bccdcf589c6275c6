services:
  quadrat: &quadrat
    build: .
    image: quadrat
    # run.sh sets this to the calling user, who then owns the output.
    user: "${QUADRAT_USER:-1000:1000}"
    init: true
    # The name under which an endpoint on this machine is reached from the container.
    extra_hosts:
      - host.docker.internal:host-gateway
    volumes:
      - ./rules:/rules
      - ./catalog:/catalog
      - ./config:/config
      - ./input:/input
      - ./output:/output
      - ./deploy:/deploy:ro

  # A registry's hourly and daily jobs: `docker compose --profile registry up -d registry`.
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
