"""Bounds on input, well above real use. What is past one is refused with the reason."""

MAX_RECORD_BYTES = 1_000_000  # Kafka's own default limit
MAX_SENSORS = 256  # state and work grow with the square of this
MAX_CONTEXT = 16
MAX_ID_LENGTH = 200
