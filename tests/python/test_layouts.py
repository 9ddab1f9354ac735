"""What C++ and Python must both spell out is spelled alike.

Binary layouts and bit masks need no test, as Python takes them from gpuwhy._sass. The journal's
records and the machine's stages cannot come from there: `gpuwhy doctor` uses them, and must work
where no compiled part loads.
"""

import re

import msgspec
import pytest
from msgspec import inspect as mi
from support import ROOT

from gpuwhy.profile import cases, format
from gpuwhy.record import journal, machine, own_case
from gpuwhy.record.program.supervisor import Rerun
from gpuwhy.record.program.targets import as_json_lines, scope
from gpuwhy.trace.launches import Traced
from gpuwhy.trace.shape import Launch


def source(path):
    return re.sub(r"//.*", "", (ROOT / "harness" / path).read_text())


def declared_structs():
    """Name -> member -> its C++ type."""
    structs = {}
    for name, body in re.findall(r"(?ms)^struct (\w+) {(.*?)^};", source("profile/records.hpp")):
        members = re.sub(r".*operator<=>.*| = [^,;]+|{}", "", body)
        declarations = re.findall(r"\s*(.+?) (\w+(?:,\s+\w+)*);", members)
        structs[name] = {
            member: kind for kind, names in declarations for member in re.findall(r"\w+", names)
        }
    return structs


STRUCTS = declared_structs()
PYTHON = {
    name: struct
    for name, struct in vars(journal).items()
    if isinstance(struct, type) and issubclass(struct, msgspec.Struct) and name != "Record"
} | {"Parameter": format.Parameter, "Flaw": cases.Flaw}
NESTED_AS_DICTIONARY = STRUCTS.keys() - PYTHON.keys()
JSON_TYPES = {
    r"bool": mi.BoolType,
    r"double": mi.FloatType,
    r"int|unsigned|std::(size_t|u?int\d+_t)": mi.IntType,
    r"std::string": (mi.StrType, mi.LiteralType),
    r"Dim": mi.TupleType,
    r"PerInstruction|Pointers": mi.ListType,
}


def can_hold(python, cpp):
    """Whether msgspec's type takes the JSON that nlohmann::json makes of a C++ type."""
    if isinstance(python, mi.UnionType):
        (inner,) = (one for one in python.types if not isinstance(one, mi.NoneType))
        optional = re.fullmatch(r"std::optional<(.*)>", cpp)
        # A double that is not finite is written as null.
        return can_hold(inner, optional[1]) if optional else cpp == "double"
    if items := re.fullmatch(r"std::vector<(.*)>", cpp):
        return isinstance(python, mi.ListType) and can_hold(python.item_type, items[1])
    if values := re.fullmatch(r"std::map<std::string, (.*)>", cpp):
        return isinstance(python, mi.DictType) and can_hold(python.value_type, values[1])
    if cpp in NESTED_AS_DICTIONARY:
        return isinstance(python, mi.DictType) and all(
            can_hold(python.value_type, kind) for kind in STRUCTS[cpp].values()
        )
    if cpp in STRUCTS:
        return isinstance(python, mi.StructType) and python.cls is PYTHON[cpp]
    return any(re.fullmatch(c, cpp) and isinstance(python, p) for c, p in JSON_TYPES.items())


@pytest.mark.parametrize("name", PYTHON)
def test_a_record_has_the_same_fields_and_types_in_both_languages(name):
    fields = {field.encode_name: field.type for field in mi.type_info(PYTHON[name]).fields}
    assert fields.keys() == STRUCTS[name].keys()
    assert [key for key, kind in STRUCTS[name].items() if not can_hold(fields[key], kind)] == []


def test_every_member_of_a_record_is_serialised():
    macros = r"(?m)^(?:GPUWHY_FIELDS|NLOHMANN_DEFINE_TYPE\w+)\((\w+),([^)]*)\)"
    listed = re.findall(macros, source("profile/journal.cpp"))
    serialised = {name: re.findall(r"\w+", members) for name, members in listed}
    assert serialised == {name: list(members) for name, members in STRUCTS.items()}


def test_python_decodes_every_type_of_record_that_is_written():
    written = re.findall(r"(?m)^GPUWHY_RECORD\((\w+)\)", source("profile/journal.cpp"))
    decoded = [struct.tag for struct in mi.type_info(journal._DECODER.type).types]
    assert sorted(decoded) == sorted(written)


def test_a_target_holds_only_what_a_launch_call_tells():
    launch = Launch((1, 2, 3), (4, 5, 6), 32, 100, 7, 8, symbol="my kernel")
    traced = Traced(
        format.Kernel(
            id="k1", name="", launches=1, launch=launch.shape(), occurrence=9, in_graph=True
        ),
        launch,
    )
    (line,) = as_json_lines([traced, traced]).splitlines()
    called = Launch((1, 2, 3), (4, 5, 6), dynamic_shared=7, symbol="my kernel")
    expected = journal.Target(
        scope(traced),
        9,
        called,
        in_graph=True,
        alike=[],
        is_sampled=False,
        seconds=0,
        needs_all_counters=False,
    )
    assert msgspec.json.decode(line, type=journal.Target) == expected


def test_the_machine_is_checked_in_the_stages_that_python_expects():
    stages = re.findall(r'(?:stage = |pass_on_to\()"(\w+)"', source("collect/machine.cpp"))
    assert tuple(stages) == machine.STAGES


def test_every_kind_of_the_supervisors_notes_is_reported():
    kinds = re.findall(r'{"(\w+)", &\w+}', source("rerun/notes.hpp"))
    clues = Rerun(None, {kind: [f"<{kind}>"] for kind in kinds}).clues
    assert sorted(re.findall(r"<(\w+)>", clues)) == sorted(kinds)
    assert len(kinds) == 4
    (fatal,) = re.findall(r'Status{"rerun", "(\w+)"', source("rerun/main.cpp"))
    assert Rerun(None, {fatal: ["why"]}).why_impossible == "why"


def test_the_harness_holds_the_text_by_which_it_is_recognised():
    assert f'"{own_case._MARK.decode()}' in source("bench/main.cpp")
