// A small Lisp with integers, symbols, lists and closures.
#pragma once

#include <iosfwd>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <variant>

struct Object;
struct Scope;
using Value = std::shared_ptr<Object>;  // Null is the empty list, and counts as false.
using Environment = std::shared_ptr<Scope>;

enum class Form { call, quote, branch, lambda, define };

struct Symbol {
  std::string name;
  Form form = Form::call;  // What a list that starts with this symbol means.
  std::optional<Value> global;
};

struct Pair {
  Value head, tail;
};

struct Closure {
  Value parameters, body;
  Environment environment;
};

using Builtin = Value (*)(const Value &arguments);

struct Object {
  std::variant<long, Symbol *, Pair, Closure, Builtin> content;
};

// The variables of one call, as two lists of the same length.
struct Scope {
  Value names, values;
  Environment outer;
};

// value.cpp
Value make_number(long number);
Value make_symbol(const std::string &name);
Value prepend(Value head, Value tail);
long number_of(const Value &value);
Symbol &symbol_of(const Value &value);
const Value &head(const Value &list);
const Value &tail(const Value &list);
bool are_equal(const Value &one, const Value &other);

template <class Kind> const Kind *as(const Value &value) {
  return value ? std::get_if<Kind>(&value->content) : nullptr;
}

// text.cpp
std::optional<Value> read(std::istream &input);
void print(std::ostream &output, const Value &value);

// evaluate.cpp
Value evaluate(Value expression, Environment environment);

// builtins.cpp
void define_builtins();
