"""Tells apart the NVTX ranges of the user, of NCCL, and of PyTorch's `emit_nvtx`."""

import re
import struct

from gpuwhy.inputs.pytorch.activity import BACKWARD, MAX_NAME, Activity, range_name
from gpuwhy.inputs.pytorch.frames import Frame
from gpuwhy.trace.events import OF_PROCESS
from gpuwhy.trace.messages import is_librarys_range

#: As in "aten::mm, seq = 7, op_id = 81".
_OF_PYTORCH = re.compile(r"(.*?), (?:(?:stashed )?seq = (\d{1,18})|op_id = \d)")
_BACKWARD_NODE = re.compile(r"\w+Backward\d*")
#: An extended payload begins with its domain, its schema, its size and an offset.
_PAYLOAD = struct.Struct("<32xqq")


def add_range(
    activity: Activity, text: str, start: int, end: int, thread: int, payload: object = None
) -> None:
    name, own_thread, host = text[:MAX_NAME], thread & OF_PROCESS, activity.host
    if marked := _OF_PYTORCH.match(name):
        name, number = marked[1], int(marked[2] or -1)
        if name.startswith(BACKWARD) or _BACKWARD_NODE.fullmatch(name):
            host.backward_nodes.add(own_thread, start, end, number)
            return
        if "::" in name or name == "record_param_comms":
            activity.add_operator(own_thread, start, end, name, b"[]", number)
            return
    words = (0, 0)
    if not is_librarys_range(name):
        place = Frame("", 0, f"the NVTX range {re.sub(r'[0-9]+', 'N', name)!r}")
        host.functions.add(own_thread, start, end, activity.functions[place])
    elif isinstance(payload, bytes):
        words = _PAYLOAD.unpack_from(payload.ljust(_PAYLOAD.size, b"\0"))
    activity.recording.add_range(range_name(name), start, end, thread, words)
