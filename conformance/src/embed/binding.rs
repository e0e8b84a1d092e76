//! What a kernel gets for each parameter that it names.

use serde::Deserialize;

use crate::rowwise::signature::{Axis, Signature};

const FORMS: [(&str, RowsForm); 4] = [
    ("offsets", RowsForm::Offsets),
    ("lengths", RowsForm::Lengths),
    ("row_ids", RowsForm::RowIds),
    ("max_length", RowsForm::MaxLength),
];

#[derive(Debug, Deserialize)]
pub struct Parameter {
    pub name: String,
    pub has_default: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Supply {
    /// The argument of the op at this position.
    Tensor(usize),
    /// The option of the parameter's name.
    Option,
    /// The second size of the padded tensor.
    Width(Axis),
    /// The rows of this ragged axis.
    Rows(RowsForm, String),
    Out,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RowsForm {
    Offsets,
    Lengths,
    RowIds,
    MaxLength,
}

#[derive(Clone, Debug)]
pub struct Binding(pub Vec<(String, Supply)>);

impl Binding {
    /// Says what to change, if a parameter cannot be supplied.
    pub fn new(signature: &Signature, op: &str, parameters: &[Parameter]) -> Result<Self, String> {
        let (offers, mut bound) = (offers(signature, op), Vec::new());
        for Parameter { name, has_default } in parameters {
            match offers.iter().find(|it| it.0 == *name) {
                Some(offer) => bound.push(offer.clone()),
                None if *has_default => {}
                None => return Err(unsupplied(name, signature, op)),
            }
        }
        if !bound.iter().any(|it| matches!(it.1, Supply::Tensor(_))) {
            let names: Vec<_> = signature.arguments.iter().map(|it| &*it.0).collect();
            return Err(format!(
                "the kernel names none of the op's tensors, and gets only what it names; wrap it, \
                 as in lambda {}, …: kernel(…)",
                names.join(", ")
            ));
        }
        Ok(Self(bound))
    }

    pub fn names(&self, name: &str) -> bool {
        self.0.iter().any(|it| it.0 == name)
    }
}

/// Whether a kernel of attention is told where the rows of its keys lie, apart from its queries.
pub fn tells_keys_apart(parameters: &[Parameter]) -> bool {
    let is_form = |name: &str| FORMS.iter().any(|it| it.0 == name && it.1 != RowsForm::MaxLength);
    let parts = parameters.iter().filter_map(|it| it.name.split_once('_'));
    parts.into_iter().any(|(prefix, form)| ["k", "v", "nk"].contains(&prefix) && is_form(form))
}

/// All that a kernel can name. Of two with one name, the first counts.
fn offers(signature: &Signature, op: &str) -> Vec<(String, Supply)> {
    let arguments = signature.arguments.iter().enumerate();
    let mut all: Vec<_> = arguments.map(|(at, it)| (it.0.clone(), Supply::Tensor(at))).collect();
    all.extend(signature.options.iter().map(|option| (option.name.into(), Supply::Option)));
    let padded = match op {
        "pad" => Some(&signature.returns[0]),
        "unpad" => Some(&signature.arguments[0].1),
        _ => None,
    };
    all.extend(padded.map(|role| ("width".into(), Supply::Width(role.axes[1].clone()))));
    all.push(("out".into(), Supply::Out));

    let axes = signature.ragged_axes();
    let mut prefixes = Vec::from_iter((axes.len() == 1).then(|| (String::new(), axes[0])));
    let packed = signature.arguments.iter();
    prefixes.extend(packed.filter_map(|it| Some((format!("{}_", it.0), it.1.ragged_axis()?))));
    prefixes.extend(axes.iter().map(|&axis| (format!("{axis}_"), axis)));
    for (prefix, axis) in prefixes {
        let offer = |(name, form)| (format!("{prefix}{name}"), Supply::Rows(form, axis.into()));
        all.extend(FORMS.map(offer));
    }
    all
}

fn unsupplied(name: &str, signature: &Signature, op: &str) -> String {
    // Each form of the rows is listed once for each axis.
    let mut listed: Vec<(String, Supply)> = Vec::new();
    for offer in offers(signature, op) {
        if offer.1 == Supply::Option || listed.iter().all(|it| it.1 != offer.1) {
            listed.push(offer);
        }
    }
    let names: Vec<_> = listed.iter().map(|it| &*it.0).collect();
    let of_queries = match op {
        "attention" if signature.ragged_axes().len() == 1 => {
            ", or q_offsets and k_offsets where queries and keys have rows of their own"
        }
        _ => "",
    };
    format!(
        "jagcheck cannot supply the kernel's parameter {name}. It can supply {}{of_queries}. \
         Rename {name}, give it a default, or wrap the kernel in a lambda that takes those names",
        names.join(", ")
    )
}
