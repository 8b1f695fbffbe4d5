import pytest
from profiled import build_shapes


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    """The folder of the C++ sample program. Tests may add files, but change none."""
    return build_shapes(tmp_path_factory.mktemp("shapes"))
