"""A `train` command may build the project, as `make check` does."""

import json

import pytest

from support import layout, run, write

APP = "int on_first(void) { return 0; } int main(void) { return on_first(); }"


@pytest.mark.parametrize(
    "command", ["make check", "env -i PATH=$PATH make check", "sh elsewhere.sh"]
)
def test_a_workload_that_builds_does_not_train_again(tmp_path, command):
    makefile = """
ifeq ($(shell cat $(TOP)/links | wc -l),4)
$(error it recurses)
endif
app: $(TOP)/app.c
\techo >> $(TOP)/links
\tlinkorder link --config $(TOP)/linkorder.yaml -- gcc -ffunction-sections -o $@ $(TOP)/app.o
check: app
\t./app first
""".replace("$(TOP)", str(tmp_path))
    elsewhere = "./app first && make -f $PWD/Makefile -C $(mktemp -dp $PWD) check"
    settings = {"train": [["sh", "-c", command]], "algorithm": "startup", "on_error": "fail"}
    files = {"Makefile": makefile, "app.c": APP, "links": "", "elsewhere.sh": elsewhere}
    write(tmp_path, files | {"linkorder.yaml": json.dumps({"targets": {"app": settings}})})
    run("gcc", "-ffunction-sections", "-c", "app.c", cwd=tmp_path)
    run("make", "app", cwd=tmp_path)
    assert (tmp_path / "links").read_text() == "\n\n"
    assert layout(tmp_path / "app", {"main", "on_first"}) == ["main", "on_first"]
