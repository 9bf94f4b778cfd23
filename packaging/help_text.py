"""Reads sonde's commands and options from its own --help."""

import re
import subprocess
from dataclasses import dataclass, field

OPTION = re.compile(r"  (?:(-\w)(?:, )?|    )(--[\w-]+)?(?: (\S+(?: \S+)*))?  +(\S.*)")


@dataclass
class Option:
    spellings: list[str]
    argument: str  # "[X]" may be left out, and "[=X]" is never the next word
    help: str
    heading: str

    @property
    def needs_word(self) -> bool:
        return bool(self.argument) and not self.argument.startswith("[")


@dataclass
class Command:
    words: list[str]  # ["sonde", "lock", "report"]
    summary: str
    synopsis: str = ""
    description: list[str] = field(default_factory=list)
    options: list[Option] = field(default_factory=list)
    examples: list[str] = field(default_factory=list)
    children: list["Command"] = field(default_factory=list)

    @property
    def name(self) -> str:
        return " ".join(self.words)

    @property
    def runs_a_command(self) -> bool:
        return "[COMMAND" in self.synopsis

    def family(self) -> list["Command"]:
        """Itself and all below it."""
        return [self] + [member for child in self.children for member in child.family()]


def read_command(program: str, words: list[str], summary: str) -> Command:
    text = subprocess.run([program, *words[1:], "--help"], check=True, text=True,
                          stdout=subprocess.PIPE).stdout
    usage, *lines = text.splitlines()
    command = Command(words, summary, usage.removeprefix("Usage: " + " ".join(words)).strip())
    heading = ""
    for line in lines:
        if line in ("Options:", "Commands:") or (heading and re.fullmatch(r"\S.*:", line)):
            heading = line[:-1]
        elif not heading:
            command.description.append(line)
        elif not line:
            continue
        elif heading == "Examples":
            command.examples.append(line.strip())
        elif heading == "Commands":
            name, about = line.split(maxsplit=1)
            command.children.append(read_command(program, [*words, name], about))
        elif match := OPTION.fullmatch(line):
            spellings = [spelling for spelling in match.group(1, 2) if spelling]
            command.options.append(Option(spellings, match[3] or "", match[4], heading))
        elif command.options:
            command.options[-1].help += " " + line.strip()
    return command
