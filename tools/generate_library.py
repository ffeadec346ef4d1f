#!/usr/bin/env python3
"""Write the codes and the rows of each library's table from its headers.

Usage: tools/generate_library.py FOLDER...

The folders are searched recursively, and a table whose headers they lack is left alone. The
README beside the tables describes their lines.
"""

import argparse
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from generate_catalogue import DATA

MARKER = "# The rest is written by tools/generate_library.py.\n"
COMMENT = r"/\*(?:[^*]|\*(?!/))*\*/"
# What a hook can pass on, on x86-64.
MOST_WORDS = 32
# These name arguments that are counts, whose width matters.
COUNTS = {"size", "run", "runs", "matrix", "batches"}
ARGUMENTS = {"stream", "handle", "communicator", "type", "output", "outputs", "layout", "root"}
STRUCT = r"typedef\s+(?:struct|union)\s*\w*\s*\{(?:[^{}]|\{[^{}]*\})*\}\s*(\w+)\s*;"

Lines = dict[str, list[str]]


@dataclass
class Function:
    name: str
    result: str
    comment: str
    # The name and the type of each argument that is passed in a word.
    words: dict[str, str]


def declared(header: str, prefix: str) -> Iterator[Function]:
    """Yield each function that a header declares."""
    prototype = (
        rf"(?P<comment>{COMMENT})?\s*^(?P<result>(?:[\w*]+(?:\([\d.]+\))?[ \t]+)*[\w*]+\**)\s+\*?"
        rf"(?P<name>{prefix}\w+)\s*\((?P<arguments>(?:{COMMENT}|[^;{{()/])*)\)\s*;"
    )
    for match in re.finditer(prototype, re.sub(r"(?<!:)//[^\n]*", "", header), re.MULTILINE):
        words = {}
        for argument in re.sub(COMMENT, "", match["arguments"]).split(","):
            parts = re.fullmatch(r"\s*(?:const )?(.*[\s*])(\w+)\s*(\[.*\])?\s*", argument, re.S)
            if parts and (kind := parts[1].strip() + (parts[3] or "")) not in ("float", "double"):
                words[parts[2]] = kind
        yield Function(match["name"], match["result"], match["comment"] or "", words)


def fact(key: str, value: str, function: Function, codes: dict[str, int]) -> str:
    """Turn the names of codes into numbers, and those of arguments into positions."""
    items = value.split(",")
    if key == "errors":
        documented = [name for name in items if re.search(rf"\b{name}\b", function.comment)]
        items = [str(codes[name]) for name in documented or items]
    elif key in COUNTS | ARGUMENTS:
        positions = list(function.words)
        narrow = {name for name, kind in function.words.items() if kind == "int" and key in COUNTS}
        items = [str(positions.index(name)) + "i" * (name in narrow) for name in items]
    return f"{key}={','.join(items)}" if value else key


def row(function: Function, lines: Lines, codes: dict[str, int], structs: set[str]) -> str:
    facts = {} if structs & set(function.words.values()) else {"words": str(len(function.words))}
    signature = f"{function.name}({','.join(function.words)})"
    for pattern, *given in map(str.split, lines["for"]):
        if re.match(pattern, signature):
            for key, _, value in (word.partition("=") for word in given):
                facts.pop(key.removeprefix("-"), None)
                if not key.startswith("-"):
                    facts[key] = value
    if "skip" in facts:
        return ""
    if len(function.words) > MOST_WORDS or re.search(r"float|double", function.result):
        raise SystemExit(f"a hook cannot pass {function.name} on")
    if lines["status"][0] not in function.result:
        facts.pop("errors", None)
    words = [fact(key, value, function, codes) for key, value in facts.items()]
    return " ".join(["call", function.name, *words]) + "\n"


def generate(table: Path, folders: list[Path]) -> None:
    head = table.read_text().partition(MARKER)[0]
    lines: Lines = {}
    for key, _, rest in (line.partition(" ") for line in head.splitlines()):
        lines.setdefault(key, []).append(rest)
    found = [
        next((path for folder in folders for path in sorted(folder.rglob(name))), None)
        for name in lines["headers"][0].split()
    ]
    if None in found:
        print(f"{table.name} is left alone: its headers are not there")
        return
    text = "\n".join(path.read_text(errors="replace") for path in found if path)
    codes: dict[str, int] = {}
    base = int(lines.get("first-code", ["0"])[0])
    for match in re.finditer(lines["codes"][0], text):
        number = match["number"]
        codes[match["name"]] = codes[number] if number in codes else base + int(number)
    names: dict[int, list[str]] = {}
    for name, code in codes.items():
        names.setdefault(code, []).append(name)
    body = [f"code {code} {' '.join(names[code])}\n" for code in sorted(names) if code]
    if "for" in lines:
        functions = {function.name: function for function in declared(text, lines["prefix"][0])}
        structs = set(re.findall(STRUCT, re.sub(COMMENT, "", text)))
        body += [row(functions[name], lines, codes, structs) for name in sorted(functions)]
    table.write_text(head + MARKER + "".join(body))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    folders: list[Path] = parser.parse_args().folders
    for table in sorted((DATA / "libraries").glob("*.txt")):
        generate(table, folders)


if __name__ == "__main__":
    main()
