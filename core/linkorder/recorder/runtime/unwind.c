/* Lets a backtrace pass through a stub, where a signal may interrupt the program.

   Stubs lie in no library, so the unwinder would stop at them. It asks glibc's `_dl_find_object`
   for the unwind table of each address. This file takes that function's place, and answers for an
   address in a stub with a table that it writes on the spot. The table has one entry, which leads
   back to where the program would be without the stub. */
#include "recorder.h"

/* DWARF's register numbers. On AArch64, libgcc keeps an interrupted address in number 96. */
#ifdef __x86_64__
enum { STACK_POINTER = 7, RETURN_COLUMN = 16 };
#else
enum { STACK_POINTER = 31, RETURN_COLUMN = 96, LINK_REGISTER = 30 };
#endif
enum { OMITTED = 0xff }; /* An encoding of pointers. The others here are 0, for absolute. */
enum { DEFINE_CFA = 0x0c, VALUE_EXPRESSION = 0x16, CONSTANT = 0x0e, SAVED_AT_OFFSET = 0x80 };
enum { REGISTER_PLUS_OFFSET = 0x70 };
#define ZERO_THEN_NOPS 0x9696969696969600ul

/* `.eh_frame_hdr`, followed by an `.eh_frame` with one CIE and one FDE. */
typedef struct __attribute__((packed, aligned(8))) {
  uint8_t padding[4], version, pointer_encoding, count_encoding, table_encoding;
  const void *frames;
  struct __attribute__((packed)) {
    uint32_t length, id;
    uint8_t version, augmentation[4], code_factor, data_factor, return_column;
    uint8_t data_length, pointer_encoding, padding[6];
  } common;
  struct __attribute__((packed)) {
    uint32_t length, distance_to_common;
    uint64_t start, size;
    uint8_t data_length;
    uint8_t define_cfa[4];    /* The operation, a register, and an offset in seven bits a byte. */
    uint8_t define_return[4]; /* The operation, a column, and an expression's length and start. */
    uint64_t return_address;
    uint16_t restore_link_register; /* The operation with its register, and an offset in words. */
    uint8_t padding[5];
  } entry;
  uint32_t terminator;
} Table;

static const void *write_table(uintptr_t place, StubFrame frame) {
  /* The unwinder has finished with a table long before its turn comes again. */
  enum { TABLES = 256 };
  static Table tables[TABLES];
  static unsigned next;
  Table *table = &tables[ADD(next, 1) % TABLES];
  *table = (Table){
      .version = 1, .count_encoding = OMITTED, .table_encoding = OMITTED, .frames = &table->common,
      /* S says that the next address was interrupted, and doesn't follow a call. */
      .common = {.length = sizeof table->common - 4, .version = 1, .augmentation = "zRS",
                 .code_factor = 1, .data_factor = -8 & 0x7f, .return_column = RETURN_COLUMN,
                 .data_length = 1},
      .entry = {.length = sizeof table->entry - 4, .distance_to_common = sizeof table->common + 4,
                .start = place, .size = 1,
                .define_cfa = {DEFINE_CFA, STACK_POINTER, 0x80 | frame.pushed, frame.pushed >> 7},
                .define_return = {VALUE_EXPRESSION, RETURN_COLUMN, 1 + sizeof place, CONSTANT},
                .return_address = frame.program_address}};
#ifdef __aarch64__
  if (frame.pushed) table->entry.restore_link_register = (SAVED_AT_OFFSET | LINK_REGISTER) | 1 << 8;
  if (!frame.program_address) {
    table->entry.define_return[3] = REGISTER_PLUS_OFFSET + LINK_REGISTER;
    table->entry.return_address = ZERO_THEN_NOPS;
  }
#endif
  return &table->version;
}

/* The start of glibc's `struct dl_find_object`. */
typedef struct {
  uint64_t flags;
  uintptr_t start, end;
  const void *library, *unwind_table;
} FoundObject;

static int answer(FoundObject *found, uintptr_t place, const void *table) {
  *found = (FoundObject){0, place, place + 1, NULL, table};
  return table ? 0 : -1;
}

static const void *table_for_stub(uintptr_t place) {
  StubFrame frame;
  for (Recorder *recorder = recorders; recorder < recorders + recorder_count; recorder++)
    if (describe_stub(recorder, place, &frame)) return write_table(place, frame);
  return NULL;
}

EXPORTED int _dl_find_object(uintptr_t place, FoundObject *found) {
  static int (*original)(uintptr_t, FoundObject *);
  if (!original) original = glibc_function("_dl_find_object");
  if (original && original(place, found) == 0) return 0;
  return answer(found, place, table_for_stub(place));
}

static uintptr_t copy_load_bias;

/* In a static executable the original is overwritten, so this answers for every address. */
static int find_object_in_copy(uintptr_t place, FoundObject *found) {
  const void *table = table_for_stub(place);
  bool is_runtime = place - copy_load_bias - static_copy.runtime_address < static_copy.runtime_size;
  uint64_t own = is_runtime ? static_copy.runtime_unwind_table : static_copy.program_unwind_table;
  if (!table && own) table = (void *)(copy_load_bias + own);
  return answer(found, place, table);
}

void replace_unwind_lookup(uintptr_t load_bias) {
  copy_load_bias = load_bias;
  if (static_copy.unwind_lookup)
    replace_function((uint8_t *)(load_bias + static_copy.unwind_lookup), find_object_in_copy);
}
