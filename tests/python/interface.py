"""Lists gpuwhy's public interface, as one line for each thing that a user may rely on.

Adding to the interface only adds lines. Removing or changing a part of it takes a line away.
Run this file to print the list; test_released.py says when to save it.
"""

import inspect
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import click
import msgspec
from click.testing import CliRunner

import gpuwhy
from gpuwhy.cli.main import app
from gpuwhy.comparison.result import Comparison
from gpuwhy.diagnosis.inspection import Inspection
from gpuwhy.diagnosis.result import Diagnosis, Result
from gpuwhy.diagnosis.score import Score
from gpuwhy.profile.format import Profile
from gpuwhy.record.doctor import Health

HEADERS = Path(__file__).resolve().parents[2] / "harness/include/gpuwhy"
OUTPUTS = {
    "diagnosis": Result,
    "comparison": Comparison,
    "inspection": Inspection,
    "score": Score,
    "doctor": Health,
}


def commands() -> Iterator[str]:
    """Each command, argument and flag, with the values that it takes and its default."""
    for name, command in {"gpuwhy": app, **app.commands}.items():
        yield f"command {name}"
        arguments = [p for p in command.params if isinstance(p, click.Argument)]
        for position, argument in enumerate(arguments, 1):
            yield f"argument {name} {position}"
            if argument.nargs == -1:
                yield f"argument {name} {position}: may be repeated"
            if not argument.required:
                yield f"argument {name} {position}: may be left out"
        for option in (p for p in command.params if isinstance(p, click.Option)):
            for spelling in (*option.opts, *option.secondary_opts):
                yield from (f"flag {name} {spelling}: {fact}" for fact in _about_option(option))


def _about_option(option: click.Option) -> Iterator[str]:
    if option.is_flag:
        yield "takes no value"
    elif isinstance(option.type, click.Choice):
        yield from (f"takes {choice}" for choice in option.type.choices)
    else:
        number = isinstance(option.type, click.types.FloatParamType | click.types.IntParamType)
        yield f"takes {option.type.name.removesuffix(' range') if number else 'text'}"
    if option.multiple:
        yield "may be repeated"
    if not option.required:
        given = isinstance(option.default, str | int | float) and option.default is not False
        yield f"defaults to {option.default if given else 'nothing'}"


def rule_ids() -> Iterator[str]:
    listing = CliRunner().invoke(app, ["explain"], catch_exceptions=False).output
    return (f"rule {rule}" for rule in re.findall(r"^ {0,2}([a-z][\w-]*)  ", listing, re.M))


def _places(schema: dict, definitions: dict, path: str, within: tuple = ()) -> Iterator[tuple]:
    """Each place in a JSON document, with the schemas of the values that it may hold.

    Places go by their path, so that the classes behind them can be renamed and moved.
    """
    options = schema.get("anyOf", [schema])
    resolved = [definitions[o["$ref"].rpartition("/")[2]] if "$ref" in o else o for o in options]
    yield path, resolved
    for option in resolved:
        if any(option is outer for outer in within):
            continue
        parts = {f".{name}": part for name, part in option.get("properties", {}).items()}
        parts |= {f"[{i}]": part for i, part in enumerate(option.get("prefixItems", ()))}
        for key, step in {
            "items": "[]",
            "additionalProperties": ".*",
            "propertyNames": " key",
        }.items():
            if isinstance(option.get(key), dict):
                parts[step] = option[key]
        for step, part in parts.items():
            yield from _places(part, definitions, path + step, (*within, option))


def json_fields(name: str, kind: type, *, may_widen: bool) -> Iterator[str]:
    """Each field's types and its enumerated values, of which there may always be more.

    A field that gpuwhy reads back `may_widen` to further types. One that users' scripts read may
    not, as a null where there was always a number would break them.
    """
    schema = msgspec.json.schema(kind)
    for path, options in _places(schema, schema["$defs"], name):
        types = sorted({o.get("type", "enum" if "enum" in o else "any") for o in options})
        yield from (f"json {path}: {t}" for t in (types if may_widen else [" or ".join(types)]))
        for option in options:
            yield from (f"json {path} = {value}" for value in option.get("enum", ()))


def python_names() -> Iterator[str]:
    public = {name: getattr(gpuwhy, name) for name in gpuwhy.__all__}
    for name, thing in {**public, "Diagnosis.to_dict": Diagnosis.to_dict}.items():
        if inspect.isclass(thing):
            yield from (f"python {name}: is a {base.__name__}" for base in thing.__mro__[:-1])
            continue
        parameters = inspect.signature(thing).parameters.values()
        required = ", ".join(p.name for p in parameters if p.default is p.empty)
        yield f"python {name}({required})"
        for optional in (p for p in parameters if p.default is not p.empty):
            yield f"python {name}: takes {optional.name}={optional.default!r}"


def _declarations(source: str) -> Iterator[tuple[str, str]]:
    """The scope and the text of each public declaration in a header, without function bodies."""
    source = re.sub(r"//.*|^#.*", "", source, flags=re.M)
    source = re.sub(r"\)\s*:(\s*\w+\{[^{}]*\},?)+", ")", source)  # Constructors' initialisers.
    scopes: list[str] = []
    pending, depth, public = "", 0, True
    for token in re.split(r"([{}();]|\b(?:public|protected|private):)", source):
        text = " ".join(pending.split())
        opened = re.match(r"(template <.*> )?(namespace|struct|class) (\w+)", text)
        if depth == 0 and token in ("public:", "protected:", "private:"):
            public = token == "public:"
        elif depth == 0 and token == "}":
            scopes.pop()
            public = True
        elif depth == 0 and token == "{" and opened:
            yield "::".join(scopes), text
            scopes.append(opened[3])
            pending, public = "", opened[2] != "class"
        else:
            depth += (token in ("{", "(")) - (token in ("}", ")"))
            pending += token
            function = re.match(r"[^={]*\(.*?\)[\w ]*(?= \{)", text)
            if depth == 0 and (token == ";" or (token == "}" and function)):
                if public and text:
                    yield "::".join(scopes), function[0] if token == "}" else text
                pending = ""


def header_declarations() -> Iterator[str]:
    """What a case may use, and the order of each struct's fields, which initialisers rely on."""
    for header in sorted(HEADERS.glob("*.hpp")):
        fields: dict[str, list[str]] = {}
        for scope, text in _declarations(header.read_text()):
            text = re.sub(r" : public detail::\w+", "", text)
            if re.search(r"\bdetail\b|\boverride\b", f"{scope} {text}"):
                continue
            yield f"header {header.name} {scope or 'global'}: {text}"
            if "::" in scope and not re.search(r"\(|^using ", text):
                fields.setdefault(scope, []).append(re.split(r" =|\{", text)[0].split()[-1])
        for scope, names in fields.items():
            yield f"header {header.name} {scope}: starts with {names[0]}"
            for first, second in itertools.pairwise(names):
                yield f"header {header.name} {scope}: {second} follows {first}"


def current() -> list[str]:
    lines = [*commands(), *rule_ids(), *python_names(), *header_declarations()]
    for name, kind in OUTPUTS.items():
        lines += json_fields(name, kind, may_widen=False)
    return [*lines, *json_fields("profile", Profile, may_widen=True)]


if __name__ == "__main__":
    print(*current(), sep="\n")
