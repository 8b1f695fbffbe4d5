// A stack machine. A module adds words to it by exporting a table called `words`.
#pragma once

#include <stddef.h>

struct stack {
  double values[256];
  size_t size;
};

struct word {
  const char *name;  // Null ends a table.
  size_t operands;
  void (*run)(struct stack *);
};

// Pushes a number or runs a word. Returns null, or what is wrong.
const char *execute(struct stack *stack, const char *token, const struct word *extra_words);
