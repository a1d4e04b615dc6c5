"""The port on confluent-kafka, which wraps librdkafka."""
