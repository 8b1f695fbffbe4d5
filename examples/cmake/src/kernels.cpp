#include <array>
#include <cstdint>
#include <tuple>
#include <utility>

#include "engine.h"

using Types = std::tuple<int8_t, int16_t, int32_t, int64_t, uint8_t, uint32_t, float, double>;
constexpr std::size_t type_count = std::tuple_size_v<Types>;
template <std::size_t index> using TypeAt = std::tuple_element_t<index, Types>;

template <class T> void generate(void *column, unsigned long seed) {
  for (std::size_t row = 0; row < batch_rows; ++row) {
    seed = seed * 6364136223846793005u + 1442695040888963407u;
    static_cast<T *>(column)[row] = T((seed >> 24) % 100);
  }
}

template <class T> double sum(const void *column) {
  double total = 0;
  for (std::size_t row = 0; row < batch_rows; ++row) total += static_cast<const T *>(column)[row];
  return total;
}

template <class T> constexpr Type describe(const char *name) { return {name, generate<T>, sum<T>}; }

constexpr Type types[type_count] = {
    describe<int8_t>("i8"),   describe<int16_t>("i16"), describe<int32_t>("i32"),
    describe<int64_t>("i64"), describe<uint8_t>("u8"),  describe<uint32_t>("u32"),
    describe<float>("f32"),   describe<double>("f64")};
constexpr const Type *integer = &types[3], *real = &types[7];

#define OPERATIONS(X)                                                                             \
  X(add, a + b) X(subtract, a - b) X(multiply, a * b) X(divide, b ? a / b : 0)                    \
  X(least, a < b ? a : b) X(greatest, a < b ? b : a) X(less, a < b) X(unless, b ? 0 : a)

#define DEFINE_KERNEL(name, expression)                                                           \
  template <class Left, class Right, class Result>                                                \
  void name(const void *left, const void *right, void *result) {                                  \
    _Pragma("GCC unroll 4") for (std::size_t row = 0; row < batch_rows; ++row) {                  \
      Result a = static_cast<const Left *>(left)[row], b = static_cast<const Right *>(right)[row];\
      static_cast<Result *>(result)[row] = expression;                                            \
    }                                                                                             \
  }
OPERATIONS(DEFINE_KERNEL)

#define NAME(name, expression) #name,
constexpr const char *operations[] = {OPERATIONS(NAME)};
using Kernels = std::array<Kernel, std::size(operations)>;

template <class Left, class Right> constexpr Kernels kernels_for() {
  constexpr bool whole = std::is_integral_v<Left> && std::is_integral_v<Right>;
  using Result = std::conditional_t<whole, int64_t, double>;
#define INSTANCE(name, expression) Kernel{name<Left, Right, Result>, whole ? integer : real},
  return {OPERATIONS(INSTANCE)};
}

template <std::size_t... pair> constexpr auto tabulate(std::index_sequence<pair...>) {
  return std::array{kernels_for<TypeAt<pair / type_count>, TypeAt<pair % type_count>>()...};
}

constexpr auto kernels = tabulate(std::make_index_sequence<type_count * type_count>());

const Type *find_type(const std::string &name) {
  for (const Type &type : types)
    if (name == type.name) return &type;
  return nullptr;
}

const Kernel *find_kernel(const std::string &operation, const Type *left, const Type *right) {
  for (std::size_t index = 0; index < std::size(operations); ++index)
    if (operation == operations[index])
      return &kernels[(left - types) * type_count + (right - types)][index];
  return nullptr;
}
