/* The two ways into a process.

   glibc's loader brings the runtime in through LD_PRELOAD, and runs its constructor before all
   others. A static executable has no loader, so a copy of it is made that starts in the runtime. */
#include "recorder.h"

Recorder *recorders;
size_t recorder_count;
uintptr_t main_stack;
uint32_t command_hash;
StaticCopy static_copy;

/* The start of glibc's `struct dl_phdr_info`. */
typedef struct {
  uintptr_t load_bias;
  const char *path;
  const struct {
    uint32_t type, flags;
    uint64_t position, address, physical_address, file_size, memory_size, alignment;
  } *segments;
  uint16_t segment_count;
} Module;

static int (*for_each_module)(int (*visit)(const Module *, size_t, void *), void *argument);

static bool has_code_at(const Module *module, uintptr_t start, size_t size) {
  enum { LOADED = 1, READABLE_CODE = 5 };
  for (int index = 0; index < module->segment_count; index++) {
    __auto_type segment = &module->segments[index];
    uintptr_t base = module->load_bias + segment->address;
    if (segment->type == LOADED && (segment->flags & READABLE_CODE) == READABLE_CODE &&
        base <= start && start + size <= base + segment->file_size)
      return true;
  }
  return false;
}

static bool has_same_layout(const Module *module, const Header *header) {
  uintptr_t code = module->load_bias + header->code_address;
  for (const Range *range = header->ranges; range < header->ranges + header->range_count; range++)
    if (!has_code_at(module, code + range->offset, range->size)) return false;
  return true;
}

/* The recorder of the module's own file, or else of a binary with the same code and exports, since
   builds and test scripts copy, strip and relink binaries. NULL if there is neither. */
static Recorder *find_recorder(const Module *module) {
  const char *path = *module->path ? module->path : "/proc/self/exe";
  for (Recorder *recorder = recorders; recorder < recorders + recorder_count; recorder++)
    if (has_same_layout(module, recorder->log.header) && is_file(path, &recorder->log.header->file))
      return recorder;
  for (Recorder *recorder = recorders; recorder < recorders + recorder_count; recorder++) {
    Header *header = recorder->log.header;
    if (has_same_layout(module, header) && export_filter(module->load_bias) == header->exports &&
        has_logged_code(&recorder->log, (uint8_t *)(module->load_bias + header->code_address)))
      return recorder;
  }
  return NULL;
}

static void attach(Recorder *recorder, uintptr_t load_bias) {
  recorder->code = (uint8_t *)(load_bias + recorder->log.header->code_address);
  start_recording(recorder);
}

static int attach_at_start(const Module *module, size_t size, void *unused) {
  Recorder *recorder = find_recorder(module);
  if (recorder && !recorder->code) {
    recorder->loaded_at_start = true;
    attach(recorder, module->load_bias);
  }
  return 0;
}

/* Done at once, because the program may overwrite its arguments before it loads a library. */
static void note_arguments(char **arguments) {
  main_stack = (uintptr_t)arguments;
  for (char **word = arguments; *word; word++)
    for (char *letter = *word; *letter; letter++)
      if (*letter < '0' || *letter > '9') command_hash = command_hash * 33 + *letter;
}

/* `paths` is separated by colons. */
static void open_logs(const char *paths) {
  size_t most = 1;
  for (const char *letter = paths; *letter; letter++) most += *letter == ':';
  recorders = allocate(most * sizeof(Recorder));
  while (recorders && *paths) {
    char path[sizeof recorders->log.header->path];
    size_t length = 0;
    for (; *paths && *paths != ':'; paths++)
      if (length + 1 < sizeof path) path[length++] = *paths;
    path[length] = 0;
    recorder_count += open_log(&recorders[recorder_count].log, path);
    paths += *paths == ':';
  }
}

__attribute__((constructor)) static void start(int count, char **arguments, char **variables) {
  if (!has_glibc()) return; /* musl preloads the runtime too, but passes it no arguments. */
  note_arguments(arguments);
  const char *paths = take_log_paths(variables);
  if (paths) open_logs(paths);
  if (!recorder_count || !(for_each_module = glibc_function("dl_iterate_phdr"))) return;
  for_each_module(attach_at_start, NULL);
  follow_exec(paths);
}

__attribute__((destructor)) static void finish(void) {
  for (Recorder *recorder = recorders; recorder < recorders + recorder_count; recorder++)
    if (recorder->code) note_exit(recorder);
}

static int holds_code(const Module *module, size_t size, void *place) {
  return has_code_at(module, (uintptr_t)place, 1);
}

static int attach_to_caller(const Module *module, size_t size, void *caller) {
  if (!holds_code(module, size, caller)) return 0;
  for (Recorder *recorder = recorders; recorder < recorders + recorder_count; recorder++)
    if (recorder->loaded_at_start && holds_code(module, size, recorder->code)) return 1;
  Recorder *recorder = find_recorder(module);
  if (!recorder || recorder->loaded_at_start || recorder->log.header->finished) return 1;
  /* If a copy that was loaded earlier is still there, keep recording it, and ignore this one. */
  if (recorder->code && !holds_code(module, size, recorder->code) &&
      for_each_module(holds_code, recorder->code))
    return 1;
  release_tracepoints(recorder);
  attach(recorder, module->load_bias);
  return 1;
}

/* The start-up code that compilers link into every library calls this function, if there is one,
   before the library's constructors. It is meant for profilers, and tells us of each `dlopen`. */
EXPORTED void __gmon_start__(void) {
  if (for_each_module) for_each_module(attach_to_caller, __builtin_return_address(0));
}

/* AddressSanitizer refuses to run behind a preloaded library, in case that replaces `malloc`. */
EXPORTED const char *__asan_default_options(void) { return "verify_asan_link_order=0"; }

/* The copy's first code calls this, and then jumps to the entry point that it returns. */
__attribute__((used)) uintptr_t attach_to_copy(char **stack) {
  uintptr_t load_bias = (uintptr_t)&static_copy - static_copy.own_address;
  note_arguments(stack + 1);
  open_logs(static_copy.log_path);
  if (recorder_count) {
    replace_unwind_lookup(load_bias);
    attach(recorders, load_bias);
  }
  return load_bias + static_copy.entry;
}
