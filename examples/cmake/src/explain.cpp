// Checks a script, and prints each column's type and its mean over a sample.
#include <cstdio>

#include "batch.h"

int main(int argc, char **argv) {
  if (argc != 2) return std::fputs("usage: explain SCRIPT\n", stderr), 2;
  std::vector<Step> steps = read_script(argv[1]);
  std::vector<Column> columns(steps.size());
  run_batch(steps, columns, 0);
  for (std::size_t index = 0; index < steps.size(); ++index) {
    const Step &step = steps[index];
    double mean = step.type->sum(&columns[index]) / batch_rows;
    std::printf("%-12s %-4s %12.2f\n", step.name.c_str(), step.type->name, mean);
  }
}
