// Runs the Lisp files that it is given, in order.
#include <fstream>
#include <iostream>

#include "lisp.h"

int main(int argc, char **argv) {
  define_builtins();
  for (int index = 1; index < argc; ++index) {
    try {
      std::ifstream file(argv[index]);
      if (!file) throw std::runtime_error("can't be opened");
      while (std::optional<Value> expression = read(file)) evaluate(*expression, nullptr);
    } catch (const std::runtime_error &error) {
      std::cerr << argv[index] << ": " << error.what() << '\n';
      return 1;
    }
  }
}
