"""The kernels in a compiled program's text, and the bytes that each reads and writes.

Caches are ignored, an operand that a fused kernel takes twice counts twice, and a loop of unknown length counts once.
"""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

HEADER = re.compile(r"(ENTRY )?%(\S+) \(.*\{$")
INSTRUCTION = re.compile(r"\s+(ROOT )?%(\S+) = (.*?) ([a-z][\w-]*)\((.*?)\)(,.*)?$")
ARRAY = re.compile(r"(?:pred|[a-z]+(\d+))\[([\d,]*)\]")
NO_KERNEL = {"parameter", "constant", "bitcast", "tuple", "get-tuple-element", "partition-id", "after-all"}


class Instruction(NamedTuple):
    shape: str
    op: str
    operands: list[str]
    attributes: str
    is_root: bool


class Kernel(NamedTuple):
    name: str
    result: str  # its shape
    launches: int
    moved: int  # bytes, in all its launches


Computation = dict[str, Instruction]


def kernels(program: str) -> list[Kernel]:
    computations: dict[str, Computation] = {}
    for line in program.splitlines():
        if header := HEADER.match(line):
            current = computations["ENTRY" if header[1] else header[2]] = {}
        elif computations and (found := INSTRUCTION.match(line)):
            is_root, name, shape, op, operands, attributes = found.groups("")
            current[name] = Instruction(shape, op, re.findall(r"%([\w.\-]+)", operands), attributes, bool(is_root))
    return list(_kernels(computations, computations["ENTRY"], 1))


def _kernels(computations: dict[str, Computation], body: Computation, times: int) -> Iterator[Kernel]:
    for name, each in body.items():
        if each.op in NO_KERNEL or each.op.endswith("-done"):
            continue
        if each.op not in ("while", "call", "fusion"):
            result = each.shape.split("}")[0] if "cublas" in each.attributes else each.shape  # less its workspace
            read = sum(_bytes(body[operand].shape) for operand in set(each.operands))
            yield Kernel(name, each.shape, times, times * (read + _bytes(result)))
            continue
        inner = computations[re.search(r"(?:body|to_apply|calls)=%([\w.\-]+)", each.attributes)[1]]
        if each.op == "fusion":
            yield Kernel(name, each.shape, times, times * _moved_by_fusion(inner, each.shape))
        else:
            trips = re.search(r"known_trip_count\W+n\W+(\d+)", each.attributes)
            yield from _kernels(computations, inner, times * (int(trips[1]) if trips else 1))


def _moved_by_fusion(body: Computation, result: str) -> int:
    read = sum(_read(body, name) for name, part in body.items() if part.op == "parameter")
    updates = (part for part in body.values() if part.op == "dynamic-update-slice")
    untouched = sum(_bytes(part.shape) - _bytes(body[part.operands[1]].shape) for part in updates)
    return read + _bytes(result) - untouched


def _read(body: Computation, name: str) -> int:
    """All of an operand, unless it is only sliced."""
    whole, sliced = _bytes(body[name].shape), 0
    for user, each in body.items():
        if name not in each.operands or (each.op == "dynamic-update-slice" and each.operands[0] == name):
            continue
        if each.op in ("dynamic-slice", "slice", "gather") and each.operands[0] == name:
            sliced += _bytes(each.shape)
        elif each.op == "bitcast" and not each.is_root:
            sliced += _read(body, user)
        else:
            return whole
    return min(whole, sliced)


def _bytes(shape: str) -> int:
    arrays = ARRAY.findall(shape)
    return sum(int(bits or 8) // 8 * math.prod(int(n) for n in sizes.split(",") if n) for bits, sizes in arrays)
