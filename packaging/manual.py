# SPDX-License-Identifier: GPL-2.0-only
"""manual.py LOWDOWN VERSION DOCDIR PAGE: prints a man page that pages.txt lists.

lowdown makes the roff. This first gives it what a man page needs and Markdown has not."""

import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

SOURCE = Path(__file__).resolve().parents[1]
FENCED = re.compile(r"(^```\w*\n.*?^```\n)", re.MULTILINE | re.DOTALL)
INDENTED = r"(?:    .*\n)+"


class Page(NamedTuple):
    name: str
    section: str
    doc: str
    summary: str

    def reference(self) -> str:
        return f"**{self.name}**({self.section})"


def read_pages() -> list[Page]:
    lines = (SOURCE / "packaging/pages.txt").read_text().splitlines()
    rows = [line.split() for line in lines if not line.startswith("#")]
    return [Page(file[:-2], file[-1], doc, " ".join(summary)) for file, doc, *summary in rows]


def read_doc(doc: str) -> str:
    """Without its title."""
    return (SOURCE / f"docs/{doc}.md").read_text(encoding="utf-8").partition("\n\n")[2]


def as_list(table: re.Match[str]) -> str:
    """A table of sentences does not fit a terminal, so each row becomes a tagged paragraph."""
    head, _, *rows = ([cell.strip().replace(r"\|", "|") for cell in re.split(r"(?<!\\)\|", line)[1:-1]]
                      for line in table[0].splitlines())
    text = f"*{head[0][0].upper()}{head[0][1:]}:*\n\n" if head[0] else ""
    for term, *cells in rows:
        told = [f"*{title}:* {cell}" if title and title != "meaning" else cell
                for title, cell in zip(head[1:], cells) if cell]
        text += f"{term}\n: " + "  \n  ".join(told) + "\n\n" if told else f"{term}\n\n"
    return text


class Writer:
    def __init__(self, page: Page, pages: list[Page], docdir: str) -> None:
        self.page, self.pages, self.docdir = page, pages, docdir
        self.names = [other.name for other in pages if other.doc == page.doc]
        self.cited = set(pages) if page.name == "pmulua" else {pages[0]}

    def link(self, link: re.Match[str]) -> str:
        text, path = link[1], link[2].partition("#")[0]
        target = next((page for page in self.pages if f"{page.doc}.md" == path), None)
        if target:
            self.cited.add(target)
            return f"{text} (see {target.reference()})"
        if path.startswith("../examples/"):
            return f"*{path[3:]}*"
        return f"{text} (see *docs/{path}*)" if path.endswith(".md") else text

    def prose(self, text: str) -> str:
        text = re.sub(r"^!\[.*\n", "", text, flags=re.MULTILINE)
        text = re.sub(r"\[([^][]+)\]\(([^) ]+)\)", self.link, text)
        text = re.sub(r"^## (.*)", lambda title: f"# {title[1].upper()}", text, flags=re.MULTILINE)
        text = re.sub(r"^#(##+ )", r"\1", text, flags=re.MULTILINE)
        return re.sub(r"(?:^\|.*\n)+", as_list, text, flags=re.MULTILINE)

    def synopsis(self) -> str:
        if self.page.section == "3":
            return "    #include <pmulua.h>\n"
        usages = re.findall(r"^    (pmulua (\S+).*)", read_doc("command"), re.MULTILINE)
        return "".join(f"`{usage}`  \n" for usage, word in usages
                       if self.page.name == "pmulua" or f"pmulua-{word}" in self.names)

    def markdown(self) -> str:
        text = f"# NAME\n\n{', '.join(self.names)} - {self.page.summary}\n\n"
        body = read_doc(self.page.doc)
        if synopsis := self.synopsis():
            text += f"# SYNOPSIS\n\n{synopsis}\n"
            body = re.sub(rf"\A{INDENTED}", "", body)
        if not body.startswith("## "):
            text += "# DESCRIPTION\n\n"
        text += "".join(part if FENCED.match(part) else self.prose(part) for part in FENCED.split(body))
        if self.page.section == "3":
            text += f"\n# THE HEADER\n\n```\n{(SOURCE / 'include/pmulua.h').read_text()}```\n"
        others = [page.reference() for page in self.pages if page in self.cited and page != self.page]
        return (f"{text}\n# SEE ALSO\n\n{', '.join(others)}\n\n"
                f"The folders *docs* and *examples* are in *{self.docdir}*.\n")


def polish(roff: str) -> str:
    """Terminals have no constant-width font, and options must be neither hyphenated nor given hyphens."""
    roff = re.sub(r"\\f(C|\(C[BIR]|\[C[BIR]\])", r"\\fB", roff)
    roff = re.sub(r"^[^.].*", lambda line: re.sub(r"(?<!\\)-", r"\\-", line[0]), roff, flags=re.MULTILINE)
    roff = re.sub(r"\S{70,}", lambda word: re.sub(r"[,/]", r"\g<0>\\:", word[0]), roff)  # may break there
    roff = re.sub(r"^\.(S[HS])\n", r".\1 ", roff, flags=re.MULTILINE)
    roff = re.sub(r"^\.EX\n(.*?)^\.EE\n", r".RS 4\n.EX\n\1.EE\n.RE\n", roff, flags=re.MULTILINE | re.DOTALL)
    return re.sub(r"^\.TH .*\n", r".nr HY 0\n\g<0>.nh\n.ad l\n", roff, count=1, flags=re.MULTILINE)


def main(lowdown: str, version: str, docdir: str, file: str) -> None:
    pages = read_pages()
    page = next(page for page in pages if f"{page.name}.{page.section}" == file)
    first = next(other for other in pages if other.doc == page.doc)
    if first != page:
        print(f".so man{first.section}/{first.name}.{first.section}")
        return
    roff = subprocess.check_output(
        [lowdown, "-s", "-Tman", "--out-no-smarty", "--parse-no-super", "--parse-no-autolink",
         "-M", f"title={page.name.upper()}", "-M", f"section={page.section}",
         "-M", f"source=pmulua {version}"],
        input=Writer(page, pages, docdir).markdown(), encoding="utf-8")
    sys.stdout.buffer.write(polish(roff).encode())


if __name__ == "__main__":
    main(*sys.argv[1:])
