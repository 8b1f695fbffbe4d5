/* Compilers call these two to copy or clear a structure, even where there is no C library.
   `volatile` keeps them from turning each loop into a call of its own function. */
#include "system.h"

void *memcpy(void *to, const void *from, size_t size) {
  while (size--) ((volatile char *)to)[size] = ((const char *)from)[size];
  return to;
}

void *memset(void *to, int byte, size_t size) {
  while (size--) ((volatile char *)to)[size] = byte;
  return to;
}
