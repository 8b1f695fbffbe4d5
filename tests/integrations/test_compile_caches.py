"""ccache keeps its hits and distcc its remote compiles, in every build system."""

import socket
import subprocess
import time

import pytest
from sample import C_DRIVERS, Site


@pytest.fixture(params=C_DRIVERS)
def site(tmp_path, request):
    return Site.under(tmp_path, C_DRIVERS[request.param]).create(opted_in=True)


@pytest.fixture
def distcc_server(tmp_path):
    """Yields its DISTCC_HOSTS."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = f"--daemon --no-detach --listen 127.0.0.1 --allow 127.0.0.1 --port {port} --jobs 2"
    with open(tmp_path / "distccd.log", "w") as log:
        command = ["distccd", *options.split(), "--log-stderr", "--verbose"]
        server = subprocess.Popen(command, stderr=log, cwd="/")
    try:
        while "up to 2 children" not in (text := (tmp_path / "distccd.log").read_text()):
            assert server.poll() is None, text
            time.sleep(0.05)
        yield f"127.0.0.1:{port}"
    finally:
        server.terminate()
        server.wait()


def test_ccache_keeps_its_hits(site, tmp_path):
    log = tmp_path / "results.log"
    site.env |= {"CC": "ccache gcc", "CXX": "ccache g++", "CCACHE_DIR": str(tmp_path / "cache")}
    site.driver.configure(site)
    site.driver.build(site)
    site.driver.clean(site)
    site.driver.build(site, env={"CCACHE_STATSLOG": str(log)})
    results = log.read_text().split()
    assert results.count("direct_cache_hit") == 2
    assert "cache_miss" not in results
    site.assert_app_works()


def test_distcc_keeps_compiling_remotely(site, tmp_path, distcc_server):
    site.env |= {"CC": "distcc gcc", "CXX": "distcc g++", "DISTCC_HOSTS": distcc_server}
    site.env |= {"DISTCC_DIR": str(tmp_path), "DISTCC_FALLBACK": "0"}
    site.driver.configure(site)
    site.driver.build(site)
    site.assert_app_works()
    jobs = (tmp_path / "distccd.log").read_text().splitlines()
    for source in ("steps.c", "app.cpp"):
        assert any("COMPILE_OK" in job and job.endswith(source) for job in jobs)
