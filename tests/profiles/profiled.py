"""Programs to profile, and short ways to read what comes of it."""

import struct
from collections import Counter

from linkorder.profile.read import read_profiles
from support import linkorder, run, symbols, write

SPIN = "volatile int s = 0; for (int i = 0; i < n; i++) s += i * {}; return s;"

# Each round calls area(int) three times, and the other functions once. area(double), unused()
# and the helper of cold.cpp never run.
SHAPES = {
    "main.cpp": """
        #include <cstdio>
        #include <cstdlib>
        #include <iosfwd>
        #include <string>
        int use_cold_helper(int);
        namespace geo {
        struct Shape { int area(int); int area(double); int operator/(int); };
        int Shape::area(int n) { SPIN1 }
        int Shape::area(double n) { SPIN2 }
        int Shape::operator/(int n) { return area(n) + area(n + 1) + area(n + 2); }
        template <class T> int twice(T n, std::ostream *) { SPIN3 }
        }
        namespace { int hidden(int n) { SPIN4 } }
        static int helper(int n) { SPIN5 }
        int unused(int n) { SPIN6 }
        std::string label(int n) { volatile int s = 0; while (s < n) s = s + 1; return "x"; }
        int depth(int n) { return n ? depth(n - 1) + 1 : 0; }
        int main(int argc, char **argv) {
          geo::Shape shape;
          long total = argc > 5 ? use_cold_helper(argc) : 0;
          for (int round = 0, n = atoi(argv[1]); round < 10; round++) {
            total += helper(n);
            total += shape / n;
            total += geo::twice<long>(n, nullptr) + hidden(n) + label(n).size() + depth(3);
          }
          printf("%ld\\n", total);
        }
    """,
    "cold.cpp": """
        static int helper(int n) { return n + 7; }
        int use_cold_helper(int n) { return helper(n); }
    """,
}
AREA, DIVIDE = "_ZN3geo5Shape4areaEi", "_ZN3geo5ShapedvEi"
HELPER, DEPTH = "_ZL6helperi", "_Z5depthi"
BUSY = {AREA, HELPER, "_ZN3geo5twiceIlEEiT_PSo", "_ZN12_GLOBAL__N_16hiddenEi", "_Z5labelB5cxx11i"}
IDLE = {"_ZN3geo5Shape4areaEd", "_Z6unusedi", "_Z15use_cold_helperi"}
OBJECTS = ["cold.o", "main.o"]


def build_shapes(folder, *flags):
    sources = dict(SHAPES)
    for number in range(1, 7):
        sources["main.cpp"] = sources["main.cpp"].replace(f"SPIN{number}", SPIN.format(number))
    write(folder, sources)
    run("g++", "-g", "-ffunction-sections", *flags, "-c", *sources, cwd=folder)
    run("g++", *flags, "-Wl,--emit-relocs,--build-id", "-o", "app", *OBJECTS, cwd=folder)
    return folder


def order(folder, *words, **options):
    return linkorder("order", *words, cwd=folder, **options).stdout.splitlines()


def call_graph(folder, *words):
    """{(caller, callee): count}, and nothing may be worth a warning."""
    result = linkorder("order", "--format", "call-graph", *words, cwd=folder)
    assert result.stderr == ""
    rows = map(str.split, result.stdout.splitlines())
    return {(caller, callee): int(count) for caller, callee, count in rows}


def addresses_of(binary, name):
    """From `nm`, the smallest function first."""
    by_size = sorted(symbols(binary), key=lambda symbol: symbol.size)
    return [symbol.address for symbol in by_size if symbol.name == name]


def read_text(folder, content, name="profile.txt", **options):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_profiles([folder / name], **options)


def named_calls(profile):
    names = [function.name for function in profile.functions]
    calls = Counter()
    for caller, callee, weight in profile.calls:
        calls[names[caller], names[callee]] += weight
    return dict(calls)


def named_samples(profile):
    return {f.name: count for f, count in zip(profile.functions, profile.samples, strict=True)}


def write_branch_recording(path, binary, base, stacks):
    """A perf.data of (from, to) branches, newest first. Few machines can record a real one."""
    ip_tid_time_period_branches = 0x907
    attributes = struct.pack("<IIQQQ40xQ48x", 0, 128, 0, 1000, ip_tid_time_period_branches, 8)

    def record(kind, body):
        return struct.pack("<IHH", kind, 2, 8 + len(body)) + body

    name = bytes(binary) + bytes(8 - len(bytes(binary)) % 8)
    data = record(10, struct.pack("<IIQQQ24xII", 7, 7, base, 1 << 20, 0, 5, 2) + name)
    for time, stack in enumerate(stacks, start=1):
        sample = struct.pack("<QIIQQQ", base + stack[0][1], 7, 7, time * 1000, 1000, len(stack))
        branches = [struct.pack("<QQQ", base + start, base + end, 2) for start, end in stack]
        data += record(9, sample + b"".join(branches))
    header = struct.pack("<8sQQQQQQ48x", b"PERFILE2", 104, 144, 104, 144, 248, len(data))
    path.write_bytes(header + attributes + bytes(16) + data)
