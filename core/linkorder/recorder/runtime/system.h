/* System calls, atomics and text. The runtime uses no C library: it may run before the program's
   own has started, in a signal handler, or in the middle of `malloc`. */
#pragma once

#include <asm/unistd.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

#define EXPORTED __attribute__((visibility("default")))

#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_SEQ_CST)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_SEQ_CST)
#define SWAP(place, value) __atomic_exchange_n(&(place), value, __ATOMIC_SEQ_CST)
#define ADD(place, value) __atomic_fetch_add(&(place), value, __ATOMIC_SEQ_CST)
#define REPLACE(place, seen, value) \
  __atomic_compare_exchange_n(&(place), &(seen), value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)

enum { READ = 1, WRITE = 2, EXECUTE = 4 };
enum { SHARED = 1, PRIVATE = 2, FIXED = 0x10, ANONYMOUS = 0x20 };
enum { NO_RESERVE = 0x4000, NO_REPLACE = 0x100000 };
enum { WIPE_ON_FORK = 18, POPULATE_WRITE = 23 };
enum { WALL_CLOCK = 1, PROCESS_CLOCK = 2, THREAD_CLOCK = 3 };
enum { CURRENT_FOLDER = -100, NO_MEMORY = 12, SECOND = 1000 * 1000 * 1000 };

#define SYSCALL(...) SYSCALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define SYSCALL_PADDED(name, a, b, c, d, e, f, ...) \
  system_call(__NR_##name, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

static inline long system_call(long number, long a, long b, long c, long d, long e, long f) {
#ifdef __x86_64__
  register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                   : "rcx", "r11", "memory");
  return number;
#else
  register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b;
  register long x2 __asm__("x2") = c, x3 __asm__("x3") = d, x4 __asm__("x4") = e;
  register long x5 __asm__("x5") = f;
  __asm__ volatile("svc 0"
                   : "+r"(x0)
                   : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                   : "memory");
  return x0;
#endif
}

void *memcpy(void *to, const void *from, size_t size);
void *memset(void *to, int byte, size_t size);

static inline int64_t nanoseconds(int clock) {
  int64_t time[2] = {0, 0};
  SYSCALL(clock_gettime, clock, time);
  return time[0] * SECOND + time[1];
}

/* Zeroed memory, or NULL. */
static inline void *allocate(size_t size) {
  long place = SYSCALL(mmap, 0, size, READ | WRITE, PRIVATE | ANONYMOUS | NO_RESERVE, -1);
  return place < 0 ? NULL : (void *)place;
}

/* Zeroed memory for code at exactly `place`, if nothing is there yet. */
static inline bool allocate_code(uintptr_t place, size_t size) {
  long flags = PRIVATE | ANONYMOUS | NO_RESERVE | NO_REPLACE;
  long found = SYSCALL(mmap, place, size, READ | WRITE | EXECUTE, flags, -1);
  if ((uintptr_t)found == place) return true;
  if (found >= 0) SYSCALL(munmap, found, size); /* Old kernels take the place as a hint. */
  return false;
}

typedef struct {
  uint64_t device, inode, size, modified;
} FileIdentity;

/* Whether `path` leads to that file, unchanged. */
static inline bool is_file(const char *path, const FileIdentity *file) {
  uint64_t status[18]; /* A `struct stat`, which has these fields in one place on both machines. */
  return SYSCALL(newfstatat, CURRENT_FOLDER, path, status) == 0 && status[0] == file->device &&
         status[1] == file->inode && status[6] == file->size &&
         status[11] * SECOND + status[12] == file->modified;
}

/* The rest of `text` if it starts with `prefix`, or else NULL. */
static inline const char *after_prefix(const char *text, const char *prefix) {
  while (*prefix && *prefix == *text) prefix++, text++;
  return *prefix ? NULL : text;
}

static inline bool contains(const char *text, const char *part) {
  while (*text && !after_prefix(text, part)) text++;
  return *text;
}

static inline size_t text_length(const char *text) {
  const char *end = text;
  while (*end) end++;
  return end - text;
}

/* Copies `text` with its terminator, and returns the place of that. */
static inline char *write_text(char *place, const char *text) {
  while ((*place = *text++)) place++;
  return place;
}
