//! Which inputs a target takes, and how much freedom its answers have.

use jagcheck_types::{
    CausalAlignment, DType, EmptyMax, EmptyMean, Grade, IndexType, Limits, NanInMax, NoKey,
    PartitionType, Rules,
};
use serde::Deserialize;
use serde_with::{As, DisplayFromStr};

use crate::model::error::HarnessError;

/// What a target takes. Cases are drawn within it, and the report lists what was left out.
///
/// The default is all of the specification but the padding options. The fields are also the keys
/// of a [`Program`](crate::Program)'s hello, where every flag is off unless given.
///
/// ```
/// use jagcheck::{Capabilities, DType};
///
/// let mut narrow = Capabilities::default();
/// narrow.dtypes = vec![DType::Float32];
/// narrow.max_ragged_rank = Some(1);
/// narrow.valid_only = true;
/// narrow.without = vec!["inner-axes".into()];
/// ```
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct Capabilities {
    /// The operations that it has. By default, every built-in one.
    pub ops: Vec<String>,
    /// The dtypes of its tensors.
    #[serde(default = "all_dtypes", with = "As::<Vec<DisplayFromStr>>")]
    pub dtypes: Vec<DType>,
    /// The kinds of row partition. `VALUE_ROWIDS` can be outermost only with `FIRST_DIM_SIZE`.
    #[serde(default = "all_partition_types", with = "As::<Vec<DisplayFromStr>>")]
    pub partition_types: Vec<PartitionType>,
    /// The widths of the indices in partitions.
    #[serde(default = "all_index_dtypes")]
    pub index_dtypes: Vec<IndexType>,
    /// The most ragged levels.
    #[serde(default)]
    pub max_ragged_rank: Option<usize>,
    /// It trusts its input, so it gets none that is invalid.
    #[serde(default)]
    pub valid_only: bool,
    /// It flushes subnormals, so it gets none, and no number so small that a sum could be one.
    #[serde(default)]
    pub no_subnormals: bool,
    /// Any other input classes to leave out, as a failure's report names them.
    #[serde(default)]
    pub without: Vec<String>,

    /// Its inference may say less than the reference's, as long as what it says is true.
    #[serde(default)]
    pub loose_inference: bool,
    /// Its pool ignores the seeds, and is judged by invariants and frequencies.
    #[serde(default)]
    pub own_random: bool,

    /// How much precision its arithmetic may give up.
    #[serde(default)]
    pub grade: Grade,
    /// What it gives for the maximum and the minimum of an empty row.
    #[serde(default)]
    pub empty_max: EmptyMax,
    /// What it gives for the mean of an empty row.
    #[serde(default)]
    pub empty_mean: EmptyMean,
    /// What it gives for the maximum and the minimum of a row that holds NaN.
    #[serde(default)]
    pub nan_in_max: NanInMax,
    /// Where its attention puts a row's queries among the keys.
    #[serde(default)]
    pub causal_alignment: CausalAlignment,
    /// What its attention gives a query that sees no key.
    #[serde(default)]
    pub no_key: NoKey,
    /// Its arithmetic gives the same bits each time that it runs a case.
    #[serde(default)]
    pub repeatable: bool,

    /// It takes `pad_side`, `cut_side`, `max_width` and `width_multiple`.
    #[serde(default)]
    pub padding_options: bool,
    /// It takes NaN payloads, and strings that are not text.
    #[serde(default)]
    pub exact_bits: bool,
    /// It takes named unknowns in every shape, and not only in `split_v_shape`.
    #[serde(default)]
    pub named_sizes: bool,
    /// It takes the corner cases, whose answer is jagcheck's own choice or needs vast sizes.
    #[serde(default)]
    pub corner_cases: bool,
    /// The limits past which it refuses input. Unless they are the run's, it gets no case whose
    /// answer depends on a limit.
    #[serde(skip)]
    pub limits: Option<Limits>,
    /// Whether a case's [`Setup`](crate::Setup) reaches it at all.
    #[serde(skip)]
    pub(crate) has_setup: bool,
    #[serde(skip)]
    pub(crate) cost: Cost,
    /// It has each op of the default list too, unless it answers that one is not implemented.
    #[serde(skip)]
    pub(crate) vouches_for_ops: bool,
}

/// How many cases a run can give a target, which decides how they are spent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Cost {
    /// Thousands: there is room to sweep over sizes and placements, and to run each case twice.
    #[default]
    Quick,
    /// Perhaps only tens, so the likeliest faults come first, and few calls are spent on one case.
    Slow,
}

impl Capabilities {
    /// The default, but for its ops, which a later layer knows.
    pub(crate) fn without_ops() -> Self {
        Self {
            ops: Vec::new(),
            dtypes: all_dtypes(),
            partition_types: all_partition_types(),
            index_dtypes: all_index_dtypes(),
            max_ragged_rank: None,
            valid_only: false,
            no_subnormals: false,
            without: Vec::new(),
            loose_inference: false,
            own_random: false,
            grade: Grade::default(),
            empty_max: EmptyMax::default(),
            empty_mean: EmptyMean::default(),
            nan_in_max: NanInMax::default(),
            causal_alignment: CausalAlignment::default(),
            no_key: NoKey::default(),
            repeatable: false,
            padding_options: false,
            exact_bits: true,
            named_sizes: true,
            corner_cases: true,
            limits: None,
            has_setup: true,
            cost: Cost::Quick,
            vouches_for_ops: false,
        }
    }

    /// Every input, as jagcheck's own back ends take them. It says nothing of ops.
    pub(crate) fn everything(limits: Limits) -> Self {
        Self { padding_options: true, limits: Some(limits), ..Self::without_ops() }
    }

    /// The inputs that it takes, of whatever op.
    pub(crate) fn of_inputs(&self) -> Self {
        Self { ops: Vec::new(), vouches_for_ops: false, repeatable: false, ..self.clone() }
            .with_rules(Rules::default())
    }

    /// What its arithmetic is held to.
    pub(crate) fn rules(&self) -> Rules {
        let mut rules = Rules::default();
        (rules.grade, rules.nan_in_max) = (self.grade, self.nan_in_max);
        (rules.empty_max, rules.empty_mean) = (self.empty_max, self.empty_mean);
        (rules.causal_alignment, rules.no_key) = (self.causal_alignment, self.no_key);
        rules
    }

    pub(crate) fn with_rules(self, rules: Rules) -> Self {
        let Rules { grade, empty_max, empty_mean, nan_in_max, causal_alignment, no_key, .. } =
            rules;
        Self { grade, empty_max, empty_mean, nan_in_max, causal_alignment, no_key, ..self }
    }

    pub(crate) fn has_op(&self, op: &str) -> bool {
        self.ops.iter().any(|name| name == op)
    }

    /// Refuses capabilities within which nothing can be drawn.
    pub(crate) fn validate(&self) -> Result<(), HarnessError> {
        let has_level = self.partition_types.iter().any(|&it| it != PartitionType::FirstDimSize);
        let requirements = [
            (!self.dtypes.is_empty(), "dtypes must not be empty"),
            (!self.index_dtypes.is_empty(), "index_dtypes must not be empty"),
            (has_level, "partition_types must have one that makes a ragged level"),
            (self.max_ragged_rank != Some(0), "max_ragged_rank must be at least 1"),
        ];
        let unmet = requirements.into_iter().find(|(is_met, _)| !is_met);
        unmet.map_or(Ok(()), |(_, requirement)| Err(HarnessError::Malformed(requirement.into())))
    }
}

/// Each rule, as the key and the value of a capability.
pub fn declarations(rules: Rules) -> [(&'static str, String); 6] {
    [
        ("grade", rules.grade.to_string()),
        ("empty_max", rules.empty_max.to_string()),
        ("empty_mean", rules.empty_mean.to_string()),
        ("nan_in_max", rules.nan_in_max.to_string()),
        ("causal_alignment", rules.causal_alignment.to_string()),
        ("no_key", rules.no_key.to_string()),
    ]
}

fn all_dtypes() -> Vec<DType> {
    DType::ALL.into()
}

fn all_partition_types() -> Vec<PartitionType> {
    PartitionType::ALL.into()
}

fn all_index_dtypes() -> Vec<IndexType> {
    vec![IndexType::Int64, IndexType::Int32]
}
