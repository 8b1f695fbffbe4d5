import re

import pytest
from laid_out import CLASSIFY, MAIN, Project, blocks_by_readobj

from linkorder.blocks.flags import COMPILER_LAUNCHER, compile_flags
from linkorder.blocks.layout_file import read_summary
from support import addresses, run, write, write_script

EDITED = CLASSIFY.replace("n * 3", "n * 3 + rand() % 1")
COLD_MAIN = MAIN.replace("  printf", '  if (sum == 1) puts("one"), abort();\n  printf')


def block_ids(binary, name, version=19):
    (blocks,) = (
        b for n, b in blocks_by_readobj(binary, version).items() if n.split(".")[0] == name
    )
    return [block[0] for block in blocks]


def plain_ids(project, name, version=19):
    flags = ["-O2", "-fbasic-block-address-map", *project.sources, "-o", "plain"]
    run(f"clang-{version}", *flags, cwd=project.folder)
    return block_ids(project.folder / "plain", name, version)


@pytest.mark.parametrize(
    ("version", "linker", "flags"),
    [
        (19, "lld", ["-g"]),
        (19, "bfd", ["-g"]),
        (19, "gold", ["-g"]),
        (19, "mold", ["-g"]),
        (22, "bfd", ["-g"]),
        (19, "lld", ["-flto=thin", "-g"]),
        (19, "lld", ["-flto"]),
        (19, "gold", ["-flto=thin"]),
        (19, "bfd", ["-flto=thin"]),
        (19, "mold", ["-flto=thin", "-g"]),
    ],
)
def test_an_edit_drops_only_that_functions_layout(tmp_path, version, linker, flags):
    files = {"a.c": CLASSIFY + COLD_MAIN}
    project = Project(tmp_path, files, *flags, compiler=f"clang-{version}", linker=linker)
    project.lay_out()
    assert run(project.binary).stdout == project.counted_output
    assert "negative" in run(project.binary, "-99").stdout
    assert project.cold_parts() == ["classify", "main"]
    assert block_ids(project.binary, "classify", version) != plain_ids(project, "classify", version)
    summary = read_summary(project.layout)
    assert summary.functions == 2
    assert summary.bytes_after < summary.bytes_before

    staged = project.binary.read_bytes()
    project.build(project.layout)
    assert project.binary.read_bytes() == staged

    write(tmp_path, {"a.c": EDITED + COLD_MAIN})
    project.build(project.layout)
    assert project.cold_parts() == ["main"]
    assert block_ids(project.binary, "classify", version) == plain_ids(project, "classify", version)


def test_gdb_and_addr2line_in_a_cold_part(tmp_path):
    project = Project(tmp_path, {"a.c": CLASSIFY + MAIN}, "-g").lay_out()
    line = 1 + CLASSIFY.splitlines().index('    puts("negative"); // never runs')
    cold = addresses(project.binary)["classify.cold"]
    code = run("objdump", "-d", f"--start-address={cold}", project.binary).stdout
    call = re.search(r"(\w+):.*call.*<puts", code)[1]
    for tool in ("addr2line", "llvm-addr2line-19"):
        assert f"a.c:{line}" in run(tool, "-e", project.binary, call).stdout
    commands = [f"break a.c:{line}", "run -99", "info symbol $pc", "backtrace"]
    shown = run("gdb", "-batch", "-nx", *(f"-ex={c}" for c in commands), project.binary).stdout
    assert re.search(r"classify.cold.* in section", shown)
    assert re.search(rf"#0 .*classify .*a.c:{line}\n#1 .* main ", shown)


def test_exceptions_pass_through_hot_and_cold_parts(tmp_path):
    source = """
    extern "C" int printf(const char *, ...);
    struct Guard { int n; ~Guard() { if (n > 90) printf("left %d\\n", n); } };
    __attribute__((noinline)) int risky(int n, int mode) {
      Guard guard{n};
      if (n % 10 == 3) throw n;
      if (mode > 1 && n == 95) throw "rare";
      return n;
    }
    int main(int count, char **) {
      long sum = 0;
      for (int n = 0; n < 100; n++)
        try { sum += risky(n, count); }
        catch (int m) { sum -= m; }
        catch (const char *text) { printf("%s\\n", text); }
      printf("%ld\\n", sum);
    }
    """
    project = Project(tmp_path, {"a.cpp": source}, compiler="clang++-19").lay_out()
    assert project.cold_parts() == ["_Z5riskyii", "main"]
    run("clang++-19", "a.cpp", "-o", "plain", cwd=tmp_path)
    assert run(project.binary).stdout == run(tmp_path / "plain").stdout
    assert run(project.binary, "x").stdout == run(tmp_path / "plain", "x").stdout


@pytest.mark.parametrize("flags", [[], ["-flto=thin"]])
@pytest.mark.parametrize("is_relative", [False, True])
def test_computed_gotos(tmp_path, is_relative, flags):
    """A table of differences between labels can't be assembled if the function is split."""
    base = "&&add" if is_relative else "(void *)0"
    source = f"""
    #include <stdio.h>
    #define NEXT goto *({base} + table[*code++ - '0'])
    __attribute__((noinline)) long interpret(const char *code) {{
      static const long table[] = {{
        &&add - {base}, &&shout - {base}, &&twice - {base}, &&end - {base}}};
      long value = 0;
      NEXT;
      add: value += 3; NEXT;
      shout: puts("rare"); NEXT;
      twice: value *= 2; NEXT;
      end: return value;
    }}
    int main(int count, char **words) {{ printf("%ld\\n", interpret(words[1])); }}
    """
    if not is_relative:
        source = source.replace("const long table", "void *const table")
        source = source.replace(f" - {base}", "").replace(f"{base} + ", "")
    project = Project(tmp_path, {"a.c": source}, *flags).lay_out("./program", "0202023")
    assert project.messages == ""
    assert run(project.binary, "01203").stdout == "rare\n9\n"
    assert ("interpret" in project.cold_parts()) != is_relative
    if not flags:
        assert block_ids(project.binary, "interpret") != plain_ids(project, "interpret")


def static_helpers(*bodies):
    caller = "__attribute__((noinline)) int NAME(int n) { return classify(n) + 1; }"
    files = {
        f"{name}/helper.c": body + caller.replace("NAME", name)
        for name, body in zip("abc", bodies, strict=True)
    }
    files["main.c"] = """
    int a(int), b(int), c(int);
    int main(int count, char **words) {
      for (int n = 0; n < 300; n++) a(n), b(n), count > 1 && c(n);
    }
    """
    return files


def test_statics_that_share_a_name_get_their_own_layouts(tmp_path):
    never_run = CLASSIFY.replace("+ 7", "+ rand()")
    project = Project(tmp_path, static_helpers(CLASSIFY, EDITED, never_run)).lay_out()
    assert project.cold_parts().count("classify") == 2
    run(project.binary, "all")


@pytest.mark.parametrize(("last", "split"), [(CLASSIFY, 3), (EDITED, 0)])
def test_with_lto_statics_of_one_name_share_a_layout_only_if_alike(tmp_path, last, split):
    project = Project(tmp_path, static_helpers(CLASSIFY, CLASSIFY, last), "-flto=thin").lay_out()
    assert project.cold_parts().count("classify") == split


@pytest.mark.parametrize("is_lto", [False, True])
def test_a_cache_cant_hide_a_new_layout(tmp_path, monkeypatch, is_lto):
    monkeypatch.setenv("CCACHE_DIR", str(tmp_path / "cache"))
    files = {"a.c": CLASSIFY + MAIN}
    if is_lto:
        project = Project(tmp_path, files, "-flto=thin", link=["-Wl,--thinlto-cache-dir=cache"])
    else:
        project = Project(tmp_path, files, compiler="ccache clang-19")
    assert "classify" in project.lay_out().cold_parts()
    assert "classify" not in project.lay_out("./program", "-99").cold_parts()
    assert list((tmp_path / "blocks").glob("layout-*.txt")) == [project.layout]


def test_the_launcher_shows_warnings_once_and_passes_failures_on(tmp_path):
    project = Project(tmp_path, {"a.c": f"#warning careful\n{CLASSIFY}{MAIN}"}).lay_out()
    assert project.messages.count("warning: careful") == 1
    assert project.build(project.layout).count("warning: careful") == 1
    write(tmp_path, {"broken.c": "int broken("})
    command = [*COMPILER_LAUNCHER, "clang-19", *compile_flags(project.layout), "-c", "broken.c"]
    assert "error: expected" in run(*command, "-o", "broken.o", cwd=tmp_path, status=1).stderr


def test_the_stage_compiles_once_a_build_and_an_edit_twice_only_with_hot_code(tmp_path):
    write_script(tmp_path / "cc", 'echo "$@" >>calls; exec clang-19 "$@"')
    files = {"hot.c": CLASSIFY + MAIN, "cold.c": "int unused(int n) { return n; }"}
    project = Project(tmp_path, files, compiler=str(tmp_path / "cc")).lay_out()
    assert [(tmp_path / "calls").read_text().count(f"-c {name}") for name in files] == [2, 2]
    project.build(project.layout)
    assert [(tmp_path / "calls").read_text().count(f"-c {name}") for name in files] == [4, 3]


def test_without_the_launcher_or_the_layout_a_build_is_plain(tmp_path):
    project = Project(tmp_path, {"a.c": CLASSIFY + MAIN}).lay_out()
    run("clang-19", "-O2", *compile_flags(project.layout), "a.c", "-o", "program", cwd=tmp_path)
    assert project.cold_parts() == []
    project.layout.write_text(project.layout.read_text()[:-9])
    assert "missing or damaged" in project.build(project.layout)
    assert project.cold_parts() == []
