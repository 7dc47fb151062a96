"""Prints what PyTorch's own reader makes of an export: read-memory-viz.py _memory_viz.py FILE"""
import pickle
import pickletools
import runpy
import sys

reader = runpy.run_path(sys.argv[1])
with open(sys.argv[2], "rb") as file:
    raw = file.read()
snapshot = pickle.loads(raw)

# The viewer in the browser has an unpickler of its own, and needs a segment around every address.
known = "PROTO STOP MARK EMPTY_DICT EMPTY_LIST SETITEMS APPENDS BININT BININT1 BININT2 LONG1 BINUNICODE BINPUT LONG_BINPUT BINGET LONG_BINGET"
assert {opcode.name for opcode, _, _ in pickletools.genops(raw)} <= set(known.split())
for device, events in enumerate(snapshot["device_traces"]):
    spans = [(s["address"], s["address"] + s["total_size"]) for s in snapshot["segments"] if s["device"] == device]
    assert all(any(start <= e["addr"] and e["addr"] + e["size"] <= end for start, end in spans) for e in events)

print(reader["segsum"](snapshot))
print(reader["trace"](snapshot))
print(reader["memory"](snapshot, format_flamegraph=str))
