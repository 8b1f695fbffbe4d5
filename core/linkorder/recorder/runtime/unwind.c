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
enum { ABSOLUTE_POINTER = 0, OMITTED = 0xff };
enum { DEFINE_CFA = 0x0c, VALUE_EXPRESSION = 0x16, CONSTANT = 0x0e, SAVED_AT_OFFSET = 0x80 };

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
    uint8_t define_cfa, cfa_register, cfa_offset[2];
    uint8_t value_expression, column, expression_length, constant;
    uint64_t return_address;
    uint8_t restore_link_register[2], padding[5];
  } entry;
  uint32_t terminator;
} Table;

static const void *write_table(uintptr_t place, StubFrame frame) {
  /* The unwinder has finished with a table long before its turn comes again. */
  enum { TABLES = 256 };
  static Table tables[TABLES];
  static unsigned next;
  Table *table = &tables[ADD(next, 1) % TABLES];
  table->version = 1;
  table->pointer_encoding = ABSOLUTE_POINTER;
  table->count_encoding = table->table_encoding = OMITTED;
  table->frames = &table->common;

  table->common.length = sizeof table->common - 4;
  table->common.version = 1;
  /* S says that the next address was interrupted, and doesn't follow a call. */
  write_text((char *)table->common.augmentation, "zRS");
  table->common.code_factor = 1;
  table->common.data_factor = -8 & 0x7f;
  table->common.return_column = RETURN_COLUMN;
  table->common.data_length = 1;
  table->common.pointer_encoding = ABSOLUTE_POINTER;

  table->entry.length = sizeof table->entry - 4;
  table->entry.distance_to_common = sizeof table->common + 4;
  table->entry.start = place;
  table->entry.size = 1;
  table->entry.define_cfa = DEFINE_CFA;
  table->entry.cfa_register = STACK_POINTER;
  table->entry.cfa_offset[0] = 0x80 | frame.pushed; /* LEB128: seven bits a byte. */
  table->entry.cfa_offset[1] = frame.pushed >> 7;
  table->entry.value_expression = VALUE_EXPRESSION;
  table->entry.column = RETURN_COLUMN;
  table->entry.expression_length = 1 + sizeof table->entry.return_address;
  table->entry.constant = CONSTANT;
  table->entry.return_address = frame.program_address;
#ifdef __aarch64__
  table->entry.restore_link_register[0] = frame.pushed ? SAVED_AT_OFFSET | LINK_REGISTER : 0;
  table->entry.restore_link_register[1] = frame.pushed ? 1 : 0;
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
