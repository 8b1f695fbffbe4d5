"""CPython's training input: parsing, serialising and comparing text."""

import ast
import difflib
import json
import textwrap
from collections import Counter
from pathlib import Path

source = Path(textwrap.__file__).read_text()
for _ in range(3):
    tree = ast.parse(source)
    kinds = Counter(type(node).__name__ for node in ast.walk(tree))
    rewritten = ast.unparse(tree)
    changes = list(difflib.unified_diff(source.splitlines(), rewritten.splitlines()))
    summary = json.loads(json.dumps({"kinds": kinds, "changes": changes}, indent=1))
    compile(source, "textwrap", "exec")
    print(textwrap.fill(" ".join(sorted(summary["kinds"]))))
