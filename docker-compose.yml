# A broker, the monitor, a simulated fleet, a subscriber and the console.
#
#   docker compose up --build
#   docker compose exec console cat /data/token    # signs you in at http://localhost:8050
#
# Programs on this machine reach the broker at localhost:9092.
name: stream-monitor

x-client: &client
  build: .
  init: true
  restart: unless-stopped
  environment:
    STREAM_MONITOR_KAFKA__BOOTSTRAP_SERVERS: kafka:19092
  depends_on:
    kafka:
      condition: service_healthy

x-probe: &probe
  interval: 5s
  timeout: 10s
  retries: 5
  start_period: 90s

services:
  kafka:
    image: apache/kafka:4.1.1
    restart: unless-stopped
    ports:
      - 127.0.0.1:9092:9092
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://localhost:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    volumes:
      - topics:/var/lib/kafka/data
    healthcheck:
      <<: *probe
      test: /opt/kafka/bin/kafka-broker-api-versions.sh --bootstrap-server kafka:19092 >/dev/null

  # Its state is in Kafka, so `--scale monitor=3` shares the fleet among three.
  monitor:
    <<: *client
    command: [run]
    stop_grace_period: 60s
    healthcheck:
      <<: *probe
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:9464/readyz').raise_for_status()"]

  # Ten minutes of plant time in a tenth of a second: the first faults come after three minutes.
  simulator:
    <<: *client
    command: [simulate, --turbines, "24", --readings, "100000", --speed, "6000"]
    restart: "no"
    depends_on:
      monitor:
        condition: service_healthy

  subscriber:
    <<: *client
    command: [subscribe, incidents]

  console:
    <<: *client
    # It listens beyond its container's loopback, so it needs a token. One is made at first start.
    entrypoint:
      - sh
      - -ec
      - |
        [ -s token ] || (umask 077; python -c 'import secrets; print(secrets.token_urlsafe())' >token)
        export STREAM_MONITOR_CONSOLE__TOKEN="$$(cat token)"
        exec stream-monitor console --host 0.0.0.0 --port 8050 --store /data
    ports:
      - 127.0.0.1:8050:8050
    volumes:
      - console:/data
    healthcheck:
      <<: *probe
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8050/healthz').raise_for_status()"]

volumes:
  topics:
  console:
