// 32-bit checksums behind one streaming interface.
#pragma once

#include <stddef.h>
#include <stdint.h>

struct checksum {
  const char *name;
  uint32_t initial;
  uint32_t (*update)(uint32_t state, const unsigned char *data, size_t size);
  uint32_t (*finish)(uint32_t state);
};

// Both return null if there is no such checksum.
const struct checksum *checksum_named(const char *name);
const struct checksum *checksum_at(size_t index);
