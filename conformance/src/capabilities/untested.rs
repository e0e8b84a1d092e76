//! What a run leaves out for a target, in words.

use std::fmt::Display;

use super::Capabilities;
use crate::op::Entry;
use crate::ops;

impl Capabilities {
    /// One phrase for each thing that bears on the ops that were `asked` for.
    pub(crate) fn untested(&self, asked: &[&'static Entry]) -> Vec<String> {
        let (had, lacked): (Vec<&Entry>, Vec<&Entry>) =
            asked.iter().partition(|entry| self.has_op(entry.name));
        let has = |ops: &[&str]| had.iter().any(|entry| ops.contains(&entry.name));
        let has_shapes = had.iter().any(|entry| entry.name.contains("shape"));
        let has_tensors = had.iter().any(|entry| !entry.name.contains("shape"));
        let has_other_shapes =
            had.iter().any(|entry| entry.name.contains("shape") && entry.name != "split_v_shape");
        let pads = has(&["ragged_to_dense", "dense_to_ragged", "padding_mask"]);

        let all = Self::default();
        let lists = [
            match lacked.len() {
                count if count > ops::names().count() / 2 => Some(format!("{count} other ops")),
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
            (self.own_random && has(&["tensor_pool"]), "the pool's exact draws"),
            (!self.padding_options && pads, "left sides and width options (padding_options)"),
            (!self.exact_bits && has_tensors, "NaN payloads and binary strings (exact_bits)"),
            (!self.named_sizes && has_other_shapes, "names outside split_v_shape (named_sizes)"),
            (!self.corner_cases, "corner cases (corner_cases)"),
            (self.limits.is_none(), "input past a size limit"),
        ];
        let flags = flags.into_iter().map(|(is_left_out, what)| is_left_out.then(|| what.into()));
        lists.into_iter().chain(flags).flatten().collect()
    }
}

fn missing<T: PartialEq + Display>(what: &str, all: &[T], taken: &[T]) -> Option<String> {
    listed(what, all.iter().filter(|item| !taken.contains(item)))
}

fn listed(what: &str, items: impl Iterator<Item: Display>) -> Option<String> {
    let items: Vec<_> = items.map(|item| item.to_string()).collect();
    (!items.is_empty()).then(|| format!("{what} {}", items.join(", ")))
}
