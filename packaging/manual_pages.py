"""A manual page for sonde, and one for each of its commands."""

from help_text import Command

INTRODUCTION = """sonde is a profiler and tracer for Linux. It takes perf's commands and flags,
and reads perf.data and trace.dat files. Every lost record, gap, cut stack and unknown value is
shown. The guides to each task are installed in share/doc/sonde."""

EXIT_STATUSES = {
    0: "Done, with warnings or without.",
    1: "Failed. The message names the file, the cause and what to do.",
    2: "The command line is wrong.",
    3: "With --strict: results were written, but the recording has lost data, a gap or damage.",
}


def escape(text: str) -> str:
    for plain, roff in ("\\", r"\e"), ("-", r"\-"), ("'", r"\(aq"), ("`", r"\(ga"), ("~", r"\(ti"):
        text = text.replace(plain, roff)
    return r"\&" + text if text.startswith(".") else text


def bold(text: str) -> str:
    return rf"\fB{escape(text)}\fR"


def description(command: Command) -> list[str]:
    """Indented lines are laid out by hand, and stay as they are."""
    lines = []
    for line in "\n".join(command.description).strip("\n").splitlines():
        if line.startswith(" "):
            lines += [".nf", escape(line), ".fi"]
        else:
            lines.append(escape(line) or ".PP")
    return "\n".join(lines).replace(".fi\n.nf\n", "").splitlines()


def options(command: Command) -> list[str]:
    lines, heading = [], "Options"
    for option in command.options:
        if option.heading != heading:
            heading = option.heading
            lines.append(f".SS {escape(heading)}")
        tag = ", ".join(map(bold, option.spellings))
        if option.argument:
            tag += ("" if option.argument.startswith("[=") else " ")
            tag += rf"\fI{escape(option.argument)}\fR"
        lines += [".TP", tag, escape(option.help)]
    return lines


def section(title: str, lines: list[str]) -> list[str]:
    return [f".SH {escape(title)}", *lines] if lines else []


def page(command: Command, version: str, synopses: list[Command], body: list[str]) -> str:
    name = "-".join(command.words)
    usages = "\n.br\n".join(f"{bold(each.name)} {escape(each.synopsis)}".strip()
                            for each in synopses)
    return "\n".join([f'.TH {name.upper()} 1 "" "sonde {version}" "sonde manual"', ".nh", ".ad l",
                      *section("NAME", [rf"{escape(name)} \- {escape(command.summary)}"]),
                      *section("SYNOPSIS", [usages]), *body, ""])


def command_page(command: Command, version: str) -> str:
    """A command such as `lock` shares its page with those below it."""
    leaves = [member for member in command.family() if not member.children]
    body = []
    for leaf in leaves:
        if leaf is command:
            body += section("DESCRIPTION", description(leaf)) + section("OPTIONS", options(leaf))
        else:
            body += section(leaf.name.upper(), description(leaf) + options(leaf))
    examples = [escape(example) for leaf in leaves for example in leaf.examples]
    body += section("EXAMPLES", [".nf", *examples, ".fi"])
    return page(command, version, leaves, body + section("SEE ALSO", [".BR sonde (1)"]))


def front_page(sonde: Command, version: str) -> str:
    commands = [line for child in sonde.children
                for line in (".TP", bold("-".join(child.words)) + "(1)", escape(child.summary))]
    statuses = [line for status, meaning in EXIT_STATUSES.items()
                for line in (".TP", str(status), escape(meaning))]
    statuses += [".PP", "record and stat return the status of the command that they ran."]
    return page(sonde, version, [sonde],
                section("DESCRIPTION", [escape(INTRODUCTION)]) + section("COMMANDS", commands)
                + section("EXIT STATUS", statuses))
