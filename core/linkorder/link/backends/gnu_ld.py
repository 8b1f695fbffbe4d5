"""GNU ld takes a script: its own or the user's, with a statement for each section in `.text`."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

from linkorder.errors import LinkOrderError
from linkorder.link.backends.arrangement import Arrangement, OrderFile
from linkorder.link.backends.copies import Renaming, rename_in_copies
from linkorder.link.command import Argument
from linkorder.link.probe import ProbeLink
from linkorder.link.recipe import NewName, Recipe
from linkorder.link.scripts import Script, parse_script
from linkorder.link.trace import built_in_script
from linkorder.program.model import InputSection, Program
from linkorder.program.objects import container_of
from linkorder.program.patterns import ambiguous_sections, file_pattern, literal

MAX_PATTERN_MATCHES = 1_000_000
"""GNU ld tries each statement's file pattern on every section of that name. Past this many tries,
it is quicker to give the sections names of their own."""

_DEFAULT_SCRIPT_OPTIONS = ("dT", "default-script")


def arrange(
    order: list[InputSection], recipe: Recipe, probe: ProbeLink, folder: Path
) -> Arrangement:
    if own := probe.scripts.for_text:
        return arrange_in_script(order, recipe, own, probe, folder, file_pattern)
    text = built_in_script(probe.printed.stdout)
    script = parse_script(text, ".text", None, "", []) if text else None
    if not script or not script.pool:
        raise LinkOrderError("GNU ld used a script that the command doesn't name; pass it with -T")
    # Our script takes the place of the user's `-dT` script. That one has only INSERT commands, or
    # GNU ld wouldn't have used its own script, and INSERT commands work with `-T` too.
    inserts = [
        name for option in _DEFAULT_SCRIPT_OPTIONS for name in recipe.command.values_of(option)
    ]
    if inserts:
        command = recipe.command.without(*_DEFAULT_SCRIPT_OPTIONS).with_options("-T", inserts[-1])
        recipe = recipe._replace(command=command)
    return arrange_in_script(order, recipe, script, probe, folder, file_pattern)


def arrange_in_script(
    order: list[InputSection],
    recipe: Recipe,
    script: Script,
    probe: ProbeLink,
    folder: Path,
    pattern_for: Callable[[str], str],
) -> Arrangement:
    """Adds a statement for each section to `script`. `pattern_for` selects an object in one."""
    program = probe.program
    ambiguous = ambiguous_sections(order, program)
    needs_new_name = _needing_new_names(ambiguous, probe)
    renaming = rename_uniquely(recipe, order, needs_new_name, probe, folder)
    copies = {copy.original: copy.path for copy in renaming.recipe.copies}

    statements = {section: f"*({literal(section.name)})" for section in order}
    for section in ambiguous:
        container = container_of(section.source)
        if container:  # Otherwise the link compiles it, to a file whose name is new each time.
            source = copies.get(container, container) + section.source.removeprefix(container)
            statements[section] = f"{pattern_for(source)}({literal(section.name)})"
        if (section in needs_new_name or not container) and not program.is_named_after_function(
            section
        ):
            statements[section] = ""  # It would take unrelated code along.
    statements |= dict.fromkeys(filter(probe.moves_to_text, order), "")
    statements |= {section: f"*({new.section})" for section, new in renaming.names.items()}

    file = OrderFile.of(order, statements)
    recipe = with_script(renaming.recipe, script, script.with_lines(file.lines), folder)
    return Arrangement(recipe, file.placed, renaming.uncertain | file.shared)


def rename_uniquely(
    recipe: Recipe,
    order: list[InputSection],
    needs_new_name: set[InputSection],
    probe: ProbeLink,
    folder: Path,
) -> Renaming:
    """Renames the sections in `needs_new_name`, and those that move into `.text`."""
    names = {}
    for number, section in enumerate(order):
        if section in needs_new_name or probe.moves_to_text(section):
            output = probe.output_section_of(section)
            prefix = output if output.startswith(".text") else ".text"
            names[section] = NewName(f"{prefix}.linkorder.{number}")
    return rename_in_copies(recipe, names, probe, folder)


def with_script(recipe: Recipe, script: Script, text: str, folder: Path) -> Recipe:
    """Makes the linker read `text` in place of `script`."""
    path = folder / "order.ld"
    if script.argument is None:
        # A default script, unlike one given with `-T`, takes the user's INSERT commands.
        return recipe.with_file(path, text).with_options("-dT", str(path))
    old = script.argument

    def edit(argument: Argument) -> str:
        is_script = (argument.text, argument.value_of) == (old.text, old.value_of)
        return old.text.removesuffix(script.name) + str(path) if is_script else argument.text

    recipe = recipe.with_file(path, text, replaces=script.files[0])
    return recipe._replace(command=recipe.command.edited(edit))


def _needing_new_names(ambiguous: list[InputSection], probe: ProbeLink) -> set[InputSection]:
    """Those that a file pattern can't select, or can't select quickly."""
    counts = probe.program.name_counts
    in_object = _counts_in_objects(probe.program)
    is_slow = sum(counts[section.name] for section in ambiguous) > MAX_PATTERN_MATCHES
    return {
        section
        for section in ambiguous
        if in_object[section.source, section.name] > (section.size > 0)
        or probe.lto.accepts_copy_of(section.source)
        or (is_slow and counts[section.name] * len(ambiguous) > MAX_PATTERN_MATCHES)
    }


def _counts_in_objects(program: Program) -> Counter[tuple[str, str]]:
    """How many sections have each object and name, for the names that several sections have."""
    return Counter((s.source, s.name) for s in program.sections if program.name_counts[s.name] > 1)
