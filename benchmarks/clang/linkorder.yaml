targets:
  bigclang:
    train: "{target} -O2 -c train.cpp"
