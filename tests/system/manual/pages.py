"""Reads the manual."""

import os
import re
from pathlib import Path

SOURCE = Path(os.environ["CT_SOURCE"])
PAGES = [SOURCE / "README.md", *sorted(SOURCE.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(text):
    lines = (re.sub(r"(^|\s)#.*", "", line).strip() for line in text.splitlines())
    return list(filter(None, re.sub(r"\\\n|(?<=\|\|)\n", " ", "\n".join(lines)).splitlines()))
