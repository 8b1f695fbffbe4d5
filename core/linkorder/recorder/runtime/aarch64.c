/* Tracepoints for AArch64: a branch in place of each function's first instruction.

   Arm allows an instruction to change while another thread may run it only if it is one of B, BL,
   NOP and a few traps, both before and after ("Concurrent modification and execution of
   instructions", in the Architecture Reference Manual). So any other first instruction moves into
   the stub for good, before a second thread can reach it. A disarmed tracepoint is then a branch to
   the moved instruction, and arming it only swaps one B for another. */
#include "recorder.h"

enum { REACH = 128 << 20, SAVED_BY_STUB = 16 };
#define BRANCH 0x14000000u
#define BRANCH_AND_LINK 0x94000000u
#define NOP 0xd503201fu
#define ADRP 0x90000000u
#define ADD_IMMEDIATE 0x91000000u

typedef struct {
  uint32_t save, call, restore;
  uint32_t moved[3]; /* The first instruction, if it has moved, and the branch back. */
  uint32_t index;
} Stub;

/* Stubs may be too far from the runtime, so they call a jump to it that precedes them. */
typedef struct {
  uint32_t load, jump;
  void (*destination)(void);
  Recorder *recorder;
  Stub stubs[];
} Area;

void enter_from_stub(void);

/* Only while the process has one thread. /proc/self/task has two links, and one for each thread. */
bool may_install_late(void) {
  enum { LINK_COUNT = 5 };
  uint32_t status[32]; /* A `struct stat`. */
  return SYSCALL(newfstatat, CURRENT_FOLDER, "/proc/self/task", status) == 0 &&
         status[LINK_COUNT] == 3;
}

static uint32_t branch(uint32_t opcode, const void *from, const void *to) {
  return opcode | (((uintptr_t)to - (uintptr_t)from) >> 2 & 0x3ffffff);
}

static long signed_field(uint32_t instruction, int lowest_bit, int width) {
  return (int32_t)(instruction << (32 - lowest_bit - width)) >> (32 - width);
}

static void flush(const void *code) {
  __asm__ volatile("dc cvau, %0\n dsb ish\n ic ivau, %0\n dsb ish\n isb" : : "r"(code) : "memory");
}

void write_tracepoint(uint8_t *place, unsigned length, uint64_t bytes) {
  STORE(*(uint32_t *)place, bytes);
  flush(place);
}

void write_far_jump(uint8_t *place, void *destination) {
  uint32_t *words = (uint32_t *)place;
  words[0] = 0x58000050; /* ldr x16, the next two words */
  words[1] = 0xd61f0200; /* br x16 */
  words[2] = (uintptr_t)destination;
  words[3] = (uintptr_t)destination >> 32;
  flush(words);
  flush(words + 1);
}

/* Writes ADRP or ADR anew, for the same address. Returns the next word, or NULL if out of reach. */
static uint32_t *move_address(uint32_t *copy, const uint32_t *place) {
  uint32_t target_register = *place & 31;
  bool is_page = *place >> 31;
  long offset = signed_field(*place, 5, 19) * 4 + (*place >> 29 & 3);
  uintptr_t address = (uintptr_t)place + (is_page ? offset * 4096 : offset);
  long pages = (address >> 12) - ((uintptr_t)copy >> 12);
  if (pages < -(1 << 20) || pages >= 1 << 20) return NULL;
  *copy++ = ADRP | (pages & 3) << 29 | (pages >> 2 & 0x7ffff) << 5 | target_register;
  if (!is_page)
    *copy++ = ADD_IMMEDIATE | (address & 4095) << 10 | target_register << 5 | target_register;
  return copy;
}

/* Writes code that does what the instruction at `place` does, and goes on where that would. */
static bool move_instruction(uint32_t *copy, const uint32_t *place) {
  uint32_t instruction = *place;
  bool loads_literal = (instruction & 0x3b000000) == 0x18000000;
  bool makes_address = (instruction & 0x1f000000) == 0x10000000;
  bool calls_register = (instruction & 0xfe200000) == 0xd6200000; /* It would return to the copy. */
  bool tests_bit = (instruction & 0x7e000000) == 0x36000000;
  bool tests_zero = (instruction & 0x7e000000) == 0x34000000;
  bool tests_flags = (instruction & 0xff000000) == 0x54000000;
  if (loads_literal || calls_register) return false;
  if (makes_address) {
    if (!(copy = move_address(copy, place))) return false;
  } else if (tests_bit || tests_zero || tests_flags) {
    /* These reach too little, so the copy skips ahead to a branch that reaches the target. */
    int width = tests_bit ? 14 : 19;
    copy[2] = branch(BRANCH, &copy[2], place + signed_field(instruction, 5, width));
    *copy++ = (instruction & ~(((1u << width) - 1) << 5)) | 2 << 5;
  } else {
    *copy++ = instruction;
  }
  *copy = branch(BRANCH, copy, place + 1);
  return true;
}

static Area *area_of(Recorder *recorder) {
  if (recorder->tracepoints.area) return (Area *)recorder->tracepoints.area;
  size_t size = sizeof(Area) + recorder->log.header->function_count * sizeof(Stub);
  Area *area = (Area *)stub_area(recorder, size, REACH - (1 << 20));
  if (!area) return NULL;
  area->load = 0x58000040; /* ldr x0, destination */
  area->jump = 0xd61f0000; /* br x0 */
  area->destination = enter_from_stub;
  area->recorder = recorder;
  flush(area);
  return area;
}

void plan_one_tracepoint(Recorder *recorder, uint32_t index) {
  Area *area = area_of(recorder);
  Tracepoint *tracepoint = &recorder->tracepoints.all[index];
  tracepoint->offset = recorder->log.functions[index].offset;
  uint32_t *place = (uint32_t *)(recorder->code + tracepoint->offset);
  if (!area || (uintptr_t)place % 4) return;
  Stub *stub = &area->stubs[recorder->tracepoints.used_slots];
  if ((*place & 0x7c000000) == BRANCH || *place == NOP) { /* B, BL and NOP may be put back. */
    stub->moved[0] = branch(BRANCH, stub->moved, place);
    tracepoint->disarmed_bytes = *place;
  } else if (move_instruction(stub->moved, place)) {
    tracepoint->disarmed_bytes = branch(BRANCH, place, stub->moved);
    tracepoint->is_movable = true;
  } else {
    return;
  }
  recorder->tracepoints.used_slots++;
  stub->save = 0xa9bf7be0; /* stp x0, x30, [sp, -16]! */
  stub->call = branch(BRANCH_AND_LINK, &stub->call, area);
  stub->restore = 0xa8c17be0; /* ldp x0, x30, [sp], 16 */
  stub->index = index;
  flush(stub);
  flush(&stub->index); /* A stub may straddle two cache lines. */
  tracepoint->armed_bytes = branch(BRANCH, place, stub);
  tracepoint->length = 4;
}

void plan_tracepoints(Recorder *recorder) {
  if (!area_of(recorder)) return;
  for (uint32_t index = 0; index < recorder->log.header->function_count; index++)
    if (!recorder->tracepoints.all[index].length) plan_one_tracepoint(recorder, index);
}

bool describe_stub(Recorder *recorder, uintptr_t place, StubFrame *frame) {
  Area *area = (Area *)recorder->tracepoints.area;
  uintptr_t into_stubs = place - (uintptr_t)area - sizeof(Area);
  if (area && place - (uintptr_t)area < sizeof(Area)) {
    *frame = (StubFrame){0};
    return true;
  }
  if (!area || into_stubs >= recorder->tracepoints.used_slots * sizeof(Stub)) return false;
  Stub *stub = &area->stubs[into_stubs / sizeof(Stub)];
  uintptr_t entry = (uintptr_t)recorder->code + recorder->tracepoints.all[stub->index].offset;
  bool has_saved = place >= (uintptr_t)&stub->call && place < (uintptr_t)stub->moved;
  bool has_run_first = place >= (uintptr_t)&stub->moved[1];
  *frame = (StubFrame){entry + (has_run_first ? 4 : 0), has_saved ? SAVED_BY_STUB : 0};
  return true;
}

/* `restore` is the word in the stub that its call returns to. */
__attribute__((used)) void on_stub(uint32_t *restore, uintptr_t return_address) {
  Stub *stub = (Stub *)(restore - 2);
  Area *area = (Area *)(&stub->call + signed_field(stub->call, 0, 26));
  on_hit(area->recorder, stub->index, return_address);
}

#define EACH_PAIR(operation)                                                        \
  operation " x1, x2, [sp, 0]\n" operation " x3, x4, [sp, 16]\n"                    \
  operation " x5, x6, [sp, 32]\n" operation " x7, x8, [sp, 48]\n"                   \
  operation " x9, x10, [sp, 64]\n" operation " x11, x12, [sp, 80]\n"                \
  operation " x13, x14, [sp, 96]\n" operation " x15, x16, [sp, 112]\n"              \
  operation " x17, x18, [sp, 128]\n" operation " x19, x30, [sp, 144]\n"

/* The runtime is compiled to leave the vector registers alone. */
__asm__(
    ".pushsection .text\n"
    ".balign 4\n"
    ".globl enter_from_stub, enter_copy\n"
    ".hidden enter_from_stub, enter_copy\n"
    "enter_from_stub:\n"
    "  .cfi_startproc\n"
    "  sub sp, sp, 160\n .cfi_def_cfa_offset 160\n" EACH_PAIR("stp")
    "  .cfi_offset x19, -16\n .cfi_offset x30, -8\n"
    "  mrs x19, nzcv\n"
    "  mov x0, x30\n"
    "  ldr x1, [sp, 168]\n"
    "  bl on_stub\n"
    "  msr nzcv, x19\n" EACH_PAIR("ldp")
    "  .cfi_restore x19\n .cfi_restore x30\n"
    "  add sp, sp, 160\n .cfi_def_cfa_offset 0\n"
    "  ret\n"
    "  .cfi_endproc\n"

    "enter_copy:\n"
    "  mov x19, x0\n"
    "  mov x0, sp\n"
    "  bl attach_to_copy\n"
    "  mov x16, x0\n"
    "  mov x0, x19\n"
    "  br x16\n"
    ".popsection\n");
