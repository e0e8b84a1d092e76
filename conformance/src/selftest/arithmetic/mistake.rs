//! The mistakes that the model kernel can make. The catalogue describes each, op by op.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mistake {
    // In any sum.
    DoubledSeam,
    LengthCap,
    LostLoneTerm,
    // Of precision.
    CoarseExp,
    Float64AsFloat32,
    NarrowAccumulator,
    NarrowBetweenBlocks,
    PaddedDivisor,
    Tf32Operands,
    TruncatedAnswer,
    // In a maximum or a softmax.
    FiniteMask,
    InfinityMinusInfinity,
    MaxFromLowest,
    MaxFromZero,
    MaxOfFirstBlock,
    NoMax,
    NoRescale,
    // At the ends of rows and blocks.
    GlobalScan,
    LostCarry,
    MaskByProduct,
    SkippedEmptyRow,
    StaleEmptyRow,
    WidthCap,
    // In attention alone.
    CausalOffByOne,
    HeadModulo,
    LocalQueryIndex,
    LostLoneTile,
    NoKeyDivides,
    StartAligned,
    UsualScale,
    WindowOffByOne,
    WindowSkipsTile,
}
