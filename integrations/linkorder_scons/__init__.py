"""linkorder for SCons. In an SConstruct or SConscript:

    import linkorder_scons
    linkorder_scons.generate(env)

adapter.py and rules_command.py run in linkorder's process, and the other modules inside SCons.
`linkorder build` may load those into a Python that has SCons and nothing else, so they run
`linkorder scons-rules` for whatever needs linkorder.
"""

import os
import shlex
from typing import Any


def generate(
    env: Any,
    config: Any = None,
    *,
    cross: bool = False,
    emulator: Any = (),
    configuration: str = "",
) -> None:
    """Order the targets of `env` and of its later clones, as `config` says.

    `config` is a path or a File; by default the nearest linkorder.yaml, from the calling script's
    folder up. With `cross`, the targets count as built for another machine, even if they seem to
    suit this one. `emulator` is a command, as text or a list, through which they can be trained.
    `configuration` names the build for `configurations` and `{config}`; by default its flags do.
    """
    from linkorder_scons import graph, hook

    folders = [folder.abspath for folder in env.Dir(".").srcnode().get_all_rdirs()]
    holding = (path for path in folders if os.path.exists(f"{path}/linkorder.yaml"))
    env[graph.CHOICE_VARIABLE] = {
        "config": config and env.File(config).srcnode().rfile().abspath,
        "near": None if config else next(holding, folders[0]),
        "cross": cross,
        "emulator": shlex.split(emulator)
        if isinstance(emulator, str)
        else list(map(str, emulator)),
        "configuration": configuration,
    }
    if hook.current is None:
        from linkorder.build.rules import SELF_COMMAND

        hook.current = hook.Hook(SELF_COMMAND, env.Dir("#").abspath)
    hook.current.attach(env)


def exists(env: Any) -> bool:
    return True
