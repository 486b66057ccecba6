"""Read a report as its reader would."""

import base64
from html.parser import HTMLParser
from xml.etree import ElementTree


class Page(HTMLParser):
    """`text` is the page's words, `drawn` those in its pictures, `tables` the cells by row."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.tables, self.text, self._open = set(), [], [], "", None
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(self.text.split())
        pictures = (base64.b64decode(source.split(",")[1]) for source in self.sources)
        self.drawn = [
            element.text
            for picture in pictures
            for element in ElementTree.fromstring(picture).findall(".//{*}text")
        ]

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self._open = tag
        self.sources += [value for name, value in attributes if name in ("src", "href")]
        if tag == "table":
            self.tables.append([])
        elif tag == "tr":
            self.tables[-1].append([])

    def handle_endtag(self, tag):
        self._open = None

    def handle_data(self, data):
        if self._open in ("td", "th"):
            self.tables[-1][-1].append(data)
        if self._open != "style":
            self.text += f" {data}"

    def table(self, heading):
        """The rows of the first table that has this heading, by their first cells."""
        found = next(table for table in self.tables if heading in table[0])
        return {first: rest for first, *rest in found[1:]}


def number(text):
    return float(text.replace(",", "").replace("−", "-").rstrip("%"))
