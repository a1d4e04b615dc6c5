# TurbineTech's sensors on a secured cluster. Secrets stay out of the file:
#
#   export STREAM_MONITOR_KAFKA__SECURITY__PASSWORD=...
#   export STREAM_MONITOR_CONSOLE__TOKEN=...
#   export STREAM_MONITOR_CONSOLE__WEBHOOK__URL=...

kafka:
  bootstrap_servers: kafka-1.example.com:9093, kafka-2.example.com:9093
  prefix: north-site
  partitions: 32 # the most workers that can share the fleet
  security:
    protocol: SASL_SSL
    mechanism: SCRAM-SHA-512
    username: stream-monitor
    ca_file: /etc/stream-monitor/ca.pem
  metrics_host: 0.0.0.0 # for Prometheus on another machine

console:
  host: 0.0.0.0
  url: https://turbines.example.com
  webhook:
    format: slack
    min_severity: critical
