/* Installs and arms tracepoints, without locks: a hit may interrupt any of this. */
#include "recorder.h"

uint8_t *text;
Tracepoint *tracepoints;

static uint32_t hit_list; /* The tracepoints that were hit since they were armed. */

/* Memory for stubs is mapped a chunk at a time, within 2 GiB of a text of up to 2 GiB. */
enum { CHUNK = 1 << 20, CHUNKS = 3 << 11, HEAP_ROOM = 256 << 20 };
enum { UNTRIED, OURS, TAKEN };
static uint8_t chunks[CHUNKS];
static uintptr_t first_chunk, heap_end, stack_room;
static uint8_t *area;
static size_t area_size;

static bool is_clear_of(uintptr_t place, size_t size, uintptr_t start, size_t length) {
  return place + size <= start || place >= start + length;
}

/* Null pointers have to fault, the heap and the main stack need room to grow, and AddressSanitizer
   puts its shadow memory at a fixed place. */
static bool is_spare(uintptr_t place, size_t size) {
  return (intptr_t)place >= CHUNK && is_clear_of(place, size, heap_end, HEAP_ROOM) &&
         is_clear_of(place, size, main_stack - stack_room, stack_room) &&
         is_clear_of(place, size, 0x7fff0000, 1ul << 32);
}

/* The chunk that holds `size` bytes at `place`, or NULL if that memory can't be had. */
uint8_t *stub_memory(uintptr_t place, size_t size) {
  uintptr_t start = place & -(uintptr_t)CHUNK, number = (start - first_chunk) / CHUNK;
  if (number >= CHUNKS || place + size > start + CHUNK) return NULL;
  if (chunks[number] == UNTRIED)
    chunks[number] = is_spare(start, CHUNK) && allocate_code(start, CHUNK) ? OURS : TAKEN;
  return chunks[number] == OURS ? (uint8_t *)start : NULL;
}

/* One block, all of it within `reach` of all the text, or NULL. */
uint8_t *stub_area(size_t size, size_t reach) {
  enum { STEP = 1 << 16 };
  size = (size + STEP - 1) & -(size_t)STEP;
  uintptr_t start = (uintptr_t)text & -(uintptr_t)STEP;
  uintptr_t end = ((uintptr_t)text + header->text_size + STEP) & -(uintptr_t)STEP;
  for (size_t gap = 0; end - start + gap + size < reach; gap += STEP + (gap / 16 & -(size_t)STEP)) {
    uintptr_t places[] = {start - gap - size, end + gap};
    for (int side = 0; side < 2; side++)
      if (is_spare(places[side], size) && allocate_code(places[side], size)) {
        area_size = size;
        return area = (uint8_t *)places[side];
      }
  }
  return NULL;
}

static void note_reserved_memory(void) {
  enum { STACK_LIMIT = 3 };
  uint64_t limit[2] = {0, 0};
  SYSCALL(prlimit64, 0, STACK_LIMIT, 0, limit);
  stack_room = (limit[0] < 1ul << 32 ? limit[0] : 1ul << 32) + 64 * CHUNK;
  heap_end = SYSCALL(brk, 0);
  first_chunk = ((uintptr_t)text & -(uintptr_t)CHUNK) - (1ul << 31);
}

static void arm(Tracepoint *tracepoint) {
  STORE(tracepoint->armed, true);
  write_tracepoint(tracepoint, tracepoint->jump);
}

/* Returns 0, or a negative errno. */
static long make_code_writable(void) {
  for (Range *range = code_ranges(); range < code_ranges() + header->range_count; range++) {
    uintptr_t start = (uintptr_t)(text + range->offset) & -header->page_size;
    size_t size = (uintptr_t)(text + range->offset + range->size) - start;
    long status = SYSCALL(mprotect, start, size, READ | WRITE | EXECUTE);
    if (status) return status;
    SYSCALL(madvise, start, size, POPULATE_WRITE); /* Cheaper than a fault for each page. */
  }
  return 0;
}

bool install_tracepoints(void) {
  enum { NO_MEMORY = 12 };
  long status = make_code_writable();
  if (status == 0) tracepoints = allocate(header->function_count * sizeof(Tracepoint));
  if (!tracepoints) {
    header->error = status ? -status : NO_MEMORY;
    return false;
  }
  note_reserved_memory();
  plan_tracepoints();
  uint64_t unwatched = 0;
  for (Tracepoint *tracepoint = tracepoints; tracepoint < tracepoints + header->function_count; tracepoint++)
    if (tracepoint->length) arm(tracepoint);
    else unwatched++;
  header->unwatched = unwatched;
  return true;
}

/* Only for a library that is gone: until then a thread may be inside a stub. */
void release_tracepoints(void) {
  if (!tracepoints) return;
  SYSCALL(munmap, tracepoints, header->function_count * sizeof(Tracepoint));
  if (area) SYSCALL(munmap, area, area_size);
  for (uintptr_t number = 0; number < CHUNKS; number++)
    if (SWAP(chunks[number], UNTRIED) == OURS) SYSCALL(munmap, first_chunk + number * CHUNK, CHUNK);
  tracepoints = NULL;
  area = NULL;
  hit_list = 0;
}

/* Every thread that hits a tracepoint restores it, so none waits for another. One of them gets true,
   and has to list it. */
bool claim_tracepoint(uint32_t index) {
  write_tracepoint(&tracepoints[index], tracepoints[index].original);
  return SWAP(tracepoints[index].armed, false);
}

void list_tracepoint(uint32_t index) {
  uint32_t head = LOAD(hit_list);
  do tracepoints[index].next = head;
  while (!REPLACE(hit_list, head, index + 1));
}

void rearm_listed_tracepoints(void) {
  for (uint32_t link = SWAP(hit_list, 0); link;) {
    Tracepoint *tracepoint = &tracepoints[link - 1];
    link = tracepoint->next;
    arm(tracepoint);
  }
}

/* Puts jumps back without arming them, to get a thread of the program into `on_hit`. */
void provoke_hit(bool (*still_wanted)(void)) {
  for (uint32_t link = LOAD(hit_list); link && still_wanted(); link = LOAD(tracepoints[link - 1].next))
    write_tracepoint(&tracepoints[link - 1], tracepoints[link - 1].jump);
}
