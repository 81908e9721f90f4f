# SPDX-License-Identifier: GPL-2.0-only
"""Writes the report's frame as C: the text before its rows, and the text after them.

Usage: embed.py DYGRAPHS LICENCE FILE... The files are page.html, the styles, and the scripts in
their order. If DYGRAPHS is empty, so is the frame.
"""

import base64
import hashlib
import re
import sys
from pathlib import Path


def read(path: str) -> str:
    return Path(path).read_text(encoding="utf-8")


def digest(text: str) -> str:
    """The page's policy allows these very texts, and nothing else."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def frame(dygraphs: str, licence: str, files: list[str]) -> list[str]:
    def joined(suffix: str) -> str:
        return "".join(read(path) for path in files if path.endswith(suffix))

    # A browser's tools would ask for the source map.
    library = re.sub(r"^//# sourceMappingURL=.*", "", read(dygraphs), flags=re.MULTILINE)
    parts = {"style": joined(".css"), "script": '"use strict";\n' + joined(".js"),
             "library": f"/* dygraphs\n\n{read(licence).replace('*/', '* /')}*/\n{library}"}
    for name, text in parts.items():
        if re.search("</script|</style|<!--", text, re.IGNORECASE):
            sys.exit(f"{sys.argv[0]}: the {name} holds text that would end its element")
    parts["policy"] = (f"default-src 'none'; script-src {digest(parts['library'])} {digest(parts['script'])};"
                       f" style-src {digest(parts['style'])}; img-src data:; base-uri 'none';"
                       " form-action 'none'")
    return [re.sub(r"@(\w+)@", lambda name: parts[str(name[1])], half)
            for half in joined(".html").split("@rows@\n")]


def main() -> None:
    dygraphs, licence, *files = sys.argv[1:]
    for name, text in zip(("head", "tail"), frame(dygraphs, licence, files) if dygraphs else ("", "")):
        print(f"static const char frame_{name}[] = \"\"")
        data = text.encode()
        for at in range(0, len(data), 100):
            print('"' + "".join(chr(byte) if 32 <= byte < 127 and byte not in b'"\\?' else f"\\{byte:03o}"
                                for byte in data[at:at + 100]) + '"')
        print(";")


if __name__ == "__main__":
    main()
