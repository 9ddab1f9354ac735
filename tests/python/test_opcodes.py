"""The table of opcodes, against those that the toolkit's disassembler knows."""

import re
import subprocess

import pytest

from gpuwhy.model.code import KernelCode
from gpuwhy.profile.format import Code
from gpuwhy.record import native

# No CUDA compiler emits these: they are for graphics shaders, or for NVIDIA's own tools.
NOT_IN_KERNELS = re.compile(
    r"AL2P|ALD|AST|CSMTEST|FOOTPRINT|IPA|ISBERD|ISBEWR|LDTRAM|OUT|PIXLD|__HIR.*"
)
BYTES = 16


def opcodes_of(architecture, path):
    """An instruction's opcode is in its lowest 12 bits and bit 91, so this tries them all. The
    other bits make it unconditional, with no barriers to wait for."""
    rest = 7 << 12 | 0xFE2 << 104 | 1 << 115
    words = [opcode | high << 91 | rest for opcode in range(1 << 12) for high in (0, 1)]
    while True:
        path.write_bytes(b"".join(word.to_bytes(BYTES, "little") for word in words))
        command = [native.nvdisasm(), "-b", architecture, path]
        done = subprocess.run(command, capture_output=True, text=True)
        illegal = {int(at, 16) // BYTES for at in re.findall(r"address (0x\w+)", done.stderr)}
        if not illegal:
            return set(re.findall(r"/\*[0-9a-f]+\*/\s+(?:@\S+ )?(\w+)", done.stdout))
        words = [word for index, word in enumerate(words) if index not in illegal]


@pytest.mark.parametrize(
    "architecture", ["SM75", "SM80", "SM86", "SM89", "SM90a", "SM100a", "SM103a", "SM120a"]
)
def test_every_opcode_of_an_architecture_is_known(architecture, tmp_path):
    names = sorted(opcodes_of(architecture, tmp_path / "words.bin"))
    assert len(names) > 120
    ops = KernelCode(Code([f"{name} R0" for name in names]), {}, None).ops
    unknown = [op.opcode for op in ops if op.is_unknown]
    assert [name for name in unknown if not NOT_IN_KERNELS.fullmatch(name)] == []
