/* Reads the dynamic loader's list of libraries.

   The runtime doesn't import glibc's functions by name. A sanitizer or another preloaded library
   may have put its own in their place, and those aren't ready when the runtime starts. */
#include "recorder.h"

typedef struct {
  uint64_t tag, value;
} DynamicEntry;

typedef struct Library {
  uintptr_t load_bias;
  const char *path;
  const DynamicEntry *dynamic;
  const struct Library *next;
} Library;

typedef struct {
  uint32_t name, kind_and_section;
  uint64_t address, size;
} Symbol;

typedef struct {
  uint32_t bucket_count, first_symbol, filter_words, filter_shift;
  uint64_t filter[]; /* The buckets follow, and then the symbols' hashes. */
} GnuHash;

enum { STRINGS = 5, SYMBOLS = 6, GNU_HASH = 0x6ffffef5 }; /* Dynamic tags. */

extern EXPORTED __attribute__((weak)) struct {
  int version;
  const Library *libraries;
} _r_debug;

bool has_glibc(void) { return &_r_debug; }

static const Library *find_library(const char *name) {
  const Library *library = has_glibc() ? _r_debug.libraries : NULL;
  while (library && !contains(library->path, name)) library = library->next;
  return library;
}

const char *runtime_path(void) {
  const Library *runtime = find_library("/linkorder-recorder-");
  return runtime ? runtime->path : NULL;
}

/* The loader adds the load bias to these addresses only where the dynamic section is writable. */
static const void *find_table(const Library *library, uint64_t tag) {
  for (const DynamicEntry *entry = library->dynamic; entry->tag; entry++)
    if (entry->tag == tag)
      return (void *)(entry->value + (entry->value < library->load_bias ? library->load_bias : 0));
  return NULL;
}

static void *find_symbol(const Library *library, const char *name) {
  const GnuHash *table = library ? find_table(library, GNU_HASH) : NULL;
  if (!table) return NULL;
  const char *strings = find_table(library, STRINGS);
  const Symbol *symbols = find_table(library, SYMBOLS);
  const uint32_t *buckets = (const uint32_t *)(table->filter + table->filter_words);
  const uint32_t *hashes = buckets + table->bucket_count;

  uint32_t hash = 5381;
  for (const char *letter = name; *letter; letter++) hash = hash * 33 + *letter;
  for (uint32_t index = buckets[hash % table->bucket_count]; index; index++) {
    const char *rest = after_prefix(strings + symbols[index].name, name);
    if (rest && !*rest) return (void *)(library->load_bias + symbols[index].address);
    if (hashes[index - table->first_symbol] & 1) break; /* The bucket's last symbol. */
  }
  return NULL;
}

/* The first word of the Bloom filter over a library's exported names, or 0. It tells apart small
   libraries that have the same code under different names. */
uint64_t export_filter(uintptr_t load_bias) {
  const Library *library = _r_debug.libraries;
  while (library && library->load_bias != load_bias) library = library->next;
  const GnuHash *table = library && library->dynamic ? find_table(library, GNU_HASH) : NULL;
  return table ? table->filter[0] : 0;
}

/* NULL if this glibc doesn't have it. */
void *glibc_function(const char *name) {
  void *found = find_symbol(find_library("libc.so.6"), name);
  return found ? found : find_symbol(find_library("ld-linux"), name);
}
