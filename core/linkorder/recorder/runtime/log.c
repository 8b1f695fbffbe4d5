/* The log: a header, the functions' ranges, a copy of the binary's code, and the events.

   The program may limit its address space, or lock all of it into memory, so only two small chunks
   of the events are mapped at a time. No file stays open. */
#include "recorder.h"

#define MAGIC 0x676f6c726564726ful

enum { CHUNK_EVENTS = 1 << 15, CHUNK_SIZE = CHUNK_EVENTS * sizeof(Event) };

/* Maps a part of the file, at `place` if that isn't NULL. Returns NULL on failure. */
static void *map_file(const char *path, void *place, uint64_t position, size_t size) {
  enum { READ_WRITE = 2, NO_TERMINAL = 0x100, CLOSE_ON_EXEC = 0x80000, FROM_END = 2 };
  long file = SYSCALL(openat, CURRENT_FOLDER, path, READ_WRITE | NO_TERMINAL | CLOSE_ON_EXEC);
  if (file < 0) return NULL;
  long found = -1;
  if (SYSCALL(lseek, file, 0, FROM_END) >= (long)(position + size))
    found = SYSCALL(mmap, place, size, READ | WRITE, SHARED | (place ? FIXED : 0), file, position);
  SYSCALL(close, file);
  return found < 0 ? NULL : (void *)found;
}

/* Like `map_file`, but starts from the header's mapping where the kernel can do so. A server that
   has changed its user or its root folder can't open the log again. */
static void *map_part(Log *log, void *place, uint64_t position, size_t size) {
  enum { MAY_MOVE = 1, ON_DEMAND = 0x10000 };
  size = (size + log->header->page_size - 1) & -log->header->page_size;
  long found = place ? (long)place : SYSCALL(mremap, log->header, 0, size, MAY_MOVE);
  if (found < 0) return map_file(log->header->path, NULL, position, size);
  if (SYSCALL(remap_file_pages, found, size, 0, position / log->header->page_size, ON_DEMAND) == 0)
    return (void *)found;
  return map_file(log->header->path, (void *)found, position, size);
}

bool open_log(Log *log, const char *path) {
  Header *header = map_file(path, NULL, 0, sizeof(Header));
  if (!header) return false;
  /* The path holds a process id, which may have gone to another process by now. */
  if (header->magic == MAGIC && !header->finished) log->header = header;
  else SYSCALL(munmap, header, sizeof(Header));
  return log->header;
}

/* Maps what only a process that has loaded the binary needs. */
bool map_tables(Log *log) {
  if (log->functions) return true;
  Header *header = log->header;
  for (int side = 0; side < 2; side++) {
    log->chunk_numbers[side] = side;
    uint64_t position = header->events_position + side * CHUNK_SIZE;
    log->chunks[side] = map_part(log, NULL, position, CHUNK_SIZE);
    if (!log->chunks[side]) return false;
  }
  size_t size = header->function_count * sizeof(Range);
  return (log->functions = map_part(log, NULL, header->functions_position, size));
}

static bool are_equal(const uint8_t *left, const uint8_t *right, size_t size) {
  typedef uint64_t __attribute__((aligned(1), may_alias)) Word;
  size_t done = 0;
  while (done + 8 <= size && *(Word *)(left + done) == *(Word *)(right + done)) done += 8;
  while (done < size && left[done] == right[done]) done++;
  return done == size;
}

/* Whether the code in memory is the recorded binary's, byte for byte. */
bool has_logged_code(Log *log, const uint8_t *code) {
  Header *header = log->header;
  size_t size = header->events_position - header->code_position;
  const uint8_t *copy = map_part(log, NULL, header->code_position, size), *expected = copy;
  if (!copy) return false;
  bool is_same = true;
  for (Range *range = header->ranges; range < header->ranges + header->range_count; range++) {
    is_same = is_same && are_equal(code + range->offset, expected, range->size);
    expected += range->size;
  }
  SYSCALL(munmap, copy, size);
  return is_same;
}

/* Even and odd chunks take turns at two places, which are never unmapped. A thread that sleeps in
   here while two whole chunks fill writes to a later chunk, which costs at most two events. */
void append_event(Log *log, uint32_t process, uint32_t what, uint32_t value) {
  uint64_t number = ADD(log->header->event_count, 1);
  if (number >= log->header->event_capacity) return;
  uint64_t chunk = number / CHUNK_EVENTS, side = chunk % 2, mapped = LOAD(log->chunk_numbers[side]);
  if (mapped > chunk) return;
  if (mapped < chunk) {
    uint64_t position = log->header->events_position + chunk * CHUNK_SIZE;
    if (!map_part(log, log->chunks[side], position, CHUNK_SIZE)) return;
    STORE(log->chunk_numbers[side], chunk);
  }
  Event *event = &log->chunks[side][number % CHUNK_EVENTS];
  event->what = what;
  event->value = value;
  __atomic_store_n(&event->process, process, __ATOMIC_RELEASE);
}
