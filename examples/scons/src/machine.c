#include "machine.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define UNARY(name, result)                     \
  static void word_##name(struct stack *stack) { \
    double a = stack->values[stack->size - 1];  \
    stack->values[stack->size - 1] = result;    \
  }
#define BINARY(name, result)                                                     \
  static void word_##name(struct stack *stack) {                                  \
    double b = stack->values[--stack->size], a = stack->values[stack->size - 1]; \
    stack->values[stack->size - 1] = result;                                     \
  }

BINARY(add, a + b)
UNARY(sine, sin(a))
BINARY(subtract, a - b)
UNARY(logarithm, log(a))
BINARY(multiply, a * b)
BINARY(remainder, fmod(a, b))
BINARY(divide, a / b)
UNARY(root, sqrt(a))
BINARY(power, pow(a, b))

static void word_print(struct stack *stack) { printf("%.2f\n", stack->values[--stack->size]); }

static const struct word builtin_words[] = {
    {"+", 2, word_add},       {"-", 2, word_subtract},    {"*", 2, word_multiply},
    {"/", 2, word_divide},    {"%", 2, word_remainder},   {"pow", 2, word_power},
    {"sin", 1, word_sine},    {"log", 1, word_logarithm}, {"sqrt", 1, word_root},
    {"print", 1, word_print}, {NULL, 0, NULL},
};

static const struct word *find(const struct word *table, const char *name) {
  for (; table && table->name; ++table)
    if (strcmp(table->name, name) == 0) return table;
  return NULL;
}

const char *execute(struct stack *stack, const char *token, const struct word *extra_words) {
  const struct word *word = find(builtin_words, token);
  if (word || (word = find(extra_words, token))) {
    if (stack->size < word->operands) return "too few operands";
    word->run(stack);
    return NULL;
  }
  char *end;
  double number = strtod(token, &end);
  if (*end) return "unknown word";
  if (stack->size == sizeof stack->values / sizeof(double)) return "the stack is full";
  stack->values[stack->size++] = number;
  return NULL;
}
