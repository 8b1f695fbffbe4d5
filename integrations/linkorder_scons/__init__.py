"""linkorder for SCons. In an SConstruct or SConscript:

    import linkorder_scons
    linkorder_scons.generate(env)

adapter.py and rules_command.py run in linkorder's process, and the other modules inside SCons.
`linkorder build` may load those into a Python that has SCons and nothing else, so they run
`linkorder scons-rules` for whatever needs linkorder.
"""

import os
from typing import Any


def generate(env: Any, config: Any = None, *, cross: bool = False) -> None:
    """Order the targets of `env` and of its later clones, as `config` says.

    `config` is a path or a File; by default the nearest linkorder.yaml, from the calling script's
    folder up. With `cross`, no target is run, even if it seems to suit this machine.
    """
    from linkorder_scons import hook

    if config is None:
        folders = [folder.abspath for folder in env.Dir(".").srcnode().get_all_rdirs()]
        holding = (path for path in folders if os.path.exists(f"{path}/linkorder.yaml"))
        choice = hook.Choice(None, next(holding, folders[0]), cross)
    else:
        choice = hook.Choice(env.File(config).srcnode().rfile().abspath, None, cross)
    env[hook.CHOICE_VARIABLE] = choice
    if hook.current is None:
        from linkorder.build.rules import SELF_COMMAND

        hook.current = hook.Hook(SELF_COMMAND, env.Dir("#").abspath)
    hook.current.attach(env)


def exists(env: Any) -> bool:
    return True
