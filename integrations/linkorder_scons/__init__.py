"""linkorder for SCons. In an SConstruct or SConscript:

    import linkorder_scons
    linkorder_scons.generate(env)

This module, graph.py and hook.py run inside SCons. `linkorder build` may load them into a Python
that has SCons and nothing else, so they ask `linkorder scons-plan` for whatever needs linkorder.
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
        option = f"--near={next(holding, folders[0])}"
    else:
        option = f"--config={env.File(config).srcnode().rfile().abspath}"
    env[hook.CHOICE_VARIABLE] = hook.Choice(option, cross)
    hook.install()


def exists(env: Any) -> bool:
    return True
