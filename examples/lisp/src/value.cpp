#include <unordered_map>

#include "lisp.h"

template <class Kind> static const Kind &expect(const Value &value, const char *problem) {
  if (const Kind *content = as<Kind>(value)) return *content;
  throw std::runtime_error(problem);
}

Value make_number(long number) { return std::make_shared<Object>(Object{number}); }

Value make_symbol(const std::string &name) {
  static std::unordered_map<std::string, Symbol> symbols;
  Symbol &symbol = symbols[name];
  symbol.name = name;
  return std::make_shared<Object>(Object{&symbol});
}

Value prepend(Value head, Value tail) {
  return std::make_shared<Object>(Object{Pair{std::move(head), std::move(tail)}});
}

long number_of(const Value &value) { return expect<long>(value, "expected a number"); }
Symbol &symbol_of(const Value &value) { return *expect<Symbol *>(value, "expected a symbol"); }
const Value &head(const Value &list) { return expect<Pair>(list, "expected a list").head; }
const Value &tail(const Value &list) { return expect<Pair>(list, "expected a list").tail; }

bool are_equal(const Value &one, const Value &other) {
  if (as<long>(one) && as<long>(other)) return number_of(one) == number_of(other);
  if (as<Symbol *>(one) && as<Symbol *>(other)) return &symbol_of(one) == &symbol_of(other);
  if (as<Pair>(one) && as<Pair>(other))
    return are_equal(head(one), head(other)) && are_equal(tail(one), tail(other));
  return one == other;
}
