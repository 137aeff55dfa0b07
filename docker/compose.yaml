# Elasticsearch, Valkey and ctxrank on one machine, reachable from that machine only.
#
#   export CTXRANK_INDEX=products CTXRANK_ADMIN_TOKEN="$(openssl rand -hex 24)"
#   docker compose -f docker/compose.yaml up --build
#
# Index documents at http://127.0.0.1:9200 and search them at http://127.0.0.1:9280.
# The dashboard is at http://127.0.0.1:9281.
name: ctxrank

services:
  elasticsearch:
    image: docker.elastic.co/elasticsearch/elasticsearch:9.2.0
    environment:
      discovery.type: single-node
      # Turn security on before publishing port 9200 anywhere but loopback.
      xpack.security.enabled: "false"
      ES_JAVA_OPTS: -Xms1g -Xmx1g
    ports:
      - 127.0.0.1:9200:9200
    volumes:
      - elasticsearch:/usr/share/elasticsearch/data
    healthcheck:
      test: [CMD, curl, -fsS, "http://127.0.0.1:9200/_cluster/health?wait_for_status=yellow&timeout=4s"]
      interval: 5s
      timeout: 5s
      start_period: 120s
    restart: unless-stopped

  valkey:
    image: valkey/valkey:8-alpine
    command: [valkey-server, --appendonly, "yes"]
    volumes:
      - valkey:/data
    healthcheck:
      test: [CMD, valkey-cli, ping]
      interval: 5s
    restart: unless-stopped

  ctxrank:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    environment:
      CTXRANK_UPSTREAM: http://elasticsearch:9200
      CTXRANK_INDEX: ${CTXRANK_INDEX:?name the indices to search, separated by commas}
      CTXRANK_REDIS_URL: redis://valkey:6379/0
      CTXRANK_LOG_URL: http://elasticsearch:9200
      # A published port does not reach the container's own loopback.
      CTXRANK_ADMIN_HOST: 0.0.0.0
      CTXRANK_ADMIN_TOKEN: ${CTXRANK_ADMIN_TOKEN:?choose a long random token for the dashboard}
      # Passed on if set in your shell.
      CTXRANK_CORS_ORIGIN:
    ports:
      - 127.0.0.1:9280:9280
      - 127.0.0.1:9281:9281
    volumes:
      - ctxrank:/data
    depends_on:
      elasticsearch:
        condition: service_healthy
      valkey:
        condition: service_healthy
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    init: true
    # Time to write out the log.
    stop_grace_period: 30s
    restart: unless-stopped

volumes:
  elasticsearch:
  valkey:
  ctxrank:
