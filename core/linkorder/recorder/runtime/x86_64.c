/* Tracepoints for x86-64.

   A jump takes five bytes, and only one instruction may change, since a thread may be about to run
   the next. So a tracepoint goes on an instruction that is long enough, if the function starts with
   one. Otherwise the jump borrows its distance from the bytes that follow, as they are, and the
   stub is put wherever that leads ("instruction punning"). Prefixes shift the jump, and so give
   each byte of each instruction a try. */
#include "recorder.h"
#include "x86_64_decode.h"

enum { JUMP = 5, JUMP_OPCODE = 0xe9, TRAP_OPCODE = 0xcc, RED_ZONE = 128, PAGE = 4096 };
enum { BLOCK = 16 }; /* Instruction fetch sees a store within one aligned block whole. */
enum { MAX_STEPS = 24, MAX_MOVED = 11 };
#define REACH 0x7fff0000l

typedef uint64_t __attribute__((aligned(1), may_alias)) Word;
typedef int32_t __attribute__((aligned(1), may_alias)) Distance;

/* `lea -128(%rsp), %rsp`, which steps over the red zone, and the start of `call *entry(%rip)`. */
#define STUB_START 0x15ff8024648d48ul
enum { STUB_START_SIZE = 7, CALL_AT = 5, RESUME_AT = 11 };

typedef struct __attribute__((packed)) {
  uint8_t start[STUB_START_SIZE];
  int32_t distance_to_head;
  uint8_t resume[JUMP];
  uint32_t inverted_index; /* Inverted so that no stub ends in zeros, and looks like free memory. */
} Stub;

/* Stubs may be too far from the runtime, so each block of them starts with this. */
typedef struct {
  void (*entry)(void);
  Recorder *recorder;
} Head;

typedef struct {
  Stub stub; /* Unused if the jump is punned. */
  uint8_t moved[MAX_MOVED + JUMP];
  uint32_t index;
} Slot;

typedef struct {
  Head head;
  Slot slots[];
} Area;

/* An instruction at which a tracepoint might go. */
typedef struct {
  uint32_t index;
  uint8_t *place;
  Instruction instruction;
  unsigned room; /* The bytes that may be replaced. */
  int frame;
} Site;

typedef struct {
  Recorder *recorder;
  Area *area;
  uint8_t *borrowed_until; /* The jumps so far depend on the bytes before this. */
  uint8_t *range_end;      /* Of the code range that holds the current function. */
  bool may_add_page;
} Planner;

void enter_from_stub(void);

static uint64_t low_bytes(unsigned count) { return count < 8 ? (1ul << 8 * count) - 1 : ~0ul; }
static bool is_within_reach(long distance) { return -REACH <= distance && distance <= REACH; }

bool may_install_late(void) { return true; }

/* The eight bytes that hold a tracepoint, within its block. */
static Word *word_at(uint8_t *place) {
  unsigned into_block = (uintptr_t)place % BLOCK;
  return (Word *)(into_block > 8 ? place - (into_block - 8) : place);
}

void write_tracepoint(uint8_t *place, unsigned length, uint64_t bytes) {
  Word *word = word_at(place);
  unsigned shift = 8 * (place - (uint8_t *)word);
  uint64_t keep = ~(low_bytes(length) << shift), seen = *(volatile Word *)word;
  for (bool done = false; !done;)
    __asm__ volatile("lock cmpxchg %3, %1"
                     : "+a"(seen), "+m"(*word), "=@ccz"(done)
                     : "r"((seen & keep) | bytes << shift)
                     : "memory");
}

static void write_jump(uint8_t *place, uint8_t *destination) {
  *place = JUMP_OPCODE;
  *(Distance *)(place + 1) = destination - (place + JUMP);
}

void write_far_jump(uint8_t *place, void *destination) {
  *(Word *)place = 0x25ff; /* jmp *0(%rip) */
  *(Word *)(place + 6) = (uintptr_t)destination;
}

/* Writes a copy of the site's instruction that then jumps to the next one, if it can be moved. */
static bool move_instruction(const Site *site, uint8_t *copy) {
  const Instruction *instruction = &site->instruction;
  if (!instruction->is_movable || instruction->length > MAX_MOVED) return false;
  memcpy(copy, site->place, instruction->length);
  if (instruction->distance) {
    Distance *field = (Distance *)(copy + instruction->distance);
    long distance = *field + (site->place - copy);
    if (!is_within_reach(distance)) return false;
    *field = distance;
  }
  write_jump(copy + instruction->length, site->place + instruction->length);
  return true;
}

static Slot *next_slot(Planner *planner) {
  return planner->area ? &planner->area->slots[planner->recorder->tracepoints.used_slots] : NULL;
}

/* Writes the stub, and notes that `length` bytes of `jump` at the site lead to it. */
static void add_tracepoint(Planner *planner, const Site *site, Head *head, Stub *stub,
                           uint64_t jump, unsigned length) {
  Recorder *recorder = planner->recorder;
  Tracepoint *tracepoint = &recorder->tracepoints.all[site->index];
  Slot *slot = next_slot(planner);
  if (slot) {
    recorder->tracepoints.used_slots++;
    slot->index = site->index;
    tracepoint->is_movable =
        is_within_reach(slot->moved - stub->resume) && move_instruction(site, slot->moved);
  }
  *head = (Head){enter_from_stub, recorder};
  *(Word *)stub->start = STUB_START;
  stub->distance_to_head = (uint8_t *)head - stub->resume;
  write_jump(stub->resume, tracepoint->is_movable ? slot->moved : site->place);
  stub->inverted_index = ~site->index;

  Word *word = word_at(site->place);
  tracepoint->disarmed_bytes = *word >> 8 * (site->place - (uint8_t *)word) & low_bytes(length);
  tracepoint->armed_bytes = jump;
  tracepoint->offset = site->place - recorder->code;
  tracepoint->frame = site->frame;
  tracepoint->length = length;
}

static bool try_whole_jump(Planner *planner, const Site *site) {
  Slot *slot = next_slot(planner);
  if (site->room < JUMP || !slot) return false;
  uint32_t distance = (uint8_t *)&slot->stub - (site->place + JUMP);
  uint64_t jump = JUMP_OPCODE | (uint64_t)distance << 8;
  add_tracepoint(planner, site, &planner->area->head, &slot->stub, jump, JUMP);
  return true;
}

static bool is_vacant(uint8_t *stub) {
  __atomic_fetch_or(stub, 0, __ATOMIC_RELAXED); /* To read first would cost a second page fault. */
  return !(*(Word *)stub | *(Word *)(stub + 8) | *(Word *)(stub + sizeof(Stub) - 8));
}

/* Borrowed bytes must never change, so they can't be part of a sampled function's tracepoint. */
static bool may_borrow_until(Planner *planner, uint32_t index, uint8_t *end) {
  Recorder *recorder = planner->recorder;
  while (++index < recorder->log.header->function_count &&
         recorder->code + recorder->log.functions[index].offset < end)
    if (recorder->tracepoints.all[index].length) return false;
  return end <= planner->range_end;
}

static bool try_punned_jump(Planner *planner, const Site *site) {
  const uint64_t harmless_prefixes = 0x2e2e2e2e2e2e2e2e;
  for (unsigned prefixes = 0; prefixes < site->room && prefixes < 8; prefixes++) {
    uint8_t *end = site->place + prefixes + JUMP;
    if (!may_borrow_until(planner, site->index, end)) break;
    long distance = *(Distance *)(end - 4);
    uint8_t *stub = end + distance;
    size_t into_page = (uintptr_t)stub % PAGE;
    if (!is_within_reach(distance) || into_page < sizeof(Head) || into_page + sizeof(Stub) > PAGE)
      continue;
    bool has_page = is_in_stub_page(planner->recorder, (uintptr_t)stub) ||
                    (planner->may_add_page && add_stub_page(planner->recorder, (uintptr_t)stub));
    if (!has_page || !is_vacant(stub)) continue;
    uint64_t jump = harmless_prefixes & low_bytes(prefixes);
    jump |= (uint64_t)JUMP_OPCODE << 8 * prefixes;
    add_tracepoint(planner, site, (Head *)(stub - into_page), (Stub *)stub, jump, prefixes + 1);
    planner->borrowed_until = end;
    return true;
  }
  return false;
}

/* Offers `attempt` the function's first instructions, up to the first that leaves the straight
   path, or with `past_branches`, the first that always does. */
static bool walk(Planner *planner, uint32_t index, bool past_branches,
                 bool (*attempt)(Planner *, const Site *)) {
  Recorder *recorder = planner->recorder;
  Range *function = &recorder->log.functions[index], *range = recorder->log.header->ranges;
  while (function->offset >= range->offset + range->size) range++;
  uint8_t *limit = planner->range_end = recorder->code + range->offset + range->size;
  bool is_last = index + 1 == recorder->log.header->function_count;
  if (!is_last && recorder->code + function[1].offset < limit)
    limit = recorder->code + function[1].offset;

  Site site = {.index = index, .place = recorder->code + function->offset};
  uint8_t *end = site.place + function->size;
  if (!function->size || end > limit) end = limit;
  for (int step = 0; step < MAX_STEPS && site.place < end; step++) {
    site.instruction = decode(site.place, end);
    Flow flow = site.instruction.flow;
    unsigned room = site.instruction.length, in_block = BLOCK - (uintptr_t)site.place % BLOCK;
    if (flow == LEAVES && site.place + room == end) /* Padding never runs. */
      while (room < JUMP && site.place + room < limit && site.place[room] == TRAP_OPCODE) room++;
    site.room = room < in_block ? room : in_block;
    if (site.place >= planner->borrowed_until && attempt(planner, &site)) return true;
    if (flow != CONTINUES && !(flow == BRANCHES && past_branches)) break;
    site.place += site.instruction.length;
    site.frame += site.instruction.pushes;
    if (site.frame < 0 || site.frame > UINT16_MAX) break;
  }
  return false;
}

static Planner new_planner(Recorder *recorder) {
  size_t size = sizeof(Area) + recorder->log.header->function_count * sizeof(Slot);
  return (Planner){recorder, (Area *)stub_area(recorder, size, REACH), recorder->code};
}

static void plan(Planner *planner, uint32_t index, bool may_pun) {
  if (walk(planner, index, false, try_whole_jump)) return;
  /* Each new page of stubs costs time and a memory mapping, so try those that exist first. */
  planner->may_add_page = false;
  if (may_pun && walk(planner, index, false, try_punned_jump)) return;
  planner->may_add_page = true;
  if (may_pun && walk(planner, index, true, try_punned_jump)) return;
  walk(planner, index, true, try_whole_jump);
}

void plan_tracepoints(Recorder *recorder) {
  Planner planner = new_planner(recorder);
  for (uint32_t index = 0; index < recorder->log.header->function_count; index++) {
    Tracepoint *planned = &recorder->tracepoints.all[index];
    /* Sampled ones are planned already, as are some in a child that was forked during this loop. */
    if (planned->length)
      planner.borrowed_until = recorder->code + planned->offset + planned->length + 4;
    else
      plan(&planner, index, true);
  }
}

/* It isn't punned, because a later tracepoint might change the bytes that it borrowed. */
void plan_one_tracepoint(Recorder *recorder, uint32_t index) {
  Planner planner = new_planner(recorder);
  plan(&planner, index, false);
}

bool describe_stub(Recorder *recorder, uintptr_t place, StubFrame *frame) {
  Tracepoints *tracepoints = &recorder->tracepoints;
  Area *area = (Area *)tracepoints->area;
  uintptr_t into_slots = place - (uintptr_t)area - sizeof(Head);
  if (area && into_slots < tracepoints->used_slots * sizeof(Slot)) {
    Slot *slot = &area->slots[into_slots / sizeof(Slot)];
    if (place >= (uintptr_t)slot->moved) {
      uint8_t *site = recorder->code + tracepoints->all[slot->index].offset;
      *frame = (StubFrame){(uintptr_t)site + (place - (uintptr_t)slot->moved), 0};
      return true;
    }
  } else if (!is_in_stub_page(recorder, place) || place % PAGE < sizeof(Head) ||
             place % PAGE > PAGE - sizeof(Word)) {
    return false;
  }
  for (unsigned into_stub = 0; into_stub <= RESUME_AT; into_stub++) {
    Stub *stub = (Stub *)(place - into_stub);
    if ((*(Word *)stub->start & low_bytes(STUB_START_SIZE)) != STUB_START) continue;
    uint8_t *site = recorder->code + tracepoints->all[~stub->inverted_index].offset;
    bool is_in_call = into_stub >= CALL_AT && into_stub < RESUME_AT;
    *frame = (StubFrame){(uintptr_t)site, is_in_call ? RED_ZONE : 0};
    return true;
  }
  return false;
}

/* `stack` points at the address in the stub that its call returns to. */
__attribute__((used)) void on_stub(uintptr_t *stack) {
  Stub *stub = (Stub *)(stack[0] - RESUME_AT);
  Recorder *recorder = ((Head *)(stack[0] + stub->distance_to_head))->recorder;
  uint32_t index = ~stub->inverted_index;
  unsigned pushed = RED_ZONE + recorder->tracepoints.all[index].frame;
  uintptr_t return_slot = (uintptr_t)(stack + 1) + pushed;
  /* A fiber may start with nothing on its stack, and then the slot is past the last page. */
  on_hit(recorder, index, return_slot % PAGE ? *(Word *)return_slot : 0);
}

/* The runtime is compiled to leave the vector registers alone. */
__asm__(
    ".pushsection .text\n"
    ".globl enter_from_stub, enter_copy\n"
    ".hidden enter_from_stub, enter_copy\n"
    "enter_from_stub:\n"
    "  .cfi_startproc\n"
    "  pushfq\n .cfi_adjust_cfa_offset 8\n"
    "  .irp r, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11, rbx\n"
    "    push %\\r\n .cfi_adjust_cfa_offset 8\n .cfi_rel_offset %\\r, 0\n"
    "  .endr\n"
    "  lea 88(%rsp), %rdi\n"
    "  mov %rsp, %rbx\n .cfi_def_cfa_register %rbx\n"
    "  and $-16, %rsp\n"
    "  cld\n"
    "  call on_stub\n"
    "  mov %rbx, %rsp\n .cfi_def_cfa_register %rsp\n"
    "  .irp r, rbx, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax\n"
    "    pop %\\r\n .cfi_adjust_cfa_offset -8\n .cfi_restore %\\r\n"
    "  .endr\n"
    "  popfq\n .cfi_adjust_cfa_offset -8\n"
    "  ret $128\n"
    "  .cfi_endproc\n"

    "enter_copy:\n"
    "  mov %rsp, %rdi\n"
    "  push %rdx\n push %rdx\n"
    "  call attach_to_copy\n"
    "  pop %rdx\n pop %rdx\n"
    "  jmp *%rax\n"
    ".popsection\n");
