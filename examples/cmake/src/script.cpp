#include <cstdio>
#include <cstdlib>

#include "engine.h"

[[noreturn]] static void fail(const char *problem, const char *word) {
  std::fprintf(stderr, "%s: %s\n", problem, word);
  std::exit(1);
}

static std::size_t find_column(const std::vector<Step> &steps, const char *name) {
  for (std::size_t index = 0; index < steps.size(); ++index)
    if (steps[index].name == name) return index;
  fail("unknown column", name);
}

std::vector<Step> read_script(const char *path) {
  std::FILE *file = std::fopen(path, "r");
  if (!file) fail("can't open", path);
  std::vector<Step> steps;
  char line[256], name[64], word[64], left[64], right[64];
  while (std::fgets(line, sizeof line, file)) {
    int words = std::sscanf(line, "%63s %63s %63s %63s", name, word, left, right);
    if (words < 1 || name[0] == '#') continue;
    Step step{name, nullptr, nullptr, 0, 0};
    if (words == 2) {
      step.type = find_type(word);
      if (!step.type) fail("unknown type", word);
    } else if (words == 4) {
      step.left = find_column(steps, left);
      step.right = find_column(steps, right);
      step.kernel = find_kernel(word, steps[step.left].type, steps[step.right].type);
      if (!step.kernel) fail("unknown operation", word);
      step.type = step.kernel->result;
    } else {
      fail("expected two words or four", line);
    }
    steps.push_back(step);
  }
  std::fclose(file);
  return steps;
}
