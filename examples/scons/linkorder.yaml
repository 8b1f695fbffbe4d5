targets:
  rpn:
    algorithm: affinity
    train: "{target} data/loan.rpn"
  statistics:            # A module is trained through a program that loads it.
    algorithm: exec-count
    train: "{target:rpn} data/scores.rpn {target}"
