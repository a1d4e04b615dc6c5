# The defaults, written out. Start from this file to change them.
# Every setting is in docs/config.md.

sensors:
  # On a sensor where only a rise is harmful, a settled fall (after a repair, say) becomes normal.
  vibration_rms: {unit: mm/s, harmful: rise}
  temperature_c: {unit: °C, harmful: rise}
  pressure_bar: {unit: bar}
  rotation_rpm: {unit: rpm}
  acoustic_db: {unit: dB, harmful: rise}
  current_amp: {unit: A}

# These explain the sensors and are not judged. Readings without them are fine.
context:
  load_pct: {unit: "%"}
  ambient_c: {unit: °C}

# Below this speed, readings are neither judged nor learned.
running: {channel: rotation_rpm, above: 1800}

detection:
  warmup: 1000 # readings learned before any is judged
  flag_one_in: 10000 # a larger number is quieter
  accept_after: 30d # a harmful step that stays level this long becomes normal

kafka:
  bootstrap_servers: localhost:9092
  prefix: turbinetech
