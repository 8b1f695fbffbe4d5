// Runs a script in reverse Polish notation: rpn SCRIPT [MODULE]
#include <dlfcn.h>
#include <stdio.h>

#include "machine.h"

int main(int argc, char **argv) {
  if (argc < 2 || argc > 3) return fputs("usage: rpn SCRIPT [MODULE]\n", stderr), 2;
  const struct word *extra_words = NULL;
  if (argc == 3) {
    void *module = dlopen(argv[2], RTLD_NOW);
    if (!module || !(extra_words = dlsym(module, "words")))
      return fprintf(stderr, "%s\n", dlerror()), 1;
  }
  FILE *script = fopen(argv[1], "r");
  if (!script) return perror(argv[1]), 1;
  struct stack stack = {.size = 0};
  for (char token[64]; fscanf(script, "%63s", token) == 1;) {
    const char *problem = execute(&stack, token, extra_words);
    if (problem) return fprintf(stderr, "%s: %s\n", token, problem), 1;
  }
  return 0;
}
