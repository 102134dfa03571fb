# The labels pass through a socket in a shared volume. The only open port is the viewer's, on the host's loopback.
name: sfg

x-service: &service
  image: sfg-stream
  pull_policy: never
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # With no limit on tries, because a camera may take minutes to boot. Docker waits longer between each.
  restart: on-failure
  logging:
    driver: local
  volumes: ["bus:/run/sfg"]

services:
  pipeline:
    <<: *service
    build:
      context: ..
      dockerfile: docker/Dockerfile
    pull_policy: build
    # It waits for the subscriber, so that none of a file's frames are missed.
    command:
      - run
      - ${SOURCE:?set SOURCE to a stream URL, or to a file in the folder MEDIA}
      - --preset=${PRESET:-default}
      - --publish=ipc:///run/sfg/labels
      - --wait-for=1
      - --set=nodes.metrics.port=9464
    healthcheck:
      test: [CMD, python, -c, "import http.client as h; c = h.HTTPConnection('127.0.0.1', 9464); c.request('GET', '/health'); r = c.getresponse(); print(r.read().decode()); exit(r.status != 200)"]
    volumes:
      - bus:/run/sfg
      - ${MEDIA:-.}:/data:ro

  viewer:
    <<: *service
    depends_on: [pipeline]
    # The page has no login. On the host's own network it listens on loopback alone, whereas a published port
    # would have it listen on a bridge, which other machines can sometimes route to.
    network_mode: host
    command: [view, "ipc:///run/sfg/labels", "--port=${VIEWER_PORT:-8765}"]
    healthcheck:
      test: [CMD, python, -c, "import http.client as h; c = h.HTTPConnection('127.0.0.1', ${VIEWER_PORT:-8765}); c.request('GET', '/'); exit(c.getresponse().status != 200)"]

  subscriber:
    <<: *service
    depends_on: [pipeline]
    network_mode: none
    entrypoint: [python, /opt/sfg/subscriber.py]
    healthcheck:
      disable: true

volumes:
  bus:
