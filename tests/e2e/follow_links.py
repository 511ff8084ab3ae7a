#!/usr/bin/env python3
"""follow_links.py FOLDER: fails unless each relative link of its pages leads to a file or heading in it."""
import re
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.links = []
        self.anchors = set()
        self.text = ""
        self.feed(subprocess.check_output(["cmark", "--unsafe", path], encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.links += [urlsplit(value) for name, value in attrs if name in ("href", "src")]
        if re.fullmatch("h[1-6]", tag):
            self.text = ""

    def handle_data(self, data):
        self.text += data

    # A heading gets its anchor by GitHub's rule.
    def handle_endtag(self, tag):
        if re.fullmatch("h[1-6]", tag):
            anchor = name = re.sub(r"[^\w -]", "", self.text.lower()).replace(" ", "-")
            repeats = 0
            while anchor in self.anchors:
                repeats += 1
                anchor = f"{name}-{repeats}"
            self.anchors.add(anchor)


root = Path(sys.argv[1]).resolve()
pages = {path: Page(path) for path in root.rglob("*.md")}
links = [(path, link) for path, page in pages.items() for link in page.links if not link.scheme]
assert links, "there are no links"
for path, link in links:
    target = (path.parent / unquote(link.path)).resolve() if link.path else path
    assert target.exists() and target.is_relative_to(root), f"{path} links to {link.path}, which is missing"
    if link.fragment and target in pages:
        anchor = unquote(link.fragment)
        assert anchor in pages[target].anchors, f"{path} links to {link.path}, which has no heading {anchor}"
print(f"followed {len(links)} links")
