/* Carries the recorder into the programs that a process starts.

   All of glibc's ways to start a program by its path end in its `execve`, which is replaced here.
   The replacement does two things. It starts a static binary's copy in place of the binary. And if
   the new environment lacks the recorder's variables, it appends two, which the runtime removes
   again in the new process before the program can see them. */
#include "recorder.h"

#define LOGS "LINKORDER_RECORDING="
#define APPENDED_LOGS "LINKORDER_RECORDING_APPENDED="
#define PRELOAD "LD_PRELOAD="
#define LISTS_LIBRARIES "LD_TRACE_LOADED_OBJECTS="

enum { MAX_VARIABLES = 2048, MAX_PRELOAD = 8192 }; /* The new environment is built on the stack. */

static char *appended_logs;
static const char *runtime;
static int *(*errno_location)(void);

static size_t count_variables(char *const *variables) {
  size_t count = 0;
  while (variables && variables[count]) count++;
  return count;
}

/* The value, or NULL. Of several the last counts, as it does for the loader. */
static const char *find_variable(char *const *variables, const char *name) {
  for (size_t index = count_variables(variables); index--;) {
    const char *value = after_prefix(variables[index], name);
    if (value) return value;
  }
  return NULL;
}

/* Returns the logs' paths or NULL, and removes what the parent appended to the environment. */
const char *take_log_paths(char **variables) {
  enum { IGNORED_ENTRY = 1 };
  const char *paths = find_variable(variables, LOGS);
  const char *appended = find_variable(variables, APPENDED_LOGS);
  size_t count = count_variables(variables);
  if (count >= 2 && after_prefix(variables[count - 1], APPENDED_LOGS) &&
      after_prefix(variables[count - 2], PRELOAD)) {
    /* The auxiliary vector follows the terminator, so the two freed slots become AT_IGNORE. */
    variables[count - 2] = NULL;
    variables[count - 1] = (char *)IGNORED_ENTRY;
  }
  return paths ? paths : appended;
}

/* False once recording is over, or the process is another user's or in another namespace. */
static bool can_reach(const Header *header) {
  enum { FOR_READING = 4 };
  return !header->finished && SYSCALL(faccessat, CURRENT_FOLDER, header->path, FOR_READING) == 0 &&
         SYSCALL(faccessat, CURRENT_FOLDER, runtime, FOR_READING) == 0;
}

/* Copies a list of libraries, but for the runtime. Returns the place of the terminator. */
static char *write_without_runtime(char *place, const char *libraries) {
  while (*libraries) {
    const char *rest = after_prefix(libraries, runtime);
    if (rest) libraries = rest;
    else *place++ = *libraries++;
  }
  *place = 0;
  return place;
}

/* Adds the runtime to the environment, or takes it out, as `is_wanted` says. */
static long exec_with_variables(const char *path, char *const *arguments, char *const *variables,
                                bool is_wanted) {
  const char *preload = find_variable(variables, PRELOAD);
  if (!preload) preload = "";
  bool is_preloaded = contains(preload, "/linkorder-recorder-");
  bool is_right = is_wanted ? is_preloaded && find_variable(variables, LOGS) : !is_preloaded;
  size_t count = count_variables(variables);
  size_t preload_size = sizeof PRELOAD + text_length(preload) + 1 + text_length(runtime);
  if (is_right || count > MAX_VARIABLES || preload_size > MAX_PRELOAD)
    return SYSCALL(execve, path, arguments, variables);

  char new_preload[preload_size], *changed[count + 3];
  char *end = write_without_runtime(write_text(new_preload, PRELOAD), preload);
  memcpy(changed, variables, count * sizeof *variables);
  if (is_wanted) {
    write_text(write_text(end, ":"), runtime);
    changed[count++] = new_preload;
    changed[count++] = appended_logs;
  } else {
    for (size_t index = 0; index < count; index++)
      if (after_prefix(changed[index], PRELOAD)) changed[index] = new_preload;
  }
  changed[count] = NULL;
  return SYSCALL(execve, path, arguments, changed);
}

static long exec_recorded(const char *path, char *const *arguments, char *const *variables) {
  bool is_in_reach = can_reach(recorders->log.header);
  for (Recorder *recorder = recorders; recorder < recorders + recorder_count; recorder++) {
    Header *header = recorder->log.header;
    if (!is_in_reach) ADD(header->escaped, 1);
    else if (*header->copy && is_file(path, &header->file))
      return SYSCALL(execve, header->copy, arguments, variables);
  }
  /* Where the runtime can't be read the loader would complain, and `ldd` would list it. */
  bool is_wanted = is_in_reach && !find_variable(variables, LISTS_LIBRARIES);
  return exec_with_variables(path, arguments, variables, is_wanted);
}

static int replaced_execve(const char *path, char *const *arguments, char *const *variables) {
  long status = exec_recorded(path, arguments, variables);
  *errno_location() = -status;
  return -1;
}

static bool has_tracepoints(const uint8_t *place) {
  for (Recorder *recorder = recorders; recorder < recorders + recorder_count; recorder++) {
    Header *header = recorder->log.header;
    Range *last = &header->ranges[header->range_count - 1];
    if (recorder->code && (uintptr_t)(place - recorder->code) < last->offset + last->size)
      return true;
  }
  return false;
}

void follow_exec(const char *log_paths) {
  uint8_t *execve = glibc_function("execve");
  errno_location = glibc_function("__errno_location");
  runtime = runtime_path();
  /* A copy, because servers write their process title over the environment. */
  appended_logs = allocate(sizeof APPENDED_LOGS + text_length(log_paths));
  if (!execve || !errno_location || !runtime || !appended_logs || has_tracepoints(execve)) return;
  write_text(write_text(appended_logs, APPENDED_LOGS), log_paths);
  replace_function(execve, replaced_execve);
}
