defaults:
  train: "{python} train.py"
targets:
  _distance:
    algorithm: affinity
  _sound:
    algorithm: startup
