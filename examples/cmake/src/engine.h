// A small column engine. Like a real one, it has a kernel for every operation and pair of
// types, and any one script uses a few of them, scattered over the whole program.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

constexpr std::size_t batch_rows = 256;

struct Type {
  const char *name;
  void (*generate)(void *column, unsigned long seed);
  double (*sum)(const void *column);
};

struct Kernel {
  void (*run)(const void *left, const void *right, void *result);
  const Type *result;
};

// Both return null for an unknown name.
const Type *find_type(const std::string &name);
const Kernel *find_kernel(const std::string &operation, const Type *left, const Type *right);

// A line of a script: `NAME TYPE` for an input column, or `NAME OPERATION LEFT RIGHT`.
struct Step {
  std::string name;
  const Type *type;
  const Kernel *kernel;
  std::size_t left, right;
};

// Exits with a message if the script is wrong.
std::vector<Step> read_script(const char *path);
