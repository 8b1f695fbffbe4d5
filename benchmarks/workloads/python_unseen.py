"""CPython's evaluation input: command lines, settings files, markup and templates."""

import argparse
import configparser
import io
import string
import tokenize
from html.parser import HTMLParser
from pathlib import Path


class Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.found: set[str | None] = set()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.found.add(dict(attrs).get("href"))


with open(Path(string.__file__), "rb") as file:
    words = [token.string for token in tokenize.tokenize(file.readline) if token.string.isalpha()]
for size in range(20, 23):
    names = sorted(set(words))[:size]
    parser = argparse.ArgumentParser()
    for name in names:
        parser.add_argument(f"--{name}", default=name.upper(), help=f"sets {name!r}")
    settings = configparser.ConfigParser(strict=False)
    settings.read_dict({name: vars(parser.parse_args([f"--{name}=1"])) for name in names})
    text = io.StringIO()
    settings.write(text)
    settings.read_string(text.getvalue())
    links = Links()
    row = string.Template('<li><a href="/$word">$word &amp; more</a></li>')
    links.feed("".join(row.substitute(word=word) for word in words[:200]))
    print(len(parser.format_help()), len(links.found))
