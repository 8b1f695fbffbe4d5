#pragma once

#include "engine.h"

struct Column {
  alignas(8) unsigned char bytes[batch_rows * 8];
};

// Fills the input columns with made-up rows, and computes the rest.
inline void run_batch(const std::vector<Step> &steps, std::vector<Column> &columns, long batch) {
  for (std::size_t index = 0; index < steps.size(); ++index) {
    const Step &step = steps[index];
    if (step.kernel)
      step.kernel->run(&columns[step.left], &columns[step.right], &columns[index]);
    else
      step.type->generate(&columns[index], batch * steps.size() + index);
  }
}
