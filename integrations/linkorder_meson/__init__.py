"""linkorder for Meson and meson-python."""

from linkorder_meson.adapter import MesonAdapter

ADAPTER = MesonAdapter()
