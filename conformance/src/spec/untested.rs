//! What a run leaves out for a target, in words.

use std::fmt::Display;
use std::sync::Arc;

use jagcheck_types::DType;

use crate::model::capabilities::Capabilities;
use crate::model::profile::Profile;
use crate::spec::entry::Entry;

const MAX_OPS_LISTED: usize = 14;

impl Capabilities {
    /// One phrase for each thing that bears on the ops that were `asked` for.
    pub(crate) fn untested(&self, asked: &[Arc<Entry>]) -> Vec<String> {
        let (had, lacked): (Vec<_>, Vec<_>) =
            asked.iter().partition(|entry| self.has_op(entry.name));
        let has = |trait_of: fn(&Profile) -> bool| had.iter().any(|entry| trait_of(&entry.profile));
        let has_shapes = has(|it| it.infers_shapes);
        let keeps_bits = has(|it| !it.infers_shapes && !it.is_arithmetic);
        let has_other_shapes = has(|it| it.infers_shapes && !it.always_has_names);
        let pads = has(|it| it.has_padding_options);

        let mut all = Self::without_ops();
        if has(|it| it.is_arithmetic) && !keeps_bits {
            use DType::{Bool, Complex64, Complex128, String};
            all.dtypes.retain(|it| !matches!(it, Bool | Complex64 | Complex128 | String));
        }
        let lists = [
            match lacked.len() {
                count if count > MAX_OPS_LISTED => Some(format!("{count} other ops")),
                _ => listed("ops", lacked.iter().map(|entry| entry.name)),
            },
            missing("dtypes", &all.dtypes, &self.dtypes),
            missing("partition types", &all.partition_types, &self.partition_types),
            missing("indices of", &all.index_dtypes, &self.index_dtypes),
            self.max_ragged_rank.map(|most| format!("ragged ranks above {most}")),
            listed("input classes", self.without.iter()),
        ];
        let flags = [
            (self.valid_only, "invalid input"),
            (self.no_subnormals, "subnormals"),
            (self.loose_inference && has_shapes, "how much inference finds, beyond being sound"),
            (self.own_random && has(|it| it.is_random), "the pool's exact draws"),
            (!self.padding_options && pads, "left sides and width options (padding_options)"),
            (!self.exact_bits && keeps_bits, "NaN payloads and binary strings (exact_bits)"),
            (!self.named_sizes && has_other_shapes, "names outside split_v_shape (named_sizes)"),
            (!self.corner_cases, "corner cases (corner_cases)"),
            (self.limits.is_none(), "input past a size limit"),
        ];
        let flags = flags.into_iter().map(|(is_left_out, what)| is_left_out.then(|| what.into()));
        lists.into_iter().chain(flags).flatten().collect()
    }

    /// A phrase for those of its ops that cannot use a run's data.
    pub(crate) fn without_data(&self, unsuited: &[Arc<Entry>]) -> Option<String> {
        let had = unsuited.iter().map(|entry| entry.name).filter(|op| self.has_op(op));
        listed("ops that cannot use the data:", had)
    }
}

fn missing<T: PartialEq + Display>(what: &str, all: &[T], taken: &[T]) -> Option<String> {
    listed(what, all.iter().filter(|item| !taken.contains(item)))
}

fn listed(what: &str, items: impl Iterator<Item: Display>) -> Option<String> {
    let items: Vec<_> = items.map(|item| item.to_string()).collect();
    (!items.is_empty()).then(|| format!("{what} {}", items.join(", ")))
}
