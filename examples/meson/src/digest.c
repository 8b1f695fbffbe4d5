// Prints checksums of files: digest crc32,adler32 FILE...
#include <stdio.h>
#include <string.h>

#include "checksums.h"

int print_digest(const struct checksum *checksum, const char *path) {
  FILE *file = fopen(path, "rb");
  if (!file) return perror(path), 1;
  uint32_t state = checksum->initial;
  unsigned char block[256];
  for (size_t size; (size = fread(block, 1, sizeof block, file));)
    state = checksum->update(state, block, size);
  int failed = ferror(file);
  fclose(file);
  if (failed) return perror(path), 1;
  printf("%-8s %08x  %s\n", checksum->name, (unsigned)checksum->finish(state), path);
  return 0;
}

int usage(void) {
  fputs("usage: digest CHECKSUM[,CHECKSUM...] FILE...\nchecksums:", stderr);
  for (size_t index = 0; checksum_at(index); ++index)
    fprintf(stderr, " %s", checksum_at(index)->name);
  fputs("\n", stderr);
  return 2;
}

int main(int argc, char **argv) {
  if (argc < 3) return usage();
  int status = 0;
  for (char *name = strtok(argv[1], ","); name; name = strtok(NULL, ",")) {
    const struct checksum *checksum = checksum_named(name);
    if (!checksum) return usage();
    for (int index = 2; index < argc; ++index) status |= print_digest(checksum, argv[index]);
  }
  return status;
}
