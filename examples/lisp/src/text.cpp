#include <cctype>
#include <charconv>
#include <istream>
#include <ostream>

#include "lisp.h"

// The next character that isn't in a space or a comment.
static int peek(std::istream &input) {
  for (std::string comment; (input >> std::ws).peek() == ';';) std::getline(input, comment);
  return input.peek();
}

static Value read_required(std::istream &input) {
  if (std::optional<Value> value = read(input)) return *value;
  throw std::runtime_error("the file ends inside an expression");
}

static Value read_rest_of_list(std::istream &input) {
  if (peek(input) == ')') return input.get(), nullptr;
  Value first = read_required(input);
  return prepend(first, read_rest_of_list(input));
}

static Value read_word(std::istream &input) {
  std::string word;
  for (int next; (next = input.peek()) != EOF && !std::isspace(next) && next != '(' && next != ')';)
    word += char(input.get());
  if (word.empty()) throw std::runtime_error("unexpected )");
  long number;
  auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  return error == std::errc() && !*end ? make_number(number) : make_symbol(word);
}

std::optional<Value> read(std::istream &input) {
  switch (peek(input)) {
  case EOF:
    return std::nullopt;
  case '(':
    input.get();
    return read_rest_of_list(input);
  case '\'':
    input.get();
    return prepend(make_symbol("quote"), prepend(read_required(input), nullptr));
  default:
    return read_word(input);
  }
}

void print(std::ostream &output, const Value &value) {
  if (as<long>(value)) {
    output << number_of(value);
  } else if (as<Symbol *>(value)) {
    output << symbol_of(value).name;
  } else if (value && !as<Pair>(value)) {
    output << "<function>";
  } else {
    output << '(';
    for (Value rest = value; rest; rest = tail(rest)) {
      print(output, head(rest));
      if (tail(rest)) output << ' ';
    }
    output << ')';
  }
}
