targets:
  word-count:
    train: "{target} data/sample.txt"
