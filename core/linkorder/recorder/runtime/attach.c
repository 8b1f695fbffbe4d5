/* The two ways into a process: glibc's audit interface (LD_AUDIT), which reports each binary before
   any of its code runs, and the entry point of a copy of a static executable. */
#include "recorder.h"

#define EXPORTED __attribute__((visibility("default")))

uintptr_t main_stack;

static const char *log_path;
static uintptr_t *attached; /* The loader's cookie for the binary of interest. */

enum { READ_ONLY = 0, READ_WRITE = 2 };

typedef struct {
  long descriptor;
  uint64_t device, inode, size, modified;
} File;

/* The size is 0 if the file can't be opened. */
static File open_file(const char *path, int access) {
  enum { CURRENT_FOLDER = -100, CLOSE_ON_EXEC = 0x80000 };
  long descriptor = SYSCALL(openat, CURRENT_FOLDER, path, access | CLOSE_ON_EXEC);
  uint64_t status[18]; /* A `struct stat`, which has these fields in one place on both machines. */
  if (SYSCALL(fstat, descriptor, status) != 0) return (File){.descriptor = descriptor};
  return (File){descriptor, status[0], status[1], status[6], status[11] * 1000000000 + status[12]};
}

static void *map_file(File file, int protection) {
  long place = SYSCALL(mmap, 0, file.size, protection, SHARED, file.descriptor);
  return place < 0 ? NULL : (void *)place;
}

static bool open_log(const char *path) {
  File file = open_file(path, READ_WRITE);
  if (file.size > sizeof(Header)) header = map_file(file, READ | WRITE);
  SYSCALL(close, file.descriptor);
  return header;
}

static bool is_binary(File file) {
  return file.device == header->device && file.inode == header->inode &&
         file.size == header->file_size && file.modified == header->modified;
}

static bool has_same_bytes(File file) {
  File binary = open_file(header->binary, READ_ONLY);
  const uint64_t *ours = is_binary(binary) ? map_file(binary, READ) : NULL;
  const uint64_t *theirs = map_file(file, READ);
  bool same = ours && theirs;
  for (size_t word = 0; same && word * 8 < file.size; word++) same = ours[word] == theirs[word];
  if (ours) SYSCALL(munmap, ours, file.size);
  if (theirs) SYSCALL(munmap, theirs, file.size);
  SYSCALL(close, binary.descriptor);
  return same;
}

/* An exact copy counts: test scripts often stage a binary before they run it. */
static bool is_of_interest(const char *path) {
  File file = open_file(path, READ_ONLY);
  bool found = is_binary(file) || (file.size == header->file_size && has_same_bytes(file));
  SYSCALL(close, file.descriptor);
  return found;
}

static void attach(uintptr_t load_bias) {
  text = (uint8_t *)(load_bias + header->text_address);
  start_recording();
}

__attribute__((constructor)) static void find_log(int count, char **arguments, char **variables) {
  (void)count;
  main_stack = (uintptr_t)arguments;
  for (; *variables; variables++) {
    const char *name = "LINKORDER_RECORDING=", *rest = *variables;
    while (*name && *name == *rest) name++, rest++;
    if (!*name) log_path = rest;
  }
}

EXPORTED unsigned la_version(unsigned version) {
  if (log_path) open_log(log_path);
  return version;
}

typedef struct {
  uintptr_t load_bias;
  const char *path;
} LinkMap;

EXPORTED unsigned la_objopen(LinkMap *map, long name_space, uintptr_t *cookie) {
  (void)name_space;
  if (header && !attached && !header->finished &&
      is_of_interest(*map->path ? map->path : "/proc/self/exe")) {
    attached = cookie;
    attach(map->load_bias);
  }
  return 0;
}

EXPORTED unsigned la_objclose(uintptr_t *cookie) {
  if (cookie == attached) {
    stop_recording();
    attached = NULL;
  }
  return 0;
}

/* static.py fills this in. Addresses are the copy's own, before loading. */
__attribute__((used)) struct {
  uint64_t address, entry;
  char log_path[4096];
} embedded;

/* Returns the program's own entry point. */
__attribute__((used)) uintptr_t attach_to_copy(uintptr_t stack) {
  uintptr_t load_bias = (uintptr_t)&embedded - embedded.address;
  main_stack = stack;
  if (open_log(embedded.log_path)) attach(load_bias);
  return load_bias + embedded.entry;
}
