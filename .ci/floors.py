"""Print pip constraints that pin each dependency to its floor in pyproject.toml."""

import re
from pathlib import Path

text = (Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8")
for name, floor in re.findall(r'"([\w-]+)(?:\[[^]]*\])?>=([\d.]+)', text):
    if name != "setuptools":
        print(f"{name}=={floor}")
