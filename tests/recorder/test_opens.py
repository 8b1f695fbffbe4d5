"""The count of a file's opens."""

from contextlib import ExitStack, closing
from pathlib import Path

from linkorder.recorder.opens import OpenCounter


def limit(name):
    return int(Path("/proc/sys/fs/inotify", name).read_text())


def counter(cleanup, path):
    path.write_text("content")
    return cleanup.enter_context(closing(OpenCounter([path])))


def test_more_files_than_a_user_may_have_inotify_instances(tmp_path):
    paths = [tmp_path / str(number) for number in range(min(limit("max_user_instances"), 2000) + 5)]
    with ExitStack() as cleanup:
        counters = [counter(cleanup, path) for path in paths]
        for number, path in enumerate(paths):
            for _ in range(number % 3):
                path.read_bytes()
        assert [each.new_opens() for each in counters] == [n % 3 for n in range(len(paths))]
        assert not any(each.new_opens() for each in counters)


def test_an_open_that_a_full_queue_has_lost_is_not_denied(tmp_path):
    busy, quiet = tmp_path / "busy", tmp_path / "quiet"
    with ExitStack() as cleanup:
        of_busy, of_quiet = counter(cleanup, busy), counter(cleanup, quiet)
        for _ in range(limit("max_queued_events")):
            busy.read_bytes()
        quiet.read_bytes()
        assert 1 < of_busy.new_opens() <= limit("max_queued_events")
        assert [of_quiet.new_opens(), of_quiet.new_opens()] == [1, 0]
