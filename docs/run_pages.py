"""Runs the code of the manual's pages. As a script, it also makes their pictures anew.

A picture that directly follows a block of code is the figure which that block draws.
"""

import re
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

DOCS = Path(__file__).resolve().parent
BLOCK = re.compile(
    r"```python\n(.*?)```\n(?:\n!\[[^]]*\]\((images/[^)]+)\))?", re.DOTALL
)


def run_page(page, save=False):
    """Run a page's blocks in one namespace, and return their number."""
    from matplotlib import pyplot

    blocks, names = BLOCK.findall(page.read_text(encoding="utf-8")), {}
    for code, picture in blocks:
        exec(compile(code, page.name, "exec"), names)
        if picture and save:
            pyplot.gcf().savefig(DOCS / picture, dpi=100)
        pyplot.close("all")
    return len(blocks)


if __name__ == "__main__":
    with TemporaryDirectory() as folder, chdir(folder):
        for page in sorted(DOCS.glob("*.md")):
            print(f"## {page.name}")
            run_page(page, save=True)
