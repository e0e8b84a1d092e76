/// Leaves inside lists, tuples and dicts, to any depth.
///
/// ```
/// use jagcheck_types::Nest;
///
/// let sample = Nest::Tuple(vec![Nest::Leaf(1), Nest::dict([("label", Nest::Leaf(2))])]);
/// assert_ne!(sample, Nest::List(vec![]));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Nest<L> {
    /// One value, usually a tensor.
    Leaf(L),
    /// A list, which is never the same structure as a tuple.
    List(Vec<Self>),
    /// A tuple.
    Tuple(Vec<Self>),
    /// Entries in the order they were written. Operations refuse a repeated key.
    Dict(Vec<(String, Self)>),
}

impl<L> Nest<L> {
    /// A dict of these entries, in this order.
    pub fn dict<K: Into<String>>(entries: impl IntoIterator<Item = (K, Self)>) -> Self {
        Self::Dict(entries.into_iter().map(|(key, value)| (key.into(), value)).collect())
    }
}
