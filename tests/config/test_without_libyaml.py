"""PyYAML may be installed without its C extension."""

import sys

from support import assert_placed, linkorder, run, write


def test_a_link_is_ordered(tmp_path):
    files = {
        "site/sitecustomize.py": "import sys\nsys.modules['yaml._yaml'] = None\n",
        "linkorder.yaml": "targets:\n  app: {algorithm: user, order: order, on_error: fail}\n",
        "order": "b\nmain\na\n",
        "app.c": "void a(void) {}\nvoid b(void) {}\nint main(void) { a(); b(); }\n",
    }
    write(tmp_path, files)
    options = {"cwd": tmp_path, "env": {"PYTHONPATH": str(tmp_path / "site")}}
    run(sys.executable, "-c", "import yaml; assert not yaml.__with_libyaml__", **options)
    run("gcc", "-ffunction-sections", "-c", "app.c", **options)
    linkorder("link", "--", "gcc", "app.o", "-o", "app", **options)
    assert_placed(tmp_path / "app", ["b", "main", "a"])
