//! What a kernel gets for each parameter that it names.

use serde::Deserialize;

use crate::rowwise::formula::Formula;
use crate::rowwise::role::Axis;
use crate::rowwise::signature::Signature;
use crate::rowwise::storage::PoolKind;

const FORMS: [(&str, RowsForm); 4] = [
    ("offsets", RowsForm::Offsets),
    ("lengths", RowsForm::Lengths),
    ("row_ids", RowsForm::RowIds),
    ("max_length", RowsForm::MaxLength),
];

const PAGED_FORMS: &[(&str, PagesForm)] = &[
    ("page_table", PagesForm::Table),
    ("page_ids", PagesForm::Ids),
    ("page_offsets", PagesForm::Offsets),
    ("slots", PagesForm::Slots),
    ("page_size", PagesForm::Size),
];
const POOLED_FORMS: &[(&str, PagesForm)] = &[("row_slots", PagesForm::Slots)];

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
    Size(Axis),
    /// The rows of this ragged axis.
    Rows(RowsForm, Formula),
    /// The indices of the pool that this argument is in.
    Pages(PagesForm, String),
    Out,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RowsForm {
    Offsets,
    Lengths,
    RowIds,
    MaxLength,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PagesForm {
    Table,
    Ids,
    Offsets,
    Slots,
    Size,
}

type Offer = (String, Supply);

#[derive(Clone, Debug)]
pub struct Binding(pub Vec<Offer>);

impl Binding {
    /// Says what to change, if a parameter cannot be supplied or one is missing.
    pub fn new(
        (signature, pools): (&Signature, &[PoolKind]),
        op: &str,
        parameters: &[Parameter],
    ) -> Result<Self, String> {
        let (offers, sizes, mut bound) =
            (offers(signature, pools, op), sizes(signature), Vec::new());
        for Parameter { name, has_default } in parameters {
            // A setting of the kernel's own may have the short name of a size by chance.
            let sizes = sizes.iter().filter(|_| !has_default);
            match offers.iter().chain(sizes).find(|it| it.0 == *name) {
                Some(offer) => bound.push(offer.clone()),
                None if *has_default => {}
                None => return Err(unsupplied(name, signature, pools, op)),
            }
        }
        let binding = Self(bound);
        if !binding.0.iter().any(|it| matches!(it.1, Supply::Tensor(_))) {
            let names: Vec<_> = signature.arguments.iter().map(|it| &*it.0).collect();
            return Err(format!(
                "the kernel names none of the op's tensors, and gets only what it names; wrap it, \
                 as in lambda {}, …: kernel(…)",
                names.join(", ")
            ));
        } else if let Some(name) = signature.updated().find(|name| !binding.names(name)) {
            return Err(format!(
                "the op updates {name}, but the kernel has no parameter of that name"
            ));
        }
        pools.iter().try_for_each(|pool| binding.require_indices(pool, &offers))?;
        Ok(binding)
    }

    pub fn names(&self, name: &str) -> bool {
        self.0.iter().any(|it| it.0 == name)
    }

    pub fn has(&self, form: PagesForm, pool: &PoolKind) -> bool {
        self.0.iter().any(|(_, supply)| *supply == Supply::Pages(form, pool.first_name().into()))
    }

    fn require_indices(&self, pool: &PoolKind, offers: &[Offer]) -> Result<(), String> {
        let forms = [PagesForm::Table, PagesForm::Slots, PagesForm::Ids];
        let Some(name) = pool.plainest.tensors.keys().find(|name| self.names(name)) else {
            return Ok(());
        };
        if forms.iter().any(|&form| self.has(form, pool)) {
            return Ok(());
        }
        let offered =
            |&form| offers.iter().find(|it| it.1 == Supply::Pages(form, pool.first_name().into()));
        let names: Vec<_> = forms.iter().filter_map(offered).map(|(name, _)| &**name).collect();
        Err(format!(
            "the kernel gets {name} in a pool, but nothing that says where its rows lie; add the parameter {}",
            names.join(" or ")
        ))
    }
}

/// Whether a kernel of attention is told where the rows of its keys lie, apart from its queries.
pub fn tells_keys_apart(parameters: &[Parameter]) -> bool {
    let is_form = |name: &str| FORMS.iter().any(|it| it.0 == name && it.1 != RowsForm::MaxLength);
    let parts = parameters.iter().filter_map(|it| it.name.split_once('_'));
    parts.into_iter().any(|(prefix, form)| ["k", "v", "nk"].contains(&prefix) && is_form(form))
}

/// All that a kernel can name, but its sizes. Of two with one name, the first counts.
fn offers(signature: &Signature, pools: &[PoolKind], op: &str) -> Vec<Offer> {
    let arguments = signature.arguments.iter().enumerate();
    let mut all: Vec<_> = arguments.map(|(at, it)| (it.0.clone(), Supply::Tensor(at))).collect();
    all.extend(signature.options.iter().map(|option| (option.name().into(), Supply::Option)));
    let padded = match op {
        "pad" => Some(&signature.returns[0]),
        "unpad" => Some(&signature.arguments[0].1),
        _ => None,
    };
    all.extend(padded.map(|role| ("width".into(), Supply::Size(role.axes[1].clone()))));
    all.extend((!signature.returned().is_empty()).then(|| ("out".into(), Supply::Out)));
    all.extend(forms_of_rows(signature));
    all.extend(pools.iter().flat_map(|pool| forms_of_pool(signature, pool, pools)));
    all
}

fn forms_of_rows(signature: &Signature) -> Vec<Offer> {
    let axes = if signature.is_ragged() { signature.ragged_axes() } else { Vec::new() };
    let formula = |axis: &str| Formula::Name(axis.into());
    let mut prefixes = Vec::from_iter((axes.len() == 1).then(|| (String::new(), formula(axes[0]))));
    let packed = signature.arguments.iter();
    prefixes.extend(
        packed.filter_map(|(name, role)| Some((format!("{name}_"), role.ragged_axis()?.clone()))),
    );
    prefixes.extend(axes.iter().map(|&axis| (format!("{axis}_"), formula(axis))));
    let forms = |(prefix, axis): (String, Formula)| {
        FORMS.map(|(name, form)| (format!("{prefix}{name}"), Supply::Rows(form, axis.clone())))
    };
    prefixes.into_iter().flat_map(forms).collect()
}

/// A name needs no prefix if only one pool has it.
fn forms_of_pool(signature: &Signature, pool: &PoolKind, all: &[PoolKind]) -> Vec<Offer> {
    let axis = &pool.plainest.axis;
    let alike = all.iter().filter(|other| other.plainest.axis.is_some() == axis.is_some());
    let arguments = signature.arguments.iter().map(|(name, _)| &**name);
    let names = arguments.filter(|name| pool.plainest.tensors.contains_key(*name));
    let names = names.chain(axis.as_ref().and_then(Formula::name));
    let prefixes =
        (alike.count() == 1).then(String::new).into_iter().chain(names.map(|it| format!("{it}_")));
    let forms = |prefix: String| {
        let forms = if axis.is_some() { PAGED_FORMS } else { POOLED_FORMS }.iter();
        forms.map(move |&(name, form)| {
            (format!("{prefix}{name}"), Supply::Pages(form, pool.first_name().into()))
        })
    };
    prefixes.flat_map(forms).collect()
}

/// A ragged axis stands for the items of all its rows.
fn sizes(signature: &Signature) -> Vec<Offer> {
    let sizes = signature.sizes().into_iter().map(|name| (name, Axis::size_named(name)));
    let axes = signature.ragged_axes().into_iter().filter(|_| signature.is_ragged());
    let all = sizes.chain(axes.map(|name| (name, Axis::Ragged(Formula::Name(name.into())))));
    all.chain([("rows", Axis::Rows)])
        .map(|(name, axis)| (name.into(), Supply::Size(axis)))
        .collect()
}

fn unsupplied(name: &str, signature: &Signature, pools: &[PoolKind], op: &str) -> String {
    // Each form of the rows is listed once for each axis.
    let mut listed: Vec<Offer> = Vec::new();
    for offer in offers(signature, pools, op).into_iter().chain(sizes(signature)) {
        if offer.1 == Supply::Option || listed.iter().all(|it| it.1 != offer.1) {
            listed.push(offer);
        }
    }
    let names: Vec<_> = listed.iter().map(|it| &*it.0).collect();
    let is_of_pool = PAGED_FORMS.iter().any(|(form, _)| name.ends_with(form));
    let more = match op {
        _ if is_of_pool && pools.is_empty() => ", and the indices of any tensor that is in storage",
        "attention" if signature.ragged_axes().len() == 1 => {
            ", or q_offsets and k_offsets where queries and keys have rows of their own"
        }
        _ => "",
    };
    format!(
        "jagcheck cannot supply the kernel's parameter {name}. It can supply {}{more}. \
         Rename {name}, give it a default, or wrap the kernel in a lambda that takes those names",
        names.join(", ")
    )
}
