/* The length and effect of the x86-64 instructions that commonly start a function.
   Any other counts as one byte long, which is always safe to replace, and ends the walk. */
#pragma once

#include "system.h"

typedef enum { CONTINUES, BRANCHES, LEAVES, UNKNOWN } Flow;

typedef struct {
  unsigned length;
  Flow flow;
  int pushes;        /* Bytes added to the stack. */
  bool is_movable;   /* It can't fault or branch, so a copy elsewhere does just the same, */
  unsigned distance; /* once the RIP-relative distance at this position, if not 0, is adjusted. */
} Instruction;

/* What follows each opcode:
     .  nothing       b  a byte           z  2 or 4 bytes       q  2, 4 or 8 bytes
     m  ModRM         B  ModRM, a byte    Z  ModRM, 2 or 4      t  as B or Z for `test`, else m
     p  a prefix      ?  not decoded */
static const char ONE_BYTE[] =
    "mmmmbz??mmmmbz??" "mmmmbz??mmmmbz??" "mmmmbz??mmmmbzp?" "mmmmbz??mmmmbzp?"
    "????????????????" "................" "???mppp?zZbB????" "bbbbbbbbbbbbbbbb"
    "BZ?Bmmmmmmmm?m??" "..........??????" "????????bz??????" "bbbbbbbbqqqqqqqq"
    "BB?.??BZ????????" "mmmm????mmmmmmmm" "????????zz?b????" "p?pp??tt??????mm";
static const char TWO_BYTE[] =
    "????????????????" "mmmmmmmmmmmmmmmm" "????????mmmmmmmm" "????????????????"
    "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "BBBBmmm.????mmmm"
    "zzzzzzzzzzzzzzzz" "mmmmmmmmmmmmmmmm" "???mBm?????mBm?m" "mm?m??mmm?Bmmmmm"
    "mmBmBBB?........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmm?";

enum { ESCAPED = 0x100, REX_W = 8, REX_R = 4, REX_X = 2, REX_B = 1, RSP = 4 };

typedef struct {
  const uint8_t *next, *end;
} Reader;

/* Reading past the end gives zeros, and shows in `next`. */
static uint8_t take(Reader *reader) { return reader->next++ < reader->end ? reader->next[-1] : 0; }

typedef enum { IN_REGISTER, ON_STACK, RIP_RELATIVE, ELSEWHERE } Place;

typedef struct {
  uint8_t modrm;
  Place place;
} Operand;

static Operand take_operand(Reader *reader, unsigned rex) {
  enum { STACK_WITHOUT_INDEX = 0x24 };
  uint8_t modrm = take(reader), mode = modrm >> 6, base = modrm & 7;
  Place place = mode == 3 ? IN_REGISTER : mode == 0 && base == 5 ? RIP_RELATIVE : ELSEWHERE;
  if (mode != 3 && base == 4) {
    uint8_t sib = take(reader);
    if (sib == STACK_WITHOUT_INDEX && !(rex & (REX_X | REX_B))) place = ON_STACK;
    base = sib & 7;
  }
  reader->next += mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
  return (Operand){modrm, place};
}

/* Only plain integer instructions are moved. A fault has to be reported at its own address. */
static bool may_move(unsigned opcode, unsigned extension, Place place) {
  enum { LEA = 0x8d, END_BRANCH = ESCAPED | 0x1e, NOP = ESCAPED | 0x1f };
  if (opcode == LEA || opcode == END_BRANCH || opcode == NOP) return true;
  bool begins_transaction = (opcode == 0xc6 || opcode == 0xc7) && extension;
  /* DIV, which can fault, has an opcode above 0xd3. */
  return opcode <= 0xd3 && !begins_transaction && place != ELSEWHERE;
}

static Flow flow_of(unsigned opcode, unsigned extension) {
  if (opcode >> 4 == 7 || opcode >> 4 == (ESCAPED | 0x80) >> 4) return BRANCHES;
  if (opcode == 0xc3 || opcode == 0xe9 || opcode == 0xeb || (opcode == 0xff && extension == 4))
    return LEAVES;
  return opcode == 0xe8 || (opcode == 0xff && extension >= 2) ? UNKNOWN : CONTINUES;
}

static Instruction decode(const uint8_t *start, const uint8_t *end) {
  const Instruction undecoded = {.length = 1, .flow = UNKNOWN};
  Reader reader = {start, end};
  unsigned opcode = take(&reader), rex = 0, operand_size = 4;
  for (; ONE_BYTE[opcode] == 'p'; opcode = take(&reader))
    if (opcode == 0x66) operand_size = 2;
  if (opcode >> 4 == 4) {
    rex = opcode;
    opcode = take(&reader);
  }
  if (rex & REX_W) operand_size = 4;

  char form = ONE_BYTE[opcode];
  if (opcode == 0x0f || opcode == 0xc4 || opcode == 0xc5) { /* The last two are VEX. */
    unsigned map = opcode == 0xc4 ? take(&reader) & 31 : 1;
    if (opcode != 0x0f) take(&reader);
    uint8_t second = take(&reader);
    form = map == 1 ? TWO_BYTE[second] : map == 2 ? 'm' : map == 3 ? 'B' : '?';
    opcode = map * ESCAPED | second;
  }
  if (form == '?' || form == 'p') return undecoded;

  bool has_modrm = form == 'm' || form == 'B' || form == 'Z' || form == 't';
  Operand operand = has_modrm ? take_operand(&reader, rex) : (Operand){0, IN_REGISTER};
  uint8_t modrm = operand.modrm, extension = modrm >> 3 & 7;
  if (form == 't') form = extension >= 2 ? 'm' : opcode == 0xf6 ? 'B' : 'Z';
  const uint8_t *immediate = reader.next;
  if (form == 'b' || form == 'B') reader.next += 1;
  if (form == 'z' || form == 'Z') reader.next += operand_size;
  if (form == 'q') reader.next += rex & REX_W ? 8 : operand_size;

  Instruction found = {.length = reader.next - start, .flow = flow_of(opcode, extension)};
  if (reader.next > end || (found.flow != CONTINUES && operand_size == 2)) return undecoded;
  bool names_rsp = opcode < ESCAPED && modrm >> 6 == 3 && (modrm & 7) == RSP && !(rex & REX_B);
  if (opcode >> 3 == 0x50 >> 3 || opcode == 0x68 || opcode == 0x6a) found.pushes = 8;
  else if (opcode >> 3 == 0x58 >> 3) found.pushes = -8;
  else if (names_rsp && extension == 5 && opcode == 0x83) found.pushes = (int8_t)*immediate;
  else if (names_rsp && extension == 5 && opcode == 0x81 && !immediate[2] && !immediate[3])
    found.pushes = immediate[0] | immediate[1] << 8;
  else if (names_rsp || ((opcode == 0x8b || opcode == 0x8d) && extension == RSP && !(rex & REX_R)))
    found.flow = UNKNOWN; /* The return address can't be found past this. */
  found.is_movable = found.flow == CONTINUES && may_move(opcode, extension, operand.place);
  if (operand.place == RIP_RELATIVE) found.distance = immediate - 4 - start;
  return found;
}
