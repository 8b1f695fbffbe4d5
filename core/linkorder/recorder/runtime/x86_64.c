/* Tracepoints for x86-64.

   A jump takes five bytes, and only one instruction may change, since a thread may be about to run
   the next. So a tracepoint goes on an instruction that is long enough, if the function starts with
   one. Otherwise the jump borrows its distance from the bytes that follow, as they are, and the
   stub is put wherever that leads ("instruction punning"). Prefixes shift the jump, and so give
   each byte of each instruction a try. */
#include "recorder.h"
#include "x86_64_decode.h"

enum { JUMP = 5, STUB = 21, THUNK = 16, MAX_STEPS = 24 };
enum { BLOCK = 16 }; /* Instruction fetch sees a store within one aligned block whole. */
#define REACH 0x7fff0000l

typedef uint64_t __attribute__((aligned(1), may_alias)) Word;
typedef int32_t __attribute__((aligned(1), may_alias)) Distance;

void enter_from_stub(void);

static uint8_t *area, *next_stub;
static uint8_t *borrowed_until; /* The jumps so far depend on the bytes before this. */
static uint8_t *range_end;      /* The end of the code range that holds the current function. */

static uint64_t low_bytes(unsigned count) { return count < 8 ? (1ul << 8 * count) - 1 : ~0ul; }

/* The eight bytes that hold a tracepoint, within its block. */
static Word *word_at(uint8_t *place) {
  unsigned into_block = (uintptr_t)place % BLOCK;
  return (Word *)(into_block > 8 ? place - (into_block - 8) : place);
}

void write_tracepoint(const Tracepoint *tracepoint, uint64_t bytes) {
  uint8_t *place = text + tracepoint->offset;
  Word *word = word_at(place);
  unsigned shift = 8 * (place - (uint8_t *)word);
  uint64_t keep = ~(low_bytes(tracepoint->length) << shift), seen = *(volatile Word *)word;
  for (bool done = false; !done;)
    __asm__ volatile("lock cmpxchg %3, %1"
                     : "+a"(seen), "+m"(*word), "=@ccz"(done)
                     : "r"((seen & keep) | bytes << shift)
                     : "memory");
}

static uint8_t *emit(uint8_t *place, uint8_t opcode, int32_t operand) {
  *place = opcode;
  *(Distance *)(place + 1) = operand;
  return place + JUMP;
}

/* Stubs may be too far from the runtime, so they call a thunk at the start of their memory. */
static void write_thunk(uint8_t *thunk) {
  *(Word *)thunk = 0x25ff; /* jmp *0(%rip) */
  *(Word *)(thunk + 6) = (uintptr_t)enter_from_stub;
}

static void write_stub(uint8_t *stub, uint8_t *thunk, uint32_t index, uint8_t *resume) {
  stub = emit(stub, 0x48, (int32_t)0x8024648d);    /* lea -128(%rsp), %rsp: past the red zone */
  stub = emit(stub, 0x68, index);                  /* push */
  stub = emit(stub, 0xe8, thunk - (stub + JUMP));  /* call */
  stub = emit(stub, 0xe9, resume - (stub + JUMP)); /* jmp */
  *stub = 0xcc;                                    /* Neither end of a stub is zero. */
}

static void set_tracepoint(uint32_t index, uint8_t *place, unsigned length, uint64_t jump, int frame) {
  Tracepoint *tracepoint = &tracepoints[index];
  Word *word = word_at(place);
  tracepoint->original = *word >> 8 * (place - (uint8_t *)word) & low_bytes(length);
  tracepoint->jump = jump;
  tracepoint->offset = place - text;
  tracepoint->frame = frame;
  tracepoint->length = length;
}

static bool try_whole_jump(uint32_t index, uint8_t *place, unsigned room, int frame) {
  if (room < JUMP || !area) return false;
  uint32_t distance = next_stub - (place + JUMP);
  write_stub(next_stub, area, index, place);
  next_stub += STUB;
  set_tracepoint(index, place, JUMP, 0xe9 | (uint64_t)distance << 8, frame);
  return true;
}

static bool is_vacant(uint8_t *stub) {
  __atomic_fetch_or(stub, 0, __ATOMIC_RELAXED); /* To read first would cost a second page fault. */
  return !(*(Word *)stub | *(Word *)(stub + 8) | *(Word *)(stub + STUB - 8));
}

static bool try_punned_jump(uint32_t index, uint8_t *place, unsigned room, int frame) {
  for (unsigned prefixes = 0; prefixes < room && prefixes < 8; prefixes++) {
    uint8_t *end = place + prefixes + JUMP;
    if (end > range_end) break;
    long distance = *(Distance *)(end - 4);
    if (distance > REACH || distance < -REACH) continue;
    uint8_t *stub = end + distance, *chunk = stub_memory((uintptr_t)stub, STUB);
    if (!chunk || stub < chunk + THUNK || !is_vacant(stub)) continue;
    write_thunk(chunk);
    write_stub(stub, chunk, index, place);
    uint64_t jump = (0x2e2e2e2e2e2e2e2e & low_bytes(prefixes)) | 0xe9ul << 8 * prefixes;
    set_tracepoint(index, place, prefixes + 1, jump, frame);
    borrowed_until = end;
    return true;
  }
  return false;
}

/* Offers `attempt` the function's first instructions, up to the first that leaves the straight
   path, or with `past_branches`, the first that always does. */
static bool walk(uint32_t index, bool past_branches,
                 bool (*attempt)(uint32_t, uint8_t *, unsigned, int)) {
  Range *function = &functions()[index];
  bool is_last = index + 1 == header->function_count;
  uint8_t *limit = text + (is_last ? header->text_size : function[1].offset);
  if (limit > range_end) limit = range_end;
  uint8_t *place = text + function->offset, *end = place + function->size;
  if (end == place || end > limit) end = limit;
  int frame = 0;
  for (int step = 0; step < MAX_STEPS && place < end && frame >= 0 && frame <= 0xffff; step++) {
    Instruction instruction = decode(place, end);
    unsigned room = instruction.length, in_block = BLOCK - (uintptr_t)place % BLOCK;
    if (instruction.flow == LEAVES && place + room == end) /* Padding never runs. */
      while (room < JUMP && place + room < limit && place[room] == 0xcc) room++;
    if (place >= borrowed_until && attempt(index, place, room < in_block ? room : in_block, frame))
      return true;
    if (instruction.flow != CONTINUES && !(instruction.flow == BRANCHES && past_branches)) break;
    place += instruction.length;
    frame += instruction.pushes;
  }
  return false;
}

void plan_tracepoints(void) {
  area = stub_area(THUNK + header->function_count * STUB, REACH);
  if (area) {
    write_thunk(area);
    next_stub = area + THUNK;
  }
  borrowed_until = text;
  Range *range = code_ranges();
  for (uint32_t index = 0; index < header->function_count; index++) {
    while (functions()[index].offset >= range->offset + range->size) range++;
    range_end = text + range->offset + range->size;
    if (!walk(index, false, try_whole_jump) && !walk(index, true, try_punned_jump))
      walk(index, true, try_whole_jump);
  }
}

/* `stack` points at what the stub pushed. */
__attribute__((used)) void on_stub(uintptr_t *stack) {
  uint32_t index = stack[0];
  uintptr_t slot = (uintptr_t)(stack + 1) + 128 + tracepoints[index].frame;
  /* A fiber may start with nothing on its stack, and then the slot is past the last page. */
  on_hit(index, slot % 4096 ? *(Word *)slot : 0);
}

/* The runtime is compiled to leave the vector registers alone. */
__asm__(
    ".pushsection .text\n"
    ".globl enter_from_stub, spawn, enter_copy\n"
    ".hidden enter_from_stub, spawn, enter_copy\n"
    "enter_from_stub:\n"
    "  pushfq\n"
    "  .irp r, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11, rbx\n push %\\r\n .endr\n"
    "  lea 96(%rsp), %rdi\n"
    "  mov %rsp, %rbx\n"
    "  and $-16, %rsp\n"
    "  cld\n"
    "  call on_stub\n"
    "  mov %rbx, %rsp\n"
    "  .irp r, rbx, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax\n pop %\\r\n .endr\n"
    "  popfq\n"
    "  ret $136\n"

    "spawn:\n"
    "  mov %rdx, %r9\n"
    "  mov $56, %eax\n" /* clone */
    "  syscall\n"
    "  test %rax, %rax\n"
    "  jz 1f\n"
    "  ret\n"
    "1:call *%r9\n"

    "enter_copy:\n"
    "  mov %rsp, %rdi\n"
    "  push %rdx\n push %rdx\n"
    "  call attach_to_copy\n"
    "  pop %rdx\n pop %rdx\n"
    "  jmp *%rax\n"
    ".popsection\n");
