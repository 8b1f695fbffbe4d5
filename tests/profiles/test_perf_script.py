"""The text of the real `perf script`, with any fields and as people pass it on."""

import random
import re
from collections import Counter

import pytest
from profiled import AREA, BUSY, DIVIDE, OBJECTS, named_calls, named_samples, read_text

from linkorder.errors import InputError
from support import run, symbols, write

# A recording with these options has something to print for each of the fields.
EVERYTHING = "-d -W --sample-cpu -k mono --intr-regs=ax --user-regs=sp --data-page-size".split()  # noqa: SIM905
FIELDS = """comm pid tid time cpu event period misc tod flags addr data_src weight ins_lat symoff
    dso iregs uregs insn insnlen data_page_size""".split()  # noqa: SIM905
AS_PASSED_ON = {
    "as printed": str,
    "tabs expanded": str.expandtabs,
    "indented": lambda text: re.sub(r"(?m)^(?=.)", "    ", text),
    "indented by a tab": lambda text: re.sub(r"(?m)^(?=.)", "\t", text),
    "not indented": lambda text: re.sub(r"(?m)^[ \t]+", "", text),
    "trimmed": lambda text: re.sub(r"(?m)[ \t]+$", "", text),
    "blank lines around": lambda text: f"\n{text}\n",
    "crlf": lambda text: text.replace("\n", "\r\n"),
}
BEFORE = "$ perf script\nProcessed 12 events and lost 3 chunks!\n\n"
AFTER = "\n[ perf record: Captured and wrote 0.1 MB perf.data (44 samples) ]\nreal 0m1.2s\n"


def record(folder, output, *options):
    command = ["perf", "record", "--no-buildid-cache", "-e", "cpu-clock:u", *options]
    run(*command, "-o", output, "./app", 300_000, cwd=folder)
    return output


def script(data, fields, *options):
    return run("perf", "script", "-i", data, "--no-demangle", "-F", fields, *options).stdout


def read(folder, binary, text):
    """The samples and calls of the program's own functions, and the warnings."""
    warnings = []
    profile = read_text(folder, text, binary=binary, binary_ran=True, warn=warnings.append)
    samples = {name: count for name, count in named_samples(profile).items() if name in BUSY}
    calls = {call: count for call, count in named_calls(profile).items() if call[1] in BUSY}
    return samples, calls, warnings


def counted(data):
    """The same, counted from the one form of output that is trivial to split."""
    samples, calls = Counter(), Counter()
    for sample in script(data, "event,ip,sym").split("cpu-clock:u:")[1:]:
        names = sample.split()[1::2]
        samples.update(name for name in names[:1] if name in BUSY)
        calls.update(c for c in zip(names[1:], names, strict=False) if c[1] in BUSY)
    for _, callee in calls:
        samples[callee] = samples[callee] or 1
    assert samples
    return samples, {call: count for call, count in calls.items() if call[0] != "[unknown]"}


@pytest.fixture(scope="module", params=[[], ["-g"]], ids=["plain samples", "call chains"])
def recording(request, shapes, tmp_path_factory):
    return record(shapes, tmp_path_factory.mktemp("perf") / "data", *EVERYTHING, *request.param)


def test_any_fields_and_any_indentation(shapes, recording, tmp_path):
    expected = counted(recording)
    chance = random.Random(1)
    for share in (0, 0.1, 0.1, 0.1, 0.2, 0.2, 0.4, 0.7, 1):
        fields = ",".join(["ip", "sym", *(name for name in FIELDS if chance.random() < share)])
        text = script(recording, fields)
        for how, change in AS_PASSED_ON.items():
            assert read(tmp_path, shapes / "app", change(text)) == (*expected, []), (fields, how)
        *found, (warning,) = read(tmp_path, shapes / "app", BEFORE + text + AFTER)
        assert tuple(found) == expected, fields
        assert "4 lines couldn't be read" in warning and "line 1: '$ perf script'" in warning


def test_addresses_are_looked_up_if_the_text_locates_them(shapes, recording, tmp_path):
    text = script(recording, "ip,dso", "--show-mmap-events")
    assert read(tmp_path, shapes / "app", text) == (*counted(recording), [])
    with pytest.raises(InputError, match=r"with the field sym"):
        read(tmp_path, shapes / "app", script(recording, "pid,ip"))
    with pytest.raises(InputError, match="linkorder merge --binary"):
        read_text(tmp_path, text)


@pytest.mark.parametrize(("options", "fields"), [([], "ip"), ([], "comm,ip"), (["-g"], "ip,dso")])
def test_addresses_of_a_fixed_address_program(shapes, tmp_path, options, fields):
    run("g++", "-no-pie", "-o", tmp_path / "app", *OBJECTS, cwd=shapes)
    data = record(tmp_path, tmp_path / "data", *options)
    assert read(tmp_path, tmp_path / "app", script(data, fields)) == (*counted(data), [])


def test_chains_of_addresses_before_their_branches(shapes, tmp_path):
    """What llvm-profgen asks for, from a perf that prints whole addresses in chains."""
    run("g++", "-no-pie", "-o", tmp_path / "app", *OBJECTS, cwd=shapes)
    at = {symbol.name: symbol.address for symbol in symbols(tmp_path / "app")}
    frames = "".join(f"\t{at[name] + 9:16x}\n" for name in (AREA, DIVIDE, "main"))
    text = f"{frames} {at[DIVIDE] + 4:#x}/{at[AREA]:#x}/P/-/-/0 \n\n"
    profile = read_text(tmp_path, text, binary=tmp_path / "app", binary_ran=True)
    assert named_calls(profile) == {("main", DIVIDE): 1, (DIVIDE, AREA): 2}


CLONED = """
    static __attribute__((noinline)) int spin(int n, int by) {
      volatile int s = 0; for (int i = 0; i < n; i++) s += by; return s;
    }
    static inline int folded(int n) { return spin(n, 3) + 1; }
    int main(int argc, char **argv) { return folded(argc * 200000000) == 5; }
"""


@pytest.mark.parametrize("fields", ["+symoff", "+srcline"])
def test_a_clone_that_perf_calls_inlined_keeps_its_place(tmp_path, fields):
    write(tmp_path, {"a.c": CLONED})
    run("gcc", "-g", "-O2", "-fipa-cp-clone", "a.c", "-o", "app", cwd=tmp_path)
    data = record(tmp_path, tmp_path / "data", "--call-graph=dwarf", "-c", 10_000_000)
    text = script(data, fields)
    assert "(inlined)" in text
    calls = named_calls(read_text(tmp_path, text, binary=tmp_path / "app", binary_ran=True))
    assert {call for call in calls if "spin" in call[1]} == {("main", "spin.constprop.0")}


SAMPLES = """\
my app 12/13 [001] 5.000001:    250 cycles:u: 
\tffffffff81000cb2 do_fault+0x22 ([kernel.kallsyms])
\t            1213 ns::leaf(int, char const*) const+0x13 (/opt/my app (2)/app)
\t            1313 folded+0x3 (inlined)
\t            1313 middle+0x13 (/opt/my app (2)/app)
\t            9999 [unknown] ([unknown])
\t            1413 main+0x13 (/opt/my app (2)/app)

my app 12/13 [001] 5.000002:    250 cycles:u:      555500001313 middle+0x13 (/x/app (deleted))
my app 12/13 [001] 5.000003:    250 cycles:u:      555500001314 middle+0x14 (/x/app+0x1314)
my app 12/13 [001] 5.000004:    250 cycles:u:      555500001020 puts@plt+0x0 (/x/app)
"""  # noqa: W291
LEAF = "ns::leaf(int, char const*) const"


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (SAMPLES, None),
        (SAMPLES.replace("9999", "zzzz"), "1 line couldn't be read .* line 6: 'zzzz"),
        (SAMPLES + "Warning: 300 chunks lost\n", "1 line couldn't be read .* line 12: 'Warn"),
        (SAMPLES + " a+0x1/b+0x0/P/-/-/0/ a+0x1/b\n", "1 line couldn't be read .* line 12"),
        (SAMPLES + "app 1 6.0: 1 cycles:  1500 [unknown] (/x/app)\n", "no symbol for 1 sample"),
        (SAMPLES + f"{0x1500:17x} fg+0x1/h+0x0/P/-/-/0/\n", "in 1 sample, so each lost a branch"),
    ],
)
def test_calls_dont_cross_what_has_no_name_and_losses_are_reported(tmp_path, text, warning):
    warnings = []
    profile = read_text(tmp_path, text, warn=warnings.append)
    assert named_calls(profile) == {("middle", LEAF): 1}
    assert named_samples(profile) == {"main": 1, "middle": 2, LEAF: 1}
    assert {function.module for function in profile.functions} == {"app"}
    assert len(warnings) == bool(warning) and re.search(warning or "", "".join(warnings))


def test_a_cut_off_sample_is_an_error(tmp_path):
    with pytest.raises(InputError, match="txt:11: the file is cut off"):
        read_text(tmp_path, SAMPLES[:-10])
