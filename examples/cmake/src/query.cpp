// Runs a script over a million rows and prints each column's total.
#include <cstdio>

#include "batch.h"

int main(int argc, char **argv) {
  if (argc != 2) return std::fputs("usage: query SCRIPT\n", stderr), 2;
  std::vector<Step> steps = read_script(argv[1]);
  std::vector<Column> columns(steps.size());
  std::vector<double> totals(steps.size());
  for (long batch = 0; batch < 4096; ++batch) {
    run_batch(steps, columns, batch);
    for (std::size_t index = 0; index < steps.size(); ++index)
      totals[index] += steps[index].type->sum(&columns[index]);
  }
  for (std::size_t index = 0; index < steps.size(); ++index)
    std::printf("%-12s %16.0f\n", steps[index].name.c_str(), totals[index]);
}
