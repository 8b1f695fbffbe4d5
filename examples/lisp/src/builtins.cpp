#include <functional>
#include <iostream>

#include "lisp.h"

static const Value &second(const Value &list) { return head(tail(list)); }

static Value truth(bool holds) {
  static const Value yes = make_symbol("true");
  return holds ? yes : nullptr;
}

template <class Operation> static Value arithmetic(const Value &arguments) {
  return make_number(Operation{}(number_of(head(arguments)), number_of(second(arguments))));
}

template <class Operation> static Value division(const Value &arguments) {
  if (!number_of(second(arguments))) throw std::runtime_error("division by zero");
  return arithmetic<Operation>(arguments);
}

static Value print_line(const Value &arguments) {
  print(std::cout, head(arguments));
  std::cout << '\n';
  return nullptr;
}

static void define(const char *name, Builtin builtin) {
  symbol_of(make_symbol(name)).global = std::make_shared<Object>(Object{builtin});
}

void define_builtins() {
  symbol_of(make_symbol("quote")).form = Form::quote;
  symbol_of(make_symbol("if")).form = Form::branch;
  symbol_of(make_symbol("lambda")).form = Form::lambda;
  symbol_of(make_symbol("define")).form = Form::define;
  define("+", arithmetic<std::plus<>>);
  define("-", arithmetic<std::minus<>>);
  define("*", arithmetic<std::multiplies<>>);
  define("/", division<std::divides<>>);
  define("%", division<std::modulus<>>);
  define("<", [](const Value &all) { return truth(number_of(head(all)) < number_of(second(all))); });
  define("=", [](const Value &all) { return truth(are_equal(head(all), second(all))); });
  define("pair?", [](const Value &all) { return truth(as<Pair>(head(all))); });
  define("pair", [](const Value &all) { return prepend(head(all), second(all)); });
  define("head", [](const Value &all) { return head(head(all)); });
  define("tail", [](const Value &all) { return tail(head(all)); });
  define("list", [](const Value &all) { return all; });
  define("print", print_line);
}
