"""A simulated fleet, monitored live: in this process, or through Kafka."""
