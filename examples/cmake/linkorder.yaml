targets:
  query:                 # Runs for a while: keep together the functions that run together.
    algorithm: affinity
    train: "{target} data/sales.query"
  explain:               # Exits at once: touch as few pages as possible on the way.
    algorithm: startup
    train: "{target} data/sales.query"
