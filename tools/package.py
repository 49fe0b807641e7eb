"""Build the plugin zip. The QGIS plugin repository accepts it only with all four contact fields."""

from __future__ import annotations

import argparse
import re
import shutil
import tempfile
from configparser import ConfigParser
from pathlib import Path

from .checkout import PACKAGE, ROOT

SHIPPED = (
    "__init__.py",
    "plugin.py",
    "metadata.txt",
    "LICENSE",
    "README.md",
    "algorithms",
    "panel",
    "core",
    "icons",
    "models",
    "docs",
)
CONTACTS = "repository", "tracker", "homepage", "email"
_PAGE = (
    '<!DOCTYPE html><html lang="en"><meta charset="utf-8"><title>PolSAR Transfer</title><style>'
    "body{font:15px/1.5 sans-serif;max-width:60em;margin:2em auto;padding:0 1em}img{max-width:100%}"
    "table{border-collapse:collapse}td,th{border:1px solid #ccc;padding:.2em .6em}pre{overflow-x:auto}</style>"
)


def copy_plugin(parent: Path) -> Path:
    folder = parent / PACKAGE
    folder.mkdir(parents=True)
    for name in SHIPPED:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__", ".*"))
        else:
            shutil.copy(ROOT / name, folder)
    return folder


def build_zip(destination: Path, contacts: dict[str, str]) -> Path:
    with tempfile.TemporaryDirectory() as scratch:
        folder = copy_plugin(Path(scratch))
        metadata = ConfigParser()
        metadata.optionxform = str
        metadata.read(folder / "metadata.txt", encoding="utf-8")
        metadata["general"].update({key: value.replace("%", "%%") for key, value in contacts.items()})
        with (folder / "metadata.txt").open("w", encoding="utf-8") as file:
            metadata.write(file, space_around_delimiters=False)
        _render_manual(folder)
        return Path(
            shutil.make_archive(
                str(destination / f"{PACKAGE}-{metadata['general']['version']}"), "zip", scratch, PACKAGE
            )
        )


def _render_manual(folder: Path) -> None:
    """The Help button needs pages that a browser can show."""
    import markdown

    for page in list(folder.rglob("*.md")):
        text = re.sub(r"(\]\([\w/.-]+)\.md\b", r"\1.html", page.read_text(encoding="utf-8"))
        html = markdown.markdown(text, extensions=["tables", "fenced_code", "toc"])
        page.with_suffix(".html").write_text(_PAGE + html, encoding="utf-8")
        if page.parent != folder:
            page.unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=ROOT / "dist", help="the folder for the zip")
    for name in CONTACTS:
        parser.add_argument(f"--{name}")
    options = parser.parse_args()
    options.homepage = options.homepage or options.repository
    contacts = {name: value for name in CONTACTS if (value := getattr(options, name))}
    print(build_zip(options.output.resolve(), contacts))
    if absent := [f"--{name}" for name in CONTACTS if name not in contacts]:
        print(f"It installs as it is. To publish it, build it with {', '.join(absent)}.")


if __name__ == "__main__":
    main()
