targets:
  lisp:
    pgo: true
    lto: true
    # With Clang and Valgrind, add `blocks: true`.
    train: "{target} programs/library.lisp programs/train.lisp"
