"""The vocabulary in which an instruction set is described.

A description is data: types, counts and the spelling of single expressions. Templates own all
control flow, and ask a description what it can do, never what it is called.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tilewright_tools.isa.outer import MatrixUnit


class Spelling(str):
    """A C expression with numbered placeholders, which calling it fills in.

    The comment on each field of this type names its operands in order, as in `(pointer, vector)`.
    """

    __slots__ = ()

    def __call__(self, *operands: object) -> str:
        return self.format(*operands)


@dataclass(frozen=True)
class Element:
    """A type of number in memory."""

    name: str
    c_type: str
    bytes: int


F32 = Element("f32", "float", 4)
F16 = Element("f16", "uint16_t", 2)
I8 = Element("i8", "int8_t", 1)
U8 = Element("u8", "uint8_t", 1)
I16 = Element("i16", "int16_t", 2)
I32 = Element("i32", "int32_t", 4)


@dataclass(frozen=True)
class Access:
    """Moves a vector to and from unaligned memory, converting if the element types differ."""

    load: Spelling  # (pointer)
    store: Spelling  # (pointer, vector)
    in_software: bool = False  # The conversion takes many instructions.
    load_first: Spelling | None = None  # As in Vector, for elements that are converted.


@dataclass(frozen=True)
class Vector:
    """A register of `lanes` elements."""

    element: Element
    lanes: int
    c_type: str
    zero: str
    splat: Spelling  # (float value)
    broadcast: Spelling  # (pointer to one element)
    add: Spelling  # (a, b)
    multiply: Spelling  # (a, b)
    at_least: Spelling  # (vector, bound): a NaN lane stays NaN
    at_most: Spelling  # (vector, bound): a NaN lane stays NaN
    memory: Mapping[Element, Access]
    from_lanes: Spelling | None = None  # (a value for each lane)
    greater: Spelling | None = None  # (a, b): NaN if either is. None if at_least does that.
    unzips: tuple[Spelling, ...] = ()  # (a, b): the even lanes of both, and then the odd lanes
    thirds: tuple[Spelling, ...] = ()  # (a, b, c): every third lane of them, from lane 0, 1 and 2
    swaps: tuple[Spelling, ...] = ()  # (vector): lane i takes lane i ^ 1, i ^ 2, and i ^ 4 if any
    # (a, b): the stages that take `lanes` vectors, a pair at a time, to one vector of their sums.
    pair_sums: tuple[Spelling, ...] = ()
    # (pointer to a byte for each lane, a, b): a where that byte is not zero, and elsewhere b.
    where_set: Spelling | None = None
    # (pointer, count): loads only that many lanes, if the hardware can. The others are zero.
    load_first: Spelling | None = None
    store_first: Spelling | None = None  # (pointer, count, vector): None unless it is fast

    def load(self, pointer: str) -> str:
        return self.memory[self.element].load(pointer)

    def store(self, pointer: str, vector: str) -> str:
        return self.memory[self.element].store(pointer, vector)


@dataclass(frozen=True)
class FloatMath:
    """What functions such as exp need, beyond the words of `floats`. See common/math.j2."""

    floats: Vector
    subtract: Spelling  # (a, b)
    multiply_add: Spelling  # (a, b, c): a * b + c
    multiply_subtract: Spelling  # (a, b, c): c - a * b
    fused: bool  # Whether those two round only once.
    divide: Spelling  # (a, b): within 2 ulp if b is a normal float below 2^126, and 0 if b is inf
    abs: Spelling  # (vector)
    select_less: Spelling  # (a, b, where a < b, elsewhere)
    # (vector): moves the low nine bits of each lane to its sign and exponent, and clears the rest.
    power_of_two: Spelling
    sum: Spelling  # (vector): of its lanes, as a float
    greatest: Spelling  # (vector): its greatest lane, which may or may not be a NaN that it holds
    overwrites_addend: bool = False  # So a multiply_add has to copy a constant that it adds.
    reciprocal: Spelling | None = None  # (vector): as exact as `divide` must be, and faster
    # An ISA has both of these or neither. They take any size, and so spare e^x its clamps.
    fraction: Spelling | None = None  # (vector): less its nearest integer, or 0 for an infinity
    scale: Spelling | None = None  # (vector, whole numbers n): times 2^n


@dataclass(frozen=True)
class LaneFeed:
    """Feeds a multiply from the lanes of a register, so that one load serves several broadcasts."""

    lanes: int
    c_type: str
    load: Spelling  # (pointer to `lanes` values)
    steps: tuple[Spelling, ...]  # (accumulator, values, operand, lane)
    scratch_registers: int = 0  # Holds the broadcast lane, if that takes a separate shuffle.


@dataclass(frozen=True)
class Multiply:
    """A multiply-accumulate of one broadcast value with each lane of an operand register.

    A widening instruction covers part of the operand, so there is a step for each accumulator that
    the operand feeds, from its lowest lanes up.
    """

    operand: Vector
    accumulator: Vector
    steps: tuple[Spelling, ...]  # (accumulator, broadcast value, operand)
    scratch_registers: int = 0  # Holds the product, if multiply and add are separate.
    by_lane: LaneFeed | None = None


@dataclass(frozen=True)
class Narrowing:
    """The steps from four registers of floats to one of bytes.

    Pack instructions work within each 128-bit part of a register, so a part of the result holds
    four values from each source register in turn. A `word` operand is a uint32 that is filled with
    copies of an 8-bit or 16-bit value.
    """

    c_type: str
    int16_type: str
    # (floats): rounds to nearest even. Outside int16, it only has to saturate alike.
    round: Spelling
    rounds_large_values: bool  # If not, `round` is wrong for large positive values.
    to_int16: Spelling  # (integers, integers, word): saturates, and adds the word, saturating
    to_uint8: Spelling  # (int16, int16): saturates
    # (integers, integers): int16, where each lane has its low 16 bits of the first and the second.
    zip_low_halves: Spelling
    add: Spelling  # (bytes, word): wraps
    at_most: Spelling  # (bytes, word): unsigned
    in_order: Spelling  # (bytes): puts each register's values together
    # Keyed by a size above 8 bytes. (pointer, bytes, index): stores that piece.
    store_piece: Mapping[int, Spelling]
    # As to_int16, but from the low 16 bits of each lane. It is set where converting between floats
    # and integers is slower than adding floats.
    low_halves_to_int16: Spelling | None = None
    # As store_piece, with a last operand that counts the bytes to store. Empty without masks.
    store_first: Mapping[int, Spelling] = field(default_factory=dict)


@dataclass(frozen=True)
class Integers:
    """A register of int32, with as many lanes as `floats`. Its arithmetic wraps."""

    floats: Vector
    c_type: str
    zero: str
    splat: Spelling  # (value)
    load: Spelling  # (pointer)
    add: Spelling  # (a, b)
    subtract: Spelling  # (a, b)
    multiply: Spelling  # (a, b)
    to_floats: Spelling  # (integers)
    from_floats: Spelling  # (floats of magnitude below 2^22): rounded to nearest even
    store: Spelling  # (pointer, integers)
    load_as_int16: Spelling  # (pointer to int8): fills a register, or gives one value to one lane
    load_parts: Spelling | None = None  # (a pointer for each 16 bytes). None if it has no more.
    narrowing: Narrowing | None = None  # None if there is one lane.


@dataclass(frozen=True)
class Feed:
    """One way to bring values of A to a matrix product: broadcast, or a register read by lane."""

    c_type: str
    load: Spelling  # (a pointer into each of the product's m rows)
    steps: tuple[Spelling, ...]  # (accumulator, a, b), for each step along k that a load serves


@dataclass(frozen=True)
class Product:
    """A matrix multiply-accumulate: one accumulator gains an m x k block times a k x n block."""

    m: int
    n: int
    k: int
    a: Element
    feeds: tuple[Feed, ...]  # The one whose load serves the most steps comes first.
    b_type: str
    # For each type of weights in memory, the consecutive B registers that one load gives.
    decoders: Mapping[Element, tuple[Spelling, ...]]  # (pointer)
    floats: Vector  # The type of one vector of an output row.
    integers: Integers | None = None  # That vector before scaling, if the sums are integers.
    # (`floats.lanes / n` accumulators that lie side by side): gives one output vector for each of
    # the m rows.
    to_rows: tuple[Spelling, ...] = (Spelling("{0}"),)
    accumulator: Vector | None = None  # Set only if the lanes of an accumulator run along k.
    sum_type: str = ""  # The C type of an accumulator, if it differs from its vector's.
    # Sums pairs of terms in saturating int16, so the packer must prove every pair safe.
    saturates: bool = False
    # (accumulator, accumulator): the sums of the first's neighbouring lanes, and then the second's.
    add_neighbours: Spelling | None = None
    # For a multiply of several instructions: those before the final addition. The first takes
    # (a, b), the others take the previous result, and the feeds' steps take (accumulator, result).
    # A whole row goes through each stage before the next, which is 10% faster on Zen 3.
    term_stages: tuple[Spelling, ...] = ()
    # (pointer): takes the place of the feed's load, where two rows of A take turns every k values.
    interleaved_load: Spelling | None = None
    # (accumulator, a, b, lane): a step of the first feed, as a statement that keeps its place among
    # those of the ISA's SplitLoad. Around an intrinsic that is held there, GCC copies registers.
    ordered_step: Spelling | None = None
    # (pointer): the last feed's load where a row of floats ends within a step. It adds zeros.
    load_last: Spelling | None = None
    for_one_row: "Product | None" = None  # Reads the same layouts, if m is more than 1.
    scratch_registers: int = 0


@dataclass(frozen=True)
class BytePairs:
    """A multiply of uint8 by int8 that adds pairs of products in int16, and saturates.

    The activations stay bytes, but the packer has to give it weights with which it is exact.
    """

    term: Spelling  # (a, b): the sums of pairs of products, of type `sum_type`
    sum_type: str  # Its operator + adds lanes of int16.
    join: Spelling  # (int16 sums, int16 factors): scales the two parts' sums and adds them in int32


@dataclass(frozen=True)
class Interleaving:
    """Moves the bytes of pixels that each fill half a register of Dot's integers."""

    # (pointer, pointer): each channel's two bytes, side by side. Of the runs of eight channels, the
    # even ones come first.
    load: Spelling
    # (a, b): each lane takes the low 16 bits of its value in both, or else the high 16 bits.
    halves: tuple[Spelling, Spelling]
    in_order: Spelling  # (result of Narrowing.to_uint8): gives each of its operands one half
    store: Spelling  # (pointer, bytes, index): one of the halves


@dataclass(frozen=True)
class Dot:
    """A multiply-accumulate within lanes: each sum gains the k products in its own 32 bits.

    Both operands have the type of `integers`, and are filled by picking bytes from a window of 16.
    """

    integers: Integers
    k: int
    a: Element  # The type of the activations. The weights have the same width, and are signed.
    step: Spelling  # (accumulator, a, b)
    window: Spelling  # (pointer to 16 bytes)
    pick: Spelling  # (window, order): for each byte of order, that byte of the window, or 0 for 128
    # True if an operand holds every lane's first value and then every lane's second. Otherwise each
    # lane's values lie together.
    planar: bool = False
    sum_type: str = ""  # As in Product.
    byte_pairs: BytePairs | None = None
    by_lane: Spelling | None = None  # (accumulator, a, b, lane): every sum takes that lane of b
    # As Bytes.zips, for elements of 1 and 2 bytes. Empty unless some multiply here takes bytes.
    zips: Mapping[int, tuple[Spelling, Spelling]] = field(default_factory=dict)
    interleaving: Interleaving | None = None


@dataclass(frozen=True)
class Quad:
    """Adds to each pixel's sum the products of four weights with its bytes in four rows of input.

    The four rows are loaded into a list of values. Each stage replaces that list, for example by
    interleaving the rows, and then each step adds to one register of sums. A stage takes (values,
    weights), which are both lists, and a step takes (values, weights, sum).

    Within each 16 pixels, the first four are in the first register of sums, the next four in the
    second, and so on. Narrowing puts them back in order.
    """

    pixels: int
    a: Element  # The type of the activations.
    integers: Integers
    load: Spelling  # (pointer to `pixels` bytes)
    weights: tuple[Spelling, ...]  # (pointer to four int8)
    stages: tuple[tuple[Spelling, ...], ...]
    steps: tuple[Spelling, ...]  # One for each sum.
    saturates: bool = False  # As in Product.
    sum_type: str = ""  # As in Product.
    scratch_registers: int = 6  # Hold the values and any constant.

    @property
    def across_rows(self) -> bool:
        """Whether the lanes hold different output rows of one pixel, each with its own weights.

        There is then one value, which `load` takes from a vector of 16 bytes.
        """
        return self.pixels < self.integers.floats.lanes


@dataclass(frozen=True)
class BlockProduct:
    """As Product, for weights of 4 or 8 bits whose sums are scaled after each block of k."""

    bits: int
    m: int
    n: int
    k: int
    a: Element
    feed: Feed  # Its load takes one pointer, since the m rows take turns in memory.
    load: Spelling  # (pointer): the weights of as many steps as there are operands
    operands: tuple[Spelling, ...]  # (what was loaded): B in each of those steps
    signed: bool  # Otherwise each weight is 8 or 128 too high, which the start of a sum removes.
    sum_type: str
    factor: int = 1  # An operand holds each weight times this.
    high_in_place: Spelling | None = None  # (what was loaded): 16 times the last operand, for less
    term: Spelling | None = None  # (a, b): if set, the feed's steps take (accumulator, term)
    # (start, sums): set where a column's sums are two lanes of int16. It adds both to the start.
    widen: Spelling | None = None
    join: Spelling | None = None  # (sums, sums): set where they are two lanes of int32
    halves: tuple[Spelling, ...] = ()  # (floats, floats): if m is 2, both low halves, and both high
    for_one_row: "BlockProduct | None" = None
    ordered_step: Spelling | None = None  # As in Product.
    ordered_operands: tuple[Spelling, ...] = ()  # (result, what was loaded): likewise statements


@dataclass(frozen=True)
class Blocks:
    """What products with weights in blocks need, on the widest vectors."""

    integers: Integers
    products: tuple[BlockProduct, ...]  # One for each number of bits.
    load_int8: Spelling  # (pointer): widens a value into each lane of `integers`
    load_high_halves: Spelling  # (pointer to uint16): likewise, but into the high 16 bits
    round: Spelling  # (floats below 2^15): to nearest even, in the low 16 bits of each lane
    to_bytes: Spelling  # (the results of `round` for 16 values that fit int8)
    # Broadcasting a float takes a vector unit, so A comes with a copy for each lane.
    spreads_headers: bool = False


@dataclass(frozen=True)
class Quantizer:
    """Finds the range of floats, and quantizes them without dividing."""

    floats: Vector
    # (a, b). `lower` need only be right if either is negative, and `higher` if either is positive.
    # At least one of the two passes on any given NaN.
    lower: Spelling
    higher: Spelling
    least: Spelling  # (floats): `lower` over all lanes
    greatest: Spelling  # (floats)
    multiply_add: Spelling  # (c, a, b): rounds only once
    # (pointer, zero point, four vectors of magnitude below 2^14): rounds them to nearest even, adds
    # the zero point, and saturates to int8.
    store: Spelling

    @property
    def limits_keep_nan(self) -> bool:
        """Whether the plain minimum and maximum of `floats` give NaN if either operand is NaN."""
        return self.lower == self.floats.at_most


@dataclass(frozen=True)
class ByteSums:
    """Adds up int8 or uint8, by which the mappings are keyed, in a register of int16."""

    load: Mapping[Element, Spelling]  # (pointer): a byte for each lane
    add_pairs: Mapping[Element, Spelling]  # (sums, bytes): each lane gains its own two bytes
    widen: tuple[Spelling, Spelling]  # (sums): the first half of them as int32, and the second
    # (int32 sums, bytes): each lane gains its own four bytes. Empty unless that is one instruction.
    add_quads: Mapping[Element, Spelling] = field(default_factory=dict)


@dataclass(frozen=True)
class Bytes:
    """A register as packers see it: `parts` parts of 16 bytes, which shuffles never cross."""

    c_type: str
    parts: int
    load: Spelling  # (pointer)
    load_parts: Spelling  # (a pointer for each part)
    load_half_parts: Spelling  # The same, but only the low eight bytes of each.
    store: Spelling  # (pointer, bytes)
    # Keyed by the size of an element. (a, b): interleaves their low halves, or their high halves.
    zips: Mapping[int, tuple[Spelling, Spelling]]
    # (int8 pointer, value): loads a register of int16, and subtracts the value from each.
    widen_less: Spelling
    integers: Integers
    divide: Spelling  # (floats, floats), correctly rounded
    store_narrowed: Spelling  # (pointer, the integer registers of 16 values): saturates to int8
    sums: ByteSums
    # (bytes, order): picks by the low four bits of each order, and complements if bit 4 is set.
    reorder: Spelling | None = None
    quantizer: Quantizer | None = None


@dataclass(frozen=True)
class ByteMath:
    """Arithmetic on a register of bytes, which has as many values as four of `integers`.

    A pair of spellings gives the low half of the values and then the high half. As in Narrowing,
    that is within each 128-bit part.
    """

    integers: Integers  # With as many lanes as the ISA's FloatMath.
    load: Spelling  # (pointer)
    splat: Spelling  # (value)
    centre_uint8: tuple[Spelling, ...]  # (bytes, zero point): their differences, in int16
    centre_int8: tuple[Spelling, ...]
    products: tuple[Spelling, ...]  # (int16, int16): in int32
    weighted_sums: tuple[Spelling, ...]  # (int16, int16, a weight for each from 0 to 32767)
    to_int8: Spelling  # (int16, int16): saturates
    # (uint8 pointer, flip): four vectors of 2^23 + (byte ^ flip), in the order of memory.
    to_floats: tuple[Spelling, ...]
    divide: Spelling  # (floats, floats), correctly rounded
    look_up: Spelling | None = None  # (pointer to 256 uint8, bytes): None unless it beats a loop


@dataclass(frozen=True)
class SplitLoad:
    """Loads a register in halves, each of which an in-order core can issue beside a multiply.

    These are statements that compilers neither merge nor reorder. They take variables: a vector of
    any type, a uint64_t, and a pointer or uintptr_t. They do not wait for the kernel's own stores.
    """

    low: Spelling  # (vector, pointer): fills the low half, and moves the pointer past it
    high: Spelling  # (word, pointer): the same, into a general register
    low_at: Spelling  # (vector, pointer, constant offset): these two leave the pointer as it is
    high_at: Spelling
    copy: Spelling  # (vector, vector): to the first
    insert: Spelling  # (vector, word): makes the word the high half
    # (vector), (word): does nothing, but keeps its place among the others. Arithmetic stays between
    # a hold of one of its operands and a hold of its result.
    hold: Spelling
    hold_word: Spelling


@dataclass(frozen=True)
class Shuffles:
    """Arranges the pixels of a row in the lanes of `vector`, which has 16 bytes."""

    vector: Vector
    load_split: Spelling  # (pointer, n): loads n vectors, and deals elements to them in turn
    part: Spelling  # (result of load_split, index): one of those vectors
    load_lane: Spelling  # (pointer): fills the first lane
    shift_in: Spelling  # (a, b): drops the first lane of a, and ends with the first of b
    load_order: Spelling  # (pointer to 16 bytes)
    pair: Spelling  # (vector, vector)
    # (vector, order), and (pair, order): the bytes that order names, or 0 from 128 up.
    picks: tuple[Spelling, Spelling]
    load_halves: Spelling  # (pointer to the low lanes, pointer to the high lanes)
    store_halves: tuple[Spelling, ...]  # (pointer, vector): the low lanes, and then the high lanes


@dataclass(frozen=True)
class Masks:
    """Moves some lanes of `vector`, as cheaply as all, and leaves alone the others' memory."""

    vector: Vector
    from_bits: Spelling  # (integer): the mask of the lanes whose bits are set
    # A load takes (pointer, mask), and clears the other lanes. A store adds the vector to those.
    memory: Mapping[Element, Access]
    # (pointer, mask): fills only four lanes, and so seldom crosses a cache line.
    load_four: Mapping[Element, Spelling]
    shift: Spelling  # (a, b, n): drops n lanes of a, and ends with the first n of b
    # (a, b, indices): each lane takes one of a's or b's, by the low bits of a vector of int32.
    permute: Spelling


@dataclass(frozen=True)
class Architecture:
    name: str
    condition: str  # True in the preprocessor when compiling for it.


@dataclass(frozen=True)
class Isa:
    """An instruction set: what one translation unit may use, and one feature check guards."""

    name: str
    description: str
    architecture: Architecture | None  # None runs anywhere.
    base: "Isa | None"  # Every CPU with this ISA has its base too.
    flags: tuple[str, ...]
    headers: tuple[str, ...]
    registers: int
    multiplies: tuple[Multiply, ...] = field(repr=False)  # Preferred first.
    products: tuple[Product, ...] = field(repr=False)  # Preferred first.
    dot: Dot = field(repr=False)
    math: FloatMath = field(repr=False)  # On the widest vector of f32.
    bytes: Bytes | None = field(repr=False)  # None leaves packers to plain loops.
    blocks: Blocks = field(repr=False)
    # These fill only part of a register, which they can load, store and multiply but not shuffle.
    partial_multiplies: tuple[Multiply, ...] = field(default=(), repr=False)
    quads: tuple[Quad, ...] = field(default=(), repr=False)  # The widest first.
    shuffles: tuple[Shuffles, ...] = field(default=(), repr=False)
    masks: Masks | None = field(default=None, repr=False)  # For the widest vector of f32.
    byte_math: ByteMath | None = field(default=None, repr=False)  # None leaves it to plain loops.
    # A function body over `void* p` that only builds if the compiler and assembler know the ISA.
    probe: str = ""
    # (variable): an empty asm statement that forces the value into a register at that point. It is
    # set where compilers would otherwise regroup or vectorize a loop until it spills.
    pin: Spelling | None = None
    pin_operand: Spelling | None = None  # (variable): one asm operand, to pin several at once
    # (pointer to char): a statement that also takes the line from the caches of other cores.
    prefetch_to_write: Spelling = field(default=Spelling("__builtin_prefetch({0}, 1)"), repr=False)
    split_load: SplitLoad | None = field(default=None, repr=False)
    matrix_unit: "MatrixUnit | None" = field(default=None, repr=False)
    memory_operands: bool = False  # A multiply can read an unaligned operand without a register.

    def implies(self, other: "Isa") -> bool:
        """Whether every CPU that has this ISA has `other`."""
        return self is other or (self.base is not None and self.base.implies(other))
