"""Completion of commands, options and event names, for bash and zsh."""

from pathlib import Path
from shlex import quote

from help_text import Command, Option


def fill(template: str, marker: str, parts: list[str]) -> str:
    return Path(__file__).with_name(template).read_text().replace(marker, "\n".join(parts))


def takes_events(option: Option) -> bool:
    """Those of this machine, and not those of a recording."""
    return "sonde list" in option.help


def bash_case(command: Command) -> str:
    def spellings(options: list[Option]) -> list[str]:
        return [spelling for option in options for spelling in option.spellings]

    lists = {
        "commands": [child.words[-1] for child in command.children],
        "options": spellings(command.options),
        "valued": spellings([option for option in command.options if option.needs_word]),
        "events": spellings([each for each in command.options if takes_events(each)]),
        "runs": ["yes"] if command.runs_a_command else [],
    }
    settings = [f"\t\t\t{name}={quote(' '.join(words))}\n"
                for name, words in lists.items() if words]
    return f"\t\t{quote(command.name)})\n{''.join(settings)}\t\t\t;;"


def bash(sonde: Command) -> str:
    return fill("completion.bash.in", "@CASES@", list(map(bash_case, sonde.family())))


def zsh_escape(text: str) -> str:
    return "".join("\\" + letter if letter in "\\[]:" else letter for letter in text)


def zsh_specs(option: Option) -> list[str]:
    actions = {"FILE": "_files", "DIR": "_files -/", "FOLDER": "_files -/", "PIDS": "_pids",
               "SCRIPT": "_files", "PATH": "_files"}
    action = "_sonde_events" if takes_events(option) else actions.get(option.argument, " ")
    value = f":{zsh_escape(option.argument)}:{action}" if option.argument else ""
    specs = []
    for spelling in option.spellings:
        joint = ""
        if option.needs_word:
            joint = "=" if spelling.startswith("--") else "+"
        elif option.argument:
            joint = "=-" if spelling.startswith("--") else "-"
        optional = ":" if option.argument and not option.needs_word else ""
        specs.append(f"*{spelling}{joint}[{zsh_escape(option.help)}]{optional}{value}")
    return specs


def zsh_function(command: Command) -> str:
    function = "_" + "_".join(command.words)
    if command.children:
        choices = " ".join(quote(f"{child.words[-1]}:{child.summary}")
                           for child in command.children)
        body = (f"local -a choices=({choices})\n"
                "\tif ((CURRENT == 2)); then\n\t\t_describe command choices\n"
                f"\telif (($+functions[{function}_$words[2]])); then\n"
                f"\t\tshift words\n\t\t((CURRENT--))\n\t\t{function}_$words[1]\n\tfi")
    else:
        specs = [spec for option in command.options for spec in zsh_specs(option)]
        specs += (["(-):command:_command_names -e", "*::argument:_normal"]
                  if command.runs_a_command else ["*:file:_files"])
        body = " \\\n\t\t".join(["_arguments -s -S", *map(quote, specs)])
    return f"{function}() {{\n\t{body}\n}}\n"


def zsh(sonde: Command) -> str:
    return fill("completion.zsh.in", "@FUNCTIONS@", list(map(zsh_function, sonde.family())))
