/* Installs, arms and disarms tracepoints, without locks: a hit may interrupt any of this. */
#include "recorder.h"

enum { MEBIBYTE = 1 << 20, HEAP_ROOM = 256 * MEBIBYTE };
/* Single pages of stubs lie within 2 GiB of code that spans up to 1 GiB. */
enum { PAGE = 4096, PAGES_BELOW = (1ul << 31) / PAGE, PAGES = (5ul << 30) / PAGE };

static uintptr_t heap_end, stack_room;

static bool is_clear_of(uintptr_t place, size_t size, uintptr_t start, size_t length) {
  return place + size <= start || place >= start + length;
}

/* Null pointers have to fault, the heap and the main stack need room to grow, and AddressSanitizer
   puts its shadow memory at a fixed place. */
static bool is_spare(uintptr_t place, size_t size) {
  return (intptr_t)place >= MEBIBYTE && is_clear_of(place, size, heap_end, HEAP_ROOM) &&
         is_clear_of(place, size, main_stack - stack_room, stack_room) &&
         is_clear_of(place, size, 0x7fff0000, 1ul << 32);
}

static void find_heap_and_stack(void) {
  enum { STACK_LIMIT = 3 };
  uint64_t limit[2] = {0, 0};
  SYSCALL(prlimit64, 0, STACK_LIMIT, 0, limit);
  stack_room = (limit[0] < 1ul << 32 ? limit[0] : 1ul << 32) + 64 * MEBIBYTE;
  heap_end = SYSCALL(brk, 0);
}

static uintptr_t first_page(Recorder *recorder) {
  return (uintptr_t)recorder->code / PAGE - PAGES_BELOW;
}

bool is_in_stub_page(Recorder *recorder, uintptr_t place) {
  uint8_t *bits = recorder->tracepoints.own_pages;
  uintptr_t page = place / PAGE - first_page(recorder);
  return bits && page < PAGES && bits[page / 8] >> page % 8 & 1;
}

/* Maps the page that holds `place`, if that memory can be had. */
bool add_stub_page(Recorder *recorder, uintptr_t place) {
  enum { MAX_PAGES = 20000 }; /* A process may have 65,530 mappings, and most are the program's. */
  Tracepoints *tracepoints = &recorder->tracepoints;
  uintptr_t start = place & -PAGE, page = place / PAGE - first_page(recorder);
  if (!tracepoints->own_pages) tracepoints->own_pages = allocate(PAGES / 8);
  if (!tracepoints->own_pages || page >= PAGES || tracepoints->page_count == MAX_PAGES)
    return false;
  if (!is_spare(start, PAGE) || !allocate_code(start, PAGE)) return false;
  tracepoints->own_pages[page / 8] |= 1 << page % 8;
  return ++tracepoints->page_count;
}

/* The one block of stubs that lies within `reach` of all the code, or NULL. */
uint8_t *stub_area(Recorder *recorder, size_t size, size_t reach) {
  enum { STEP = 1 << 16 };
  Tracepoints *tracepoints = &recorder->tracepoints;
  if (tracepoints->area) return tracepoints->area;
  Header *header = recorder->log.header;
  Range *last = &header->ranges[header->range_count - 1];
  size = (size + STEP - 1) & -(size_t)STEP;
  uintptr_t start = (uintptr_t)recorder->code & -(uintptr_t)STEP;
  uintptr_t end = ((uintptr_t)recorder->code + last->offset + last->size + STEP) & -(uintptr_t)STEP;
  for (size_t gap = 0; end - start + gap + size < reach; gap += STEP + (gap / 16 & -(size_t)STEP)) {
    uintptr_t places[] = {start - gap - size, end + gap};
    for (int side = 0; side < 2; side++)
      if (is_spare(places[side], size) && allocate_code(places[side], size)) {
        tracepoints->area_size = size;
        return tracepoints->area = (uint8_t *)places[side];
      }
  }
  return NULL;
}

static void arm(Recorder *recorder, Tracepoint *tracepoint) {
  uint8_t *place = recorder->code + tracepoint->offset;
  STORE(tracepoint->is_armed, true);
  write_tracepoint(place, tracepoint->length, tracepoint->armed_bytes);
}

/* Every thread that hits a tracepoint disarms it, so none waits for another. One of them gets true,
   and has to list it. */
bool disarm(Recorder *recorder, uint32_t index) {
  Tracepoint *tracepoint = &recorder->tracepoints.all[index];
  uint8_t *place = recorder->code + tracepoint->offset;
  write_tracepoint(place, tracepoint->length, tracepoint->disarmed_bytes);
  return SWAP(tracepoint->is_armed, false);
}

void list_as_disarmed(Recorder *recorder, uint32_t index) {
  Tracepoints *tracepoints = &recorder->tracepoints;
  uint32_t head = LOAD(tracepoints->disarmed);
  do tracepoints->all[index].next = head;
  while (!REPLACE(tracepoints->disarmed, head, index + 1));
}

void rearm_listed(Recorder *recorder) {
  for (uint32_t link = SWAP(recorder->tracepoints.disarmed, 0); link;) {
    Tracepoint *tracepoint = &recorder->tracepoints.all[link - 1];
    link = tracepoint->next;
    arm(recorder, tracepoint);
  }
}

/* Makes the code writable. To copy all its pages at once is cheaper than a fault for each. */
static bool prepare(Recorder *recorder, bool copies_all_pages) {
  Header *header = recorder->log.header;
  for (Range *range = header->ranges; range < header->ranges + header->range_count; range++) {
    uintptr_t start = (uintptr_t)(recorder->code + range->offset) & -header->page_size;
    size_t size = (uintptr_t)(recorder->code + range->offset + range->size) - start;
    long status = SYSCALL(mprotect, start, size, READ | WRITE | EXECUTE);
    if (status != 0) {
      header->error = -status;
      return false;
    }
    if (copies_all_pages) SYSCALL(madvise, start, size, POPULATE_WRITE);
  }
  find_heap_and_stack();
  Tracepoints *tracepoints = &recorder->tracepoints;
  if (!tracepoints->all) tracepoints->all = allocate(header->function_count * sizeof(Tracepoint));
  if (!tracepoints->all) header->error = NO_MEMORY;
  return tracepoints->all;
}

bool install_tracepoints(Recorder *recorder) {
  if (!prepare(recorder, true)) return false;
  Header *header = recorder->log.header;
  plan_tracepoints(recorder);
  uint64_t unwatched = 0;
  for (uint32_t index = 0; index < header->function_count; index++) {
    Tracepoint *tracepoint = &recorder->tracepoints.all[index];
    /* Only the sampled ones are marked as called. They are armed, or listed, already. */
    if (tracepoint->was_called) tracepoint->was_called = false;
    else if (tracepoint->length) arm(recorder, tracepoint);
    else unwatched++;
  }
  header->unwatched = unwatched;
  return recorder->tracepoints.is_complete = true;
}

/* Arms a few functions that ran in other processes, which costs only a few page faults. */
bool install_sampled_tracepoints(Recorder *recorder) {
  if (!prepare(recorder, false)) return false;
  Header *header = recorder->log.header;
  for (int slot = 0; slot < SAMPLED_FUNCTIONS; slot++) {
    uint32_t index = LOAD(header->sampled[slot]) - 1;
    if (index >= header->function_count) continue;
    Tracepoint *tracepoint = &recorder->tracepoints.all[index];
    tracepoint->was_called = true; /* So that its first call isn't logged as the run's first. */
    plan_one_tracepoint(recorder, index);
    if (tracepoint->length) arm(recorder, tracepoint);
    else tracepoint->was_called = false;
  }
  return true;
}

/* Only for a library that is gone: until then a thread may be inside a stub. */
void release_tracepoints(Recorder *recorder) {
  Tracepoints *tracepoints = &recorder->tracepoints;
  if (!tracepoints->all) return;
  SYSCALL(munmap, tracepoints->all, recorder->log.header->function_count * sizeof(Tracepoint));
  if (tracepoints->area) SYSCALL(munmap, tracepoints->area, tracepoints->area_size);
  if (tracepoints->own_pages) {
    for (uintptr_t byte = 0; byte < PAGES / 8; byte++)
      for (unsigned bits = tracepoints->own_pages[byte], bit = 0; bits; bits >>= 1, bit++)
        if (bits & 1) SYSCALL(munmap, (first_page(recorder) + 8 * byte + bit) * PAGE, PAGE);
    SYSCALL(munmap, tracepoints->own_pages, PAGES / 8);
  }
  *tracepoints = (Tracepoints){0};
}

/* Only while the process has one thread. Does nothing where code can't be changed. */
void replace_function(uint8_t *function, void *replacement) {
  enum { LONGEST_FAR_JUMP = 16 };
  uintptr_t start = (uintptr_t)function & -recorders->log.header->page_size;
  size_t size = (uintptr_t)function + LONGEST_FAR_JUMP - start;
  if (SYSCALL(mprotect, start, size, READ | WRITE | EXECUTE) != 0) return;
  write_far_jump(function, replacement);
  SYSCALL(mprotect, start, size, READ | EXECUTE);
}
