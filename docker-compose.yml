services:
  quadrat:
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
