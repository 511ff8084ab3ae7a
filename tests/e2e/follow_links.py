#!/usr/bin/env python3
"""follow_links.py FOLDER: fails unless each relative link of its pages leads to a file inside it."""
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit


class Links(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.found = []
        self.feed(subprocess.check_output(["cmark", "--unsafe", page], encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.found += [urlsplit(value) for name, value in attrs if name in ("href", "src")]


root = Path(sys.argv[1]).resolve()
links = [(page, unquote(link.path)) for page in root.rglob("*.md") for link in Links(page).found
         if link.path and not link.scheme]
assert links, "there are no links"
for page, link in links:
    target = (page.parent / link).resolve()
    assert target.exists() and target.is_relative_to(root), f"{page} links to {link}, which is missing"
print(f"followed {len(links)} links")
