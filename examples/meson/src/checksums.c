#include "checksums.h"

#include <string.h>

static uint32_t crc32_update(uint32_t state, const unsigned char *data, size_t size) {
  while (size--) {
    state ^= *data++;
    for (int bit = 0; bit < 8; ++bit) state = state >> 1 ^ (state & 1 ? 0xedb88320 : 0);
  }
  return state;
}

static uint32_t adler32_update(uint32_t state, const unsigned char *data, size_t size) {
  uint32_t low = state & 0xffff, high = state >> 16;
  while (size--) {
    low = (low + *data++) % 65521;
    high = (high + low) % 65521;
  }
  return high << 16 | low;
}

static uint32_t fnv1a_update(uint32_t state, const unsigned char *data, size_t size) {
  while (size--) state = (state ^ *data++) * 16777619;
  return state;
}

static uint32_t bsd_update(uint32_t state, const unsigned char *data, size_t size) {
  while (size--) state = ((state >> 1 | state << 15) + *data++) & 0xffff;
  return state;
}

static uint32_t inverted(uint32_t state) { return ~state; }
static uint32_t unchanged(uint32_t state) { return state; }

static const struct checksum checksums[] = {
    {"crc32", 0xffffffff, crc32_update, inverted},
    {"adler32", 1, adler32_update, unchanged},
    {"fnv1a", 2166136261, fnv1a_update, unchanged},
    {"bsd", 0, bsd_update, unchanged},
};

const struct checksum *checksum_at(size_t index) {
  return index < sizeof checksums / sizeof *checksums ? &checksums[index] : NULL;
}

const struct checksum *checksum_named(const char *name) {
  const struct checksum *found;
  for (size_t index = 0; (found = checksum_at(index)); ++index)
    if (strcmp(found->name, name) == 0) break;
  return found;
}
