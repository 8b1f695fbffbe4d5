"""Files are replaced whole, whoever else is writing them."""

from concurrent.futures import ThreadPoolExecutor

from linkorder.support.files import write_atomically


def test_threads_may_replace_one_file_at_the_same_time(tmp_path):
    path = tmp_path / "file"
    contents = [bytes([number]) * 100_000 for number in range(200)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda content: write_atomically(path, content), contents))
    assert path.read_bytes() in contents
    assert list(tmp_path.iterdir()) == [path]
