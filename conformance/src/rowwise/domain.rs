//! The values that one size can have.

use std::iter::from_fn;
use std::ops::RangeInclusive;

#[derive(Clone, Debug)]
pub enum Domain {
    Range(RangeInclusive<usize>),
    List(Vec<usize>),
}

impl Domain {
    pub fn only(size: usize) -> Self {
        Self::Range(size..=size)
    }

    pub fn contains(&self, size: usize) -> bool {
        match self {
            Self::Range(range) => range.contains(&size),
            Self::List(all) => all.contains(&size),
        }
    }

    /// The domain must not be empty.
    pub fn nearest(&self, size: usize) -> usize {
        match self {
            Self::Range(range) => size.clamp(*range.start(), *range.end()),
            Self::List(all) => {
                all.iter().copied().min_by_key(|it| it.abs_diff(size)).unwrap_or(size)
            }
        }
    }

    /// Its least and its greatest, unless it is empty.
    pub fn ends(&self) -> Option<[usize; 2]> {
        match self {
            Self::Range(range) => (!range.is_empty()).then(|| [*range.start(), *range.end()]),
            Self::List(all) => Some([*all.iter().min()?, *all.iter().max()?]),
        }
    }

    /// Those of its values that lie in `bounds`, which may be none.
    pub fn within(&self, bounds: RangeInclusive<usize>) -> Self {
        match self {
            Self::Range(range) => {
                Self::Range(*range.start().max(bounds.start())..=*range.end().min(bounds.end()))
            }
            Self::List(all) => {
                Self::List(all.iter().copied().filter(|it| bounds.contains(it)).collect())
            }
        }
    }

    /// Every value, from the nearest to `wanted`. But 0 meets most constraints and tests little, so it
    /// comes last unless it is wanted. The domain must not be empty.
    pub fn nearest_first(&self, wanted: usize) -> Box<dyn Iterator<Item = usize>> {
        match self {
            Self::List(all) => {
                let mut all = all.clone();
                all.sort_by_key(|&it| (it == 0 && wanted > 0, it.abs_diff(wanted)));
                Box::new(all.into_iter())
            }
            Self::Range(range) => {
                let (least, nearest) = (*range.start(), self.nearest(wanted));
                let (mut above, mut below) =
                    (nearest..=*range.end(), (least.max(1)..nearest).rev());
                let mut is_above = false;
                let outward = from_fn(move || {
                    is_above = !is_above;
                    match is_above {
                        true => above.next().or_else(|| below.next()),
                        false => below.next().or_else(|| above.next()),
                    }
                });
                Box::new(outward.chain((least == 0 && nearest > 0).then_some(0)))
            }
        }
    }
}
