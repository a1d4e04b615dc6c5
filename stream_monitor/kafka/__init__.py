"""The monitor on Kafka: topics, senders, subscriptions and the exactly-once worker."""
