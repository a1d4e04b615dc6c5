# A wind turbine's ten-minute averages. `stream-monitor init LOG` drafts such a file from a log.

sensors:
  gearbox_bearing_c: &bearing
    unit: °C
    harmful: rise
    valid_range: [-40, 200] # anything else is the sensor's fault, and is never learned
    warn_above: 80 # fixed limits, which no learning moves
    trip_above: 95
  generator_bearing_c: *bearing
  stator_winding_c:
    <<: *bearing
    warn_above: 140
    trip_above: 155
  gearbox_oil_bar: {unit: bar, harmful: fall, trip_below: 0.8}

context:
  power_kw: {unit: kW}
  wind_speed_ms: {unit: m/s}
  wind_direction_deg: {unit: °, angle: true} # 359 is next to 1
  ambient_c: {unit: °C}

# Below this, readings are neither judged nor learned.
running: {channel: power_kw, above: 50}

detection:
  warmup: 8640 # 60 days, to meet most kinds of weather

logs:
  time: timestamp
  turbine: turbine
  timezone: Europe/Lisbon # for times that state no zone
