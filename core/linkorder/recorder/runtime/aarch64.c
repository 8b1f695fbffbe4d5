/* Tracepoints for AArch64: a branch in place of each function's first instruction. */
#include "recorder.h"

enum { REACH = 128 << 20 };
#define BRANCH 0x14000000u
#define BRANCH_AND_LINK 0x94000000u

typedef struct {
  uint32_t save, call, restore, resume;
} Stub;

/* Stubs may be too far from the runtime, so they call a thunk that precedes them. */
typedef struct {
  uint32_t load, jump;
  void (*destination)(void);
  Stub stubs[];
} Area;

void enter_from_stub(void);

static Area *area;

static uint32_t branch(uint32_t opcode, const void *from, const void *to) {
  return opcode | (((uintptr_t)to - (uintptr_t)from) >> 2 & 0x3ffffff);
}

static void flush(const void *code) {
  __asm__ volatile("dc cvau, %0\n dsb ish\n ic ivau, %0\n dsb ish\n isb" : : "r"(code) : "memory");
}

void write_tracepoint(const Tracepoint *tracepoint, uint64_t bytes) {
  uint32_t *place = (uint32_t *)(text + tracepoint->offset);
  STORE(*place, bytes);
  flush(place);
}

void plan_tracepoints(void) {
  area = (Area *)stub_area(sizeof(Area) + header->function_count * sizeof(Stub), REACH);
  if (!area) return;
  area->load = 0x58000040; /* ldr x0, destination */
  area->jump = 0xd61f0000; /* br x0 */
  area->destination = enter_from_stub;
  flush(area);
  for (uint32_t index = 0; index < header->function_count; index++) {
    Tracepoint *tracepoint = &tracepoints[index];
    Stub *stub = &area->stubs[index];
    tracepoint->offset = functions()[index].offset;
    uint32_t *place = (uint32_t *)(text + tracepoint->offset);
    if ((uintptr_t)place % 4) continue;
    stub->save = 0xa9bf7be0; /* stp x0, x30, [sp, -16]! */
    stub->call = branch(BRANCH_AND_LINK, &stub->call, area);
    stub->restore = 0xa8c17be0; /* ldp x0, x30, [sp], 16 */
    stub->resume = branch(BRANCH, &stub->resume, place);
    flush(stub);
    tracepoint->original = *place;
    tracepoint->jump = branch(BRANCH, place, stub);
    tracepoint->length = 4;
  }
}

__attribute__((used)) void on_stub(uintptr_t into_stub, uintptr_t return_address) {
  on_hit((into_stub - (uintptr_t)area->stubs) / sizeof(Stub), return_address);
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
    ".globl enter_from_stub, spawn, enter_copy\n"
    ".hidden enter_from_stub, spawn, enter_copy\n"
    "enter_from_stub:\n"
    "  sub sp, sp, 160\n" EACH_PAIR("stp")
    "  mrs x19, nzcv\n"
    "  mov x0, x30\n"
    "  ldr x1, [sp, 168]\n"
    "  bl on_stub\n"
    "  msr nzcv, x19\n" EACH_PAIR("ldp")
    "  add sp, sp, 160\n"
    "  ret\n"

    "spawn:\n"
    "  mov x5, x2\n"
    "  mov x8, 220\n" /* clone */
    "  svc 0\n"
    "  cbz x0, 1f\n"
    "  ret\n"
    "1:blr x5\n"

    "enter_copy:\n"
    "  mov x19, x0\n"
    "  mov x0, sp\n"
    "  bl attach_to_copy\n"
    "  mov x16, x0\n"
    "  mov x0, x19\n"
    "  br x16\n"
    ".popsection\n");
