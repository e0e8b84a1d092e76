//! Named classes of input, which show what a run covered and key expected failures.
//!
//! Users store these names, so one that has been released keeps its meaning.

use std::borrow::Cow;
use std::collections::BTreeSet;

use crate::model::profile::Profile;

pub type Class = Cow<'static, str>;

/// The classes that one input is in, such as `empty-row` or `dtype:float16`.
///
/// Failures in unlike classes are reported apart, and targets and expected failures name them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Classes(pub(crate) BTreeSet<Class>);

impl Classes {
    /// Puts the input in `class`, which the op's [`Profile`](crate::kit::Profile) should list.
    pub fn add(&mut self, class: impl Into<Cow<'static, str>>) {
        self.0.insert(class.into());
    }

    /// As [`Self::add`], if `condition` holds.
    pub fn add_if(&mut self, condition: bool, class: &'static str) {
        if condition {
            self.add(class);
        }
    }

    pub(crate) fn has_all(&self, classes: &[String]) -> bool {
        classes.iter().all(|class| self.0.contains(class.as_str()))
    }
}

/// Whether shrinking moves towards a class, which then says nothing about a failure's cause.
pub fn is_plain(class: &str, profile: &Profile) -> bool {
    let defaults = ["valid", "index:int64", "partition:ROW_SPLITS", "ragged-rank:1"];
    let leasts =
        ["no-values", "no-rows", "no-leaves", "empty-row", "empty-piece", "zero-size", "scalar"];
    [&defaults[..], &leasts, profile.plain_classes].iter().any(|classes| classes.contains(&class))
}
