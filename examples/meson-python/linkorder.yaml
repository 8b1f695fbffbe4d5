defaults:
  train: "{python} train.py {build}"
targets:
  _distance:
    algorithm: affinity
  _sound:
    algorithm: startup
