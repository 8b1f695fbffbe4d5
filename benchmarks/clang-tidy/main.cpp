// A real clang-tidy, linked from Debian's static libraries.
namespace clang::tidy {
int clangTidyMain(int argc, const char **argv);
}

int main(int argc, const char **argv) { return clang::tidy::clangTidyMain(argc, argv); }
