"""Decides whether a target may be trained, and whether its profile may be replaced."""

import os
from pathlib import Path

from linkorder.config import Settings
from linkorder.errors import ConfigError, LinkOrderError
from linkorder.link.history import LastLink
from linkorder.link.status import REPLACED, status_of
from linkorder.recorder.provenance import labels_of
from linkorder.support import messages
from linkorder.support.files import has_content
from linkorder.support.variant import NO_CONFIGURATION, Variant, is_debug

TRAIN_VARIABLE = "LINKORDER_TRAIN"
TRAINING_IS_OFF = f"{TRAIN_VARIABLE}=never turns training off"


def is_training_allowed() -> bool:
    value = os.environ.get(TRAIN_VARIABLE, "").strip()
    if value.lower() not in ("", "auto", "never"):
        raise ConfigError(f"{TRAIN_VARIABLE} has to be `never` or `auto`, not '{value}'")
    return value.lower() != "never"


def variant_labels(link: LastLink) -> dict[str, str]:
    """The labels by which a profile remembers the variant that trained it."""
    return link.variant._asdict()


def trained_variant(profile: Path) -> Variant | None:
    """None if the profile doesn't say. `linkorder record` and older releases write no labels."""
    labels = labels_of(profile)
    if "configuration" not in labels or "architecture" not in labels:
        return None
    return Variant(labels["configuration"], labels["architecture"])


def check_same_variant(link: LastLink, profile: Path) -> None:
    """Raises if training would replace a profile of another configuration or architecture."""
    if not has_content(profile):
        return
    own, trained = link.variant, trained_variant(profile)
    if trained is None:
        # Such a profile is most likely from an optimised build, run on its own machine.
        if not (is_debug(own.configuration) or link.cross):
            return
        problem = f"it may not be from a {own.configuration} build for {own.architecture}"
        placeholder = "{arch}" if link.cross else "{config}"
    elif status_of(link).reason == REPLACED:
        raise LinkOrderError(
            f"{profile} was left alone, because {link.output} may now be of another "
            f"configuration: {REPLACED}"
        )
    elif trained.architecture != own.architecture:
        problem = f"it was trained on {trained.architecture}, not {own.architecture}"
        placeholder = "{arch}"
    elif trained.configuration.lower() != own.configuration.lower():
        problem = (
            f"it was trained in the configuration {trained.configuration}, not {own.configuration}"
        )
        placeholder = "{config}"
    else:
        return
    raise LinkOrderError(
        f"{profile} was left alone, because {problem}; delete it to replace it, or put "
        f"{placeholder} in the `profile` setting to keep one for each"
    )


def warn_of_debug_profile(link: LastLink, settings: Settings) -> None:
    """An unoptimised build inlines nothing, so its profile suits an optimised build badly."""
    profile = settings.profile[0]
    if settings.is_trained and has_content(profile) and not is_debug(link.variant.configuration):
        trained = trained_variant(profile)
        if trained is None or trained.configuration == link.variant.configuration:
            return
        if is_debug(trained.configuration) or trained.configuration == NO_CONFIGURATION:
            messages.warn(
                f"{os.path.relpath(profile)} was trained in the configuration "
                f"{trained.configuration}, which may run other functions; delete it and build again"
            )
