"""gold takes section names, and moves every section that has one of them."""

from pathlib import Path

from linkorder.link.backends.arrangement import Arrangement, ambiguous_sections, first_of_each
from linkorder.link.backends.gnu_ld import (
    literal,
    rename_uniquely,
    replace_script,
    script_lines,
)
from linkorder.link.probe import ProbeLink


def arrange(arrangement: Arrangement, probe: ProbeLink, folder: Path) -> None:
    if own := probe.scripts.for_text:  # Under a script, gold ignores its ordering file.
        lines = script_lines(arrangement, probe, folder, lambda source: f"*{literal(source)}")
        replace_script(arrangement, own, own.with_lines(lines), folder)
        return
    ambiguous = ambiguous_sections(arrangement.placed, probe.program)
    names = {unit: unit.name for unit in arrangement.placed}
    names |= {
        u: literal(u.name) if probe.program.is_named_after_function(u) else "" for u in ambiguous
    }
    names |= rename_uniquely(arrangement, ambiguous, probe, folder)
    # Sections that no line matches would come first.
    lines = [*first_of_each(arrangement, names), ".text*", ".gnu.linkonce.t.*"]
    path = arrangement.write(folder / "sections.txt", "".join(f"{line}\n" for line in lines))
    arrangement.command = arrangement.command.with_options(f"--section-ordering-file={path}")
    if any("keep-text-section-prefix" in word for word in arrangement.command.words):
        arrangement.command = arrangement.command.with_options("-z", "nokeep-text-section-prefix")
