// Words that replace the whole stack with one figure.
#include <math.h>

#include "machine.h"

static void keep(struct stack *stack, double result) {
  stack->values[0] = result;
  stack->size = 1;
}

static double moment(const struct stack *stack, double centre, int degree) {
  double sum = 0;
  for (size_t index = 0; index < stack->size; ++index)
    sum += pow(stack->values[index] - centre, degree);
  return sum / stack->size;
}

static void word_mean(struct stack *stack) { keep(stack, moment(stack, 0, 1)); }

static void word_skew(struct stack *stack) {
  double mean = moment(stack, 0, 1);
  keep(stack, moment(stack, mean, 3) / pow(moment(stack, mean, 2), 1.5));
}

static void word_deviation(struct stack *stack) {
  keep(stack, sqrt(moment(stack, moment(stack, 0, 1), 2)));
}

static void word_maximum(struct stack *stack) {
  double most = stack->values[0];
  for (size_t index = 1; index < stack->size; ++index) most = fmax(most, stack->values[index]);
  keep(stack, most);
}

const struct word words[] = {
    {"mean", 1, word_mean},   {"skew", 2, word_skew}, {"deviation", 1, word_deviation},
    {"max", 1, word_maximum}, {NULL, 0, NULL},
};
