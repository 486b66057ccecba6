"""Short vectors for kernels, in LLVM's generic types so that they compile for any processor.

Lanes support arithmetic and comparisons with each other and with scalars. Nothing is fused or
reordered, so results are the same on every processor.
"""

from typing import Any

from stagewise.native.jit import primitive


@primitive
def load(span: Any, start: int, count: int) -> Any:
    """`span[start : start + count]` as lanes; `count` is a constant."""


@primitive
def store(span: Any, start: int, lanes: Any) -> None:
    """Write lanes of the span's type from `span[start]` on."""


@primitive
def repeat(span: Any, value: float, count: int) -> Any:
    """`count` lanes that hold `value` in the span's type."""


@primitive
def where(mask: Any, chosen: Any, other: Any) -> Any:
    """`chosen` in the true lanes and `other` in the rest; one of them may be a scalar."""


@primitive
def convert(lanes: Any, span: Any) -> Any:
    """Integer lanes in the span's floating-point type."""


@primitive
def bits(lanes: Any) -> Any:
    """The bit patterns of float64 lanes."""


@primitive
def every(lanes: Any, step: int, first: int) -> Any:
    """`lanes[first::step]`, for constant `step` and `first`."""


@primitive
def gather(span: Any, indices: Any, start: int, count: int) -> Any:
    """`span[indices[start : start + count]]` for a span of unsigned indices."""


@primitive
def look_up(table: Any, picks: Any) -> Any:
    """`table[picks]`, for 16 bytes. LLVM makes one instruction of up to 32 picks."""


@primitive
def permute_bytes(lanes: Any, picks: Any) -> Any:
    """The lanes with their bytes in the order `picks`."""


@primitive
def mask_bits(mask: Any) -> Any:
    """An integer whose bit k says whether lane k is true."""


@primitive
def total(lanes: Any) -> Any:
    """The sum of the lanes."""


@primitive
def largest(lanes: Any) -> Any:
    """The largest of real lanes."""


@primitive
def running_sums(lanes: Any) -> Any:
    """Each integer lane plus those before it."""


@primitive
def last(lanes: Any) -> Any:
    """The last lane's value."""
