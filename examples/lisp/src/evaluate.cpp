#include "lisp.h"

static Value look_up(const Symbol &symbol, const Scope *scope) {
  for (; scope; scope = scope->outer.get()) {
    const Value *values = &scope->values;
    for (const Value *names = &scope->names; *names; names = &tail(*names)) {
      if (&symbol_of(head(*names)) == &symbol) return head(*values);
      values = &tail(*values);
    }
  }
  if (!symbol.global) throw std::runtime_error(symbol.name + " is undefined");
  return *symbol.global;
}

static Value evaluate_each(const Value &list, const Environment &environment) {
  if (!list) return nullptr;
  Value first = evaluate(head(list), environment);
  return prepend(std::move(first), evaluate_each(tail(list), environment));
}

static Value make_closure(const Value &parameters, const Value &body, Environment environment) {
  return std::make_shared<Object>(Object{Closure{parameters, body, std::move(environment)}});
}

// A call in tail position goes round the loop, so it takes no stack.
Value evaluate(Value expression, Environment environment) {
  while (as<Pair>(expression)) {
    const Value &first = head(expression), &rest = tail(expression);
    switch (as<Symbol *>(first) ? symbol_of(first).form : Form::call) {
    case Form::quote:
      return head(rest);
    case Form::lambda:
      return make_closure(head(rest), head(tail(rest)), environment);
    case Form::define:  // (define (NAME PARAMETER...) BODY)
      symbol_of(head(head(rest))).global = make_closure(tail(head(rest)), head(tail(rest)), {});
      return nullptr;
    case Form::branch:
      expression = head(evaluate(head(rest), environment) ? tail(rest) : tail(tail(rest)));
      break;
    case Form::call:
      Value function = evaluate(first, environment), arguments = evaluate_each(rest, environment);
      if (const Builtin *builtin = as<Builtin>(function)) return (*builtin)(arguments);
      const Closure *closure = as<Closure>(function);
      if (!closure) throw std::runtime_error("expected a function");
      environment = std::make_shared<Scope>(
          Scope{closure->parameters, std::move(arguments), closure->environment});
      expression = closure->body;
    }
  }
  return as<Symbol *>(expression) ? look_up(symbol_of(expression), environment.get()) : expression;
}
