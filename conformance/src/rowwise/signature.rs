//! The tensors that go into a row-wise op and come out of it, and what holds of their sizes.

use crate::model::finding::Symptom;
use crate::rowwise::batch::Batch;
use crate::rowwise::formula::{Constraint, Formula, is_name};
use crate::rowwise::options::{AnyOption, Options};
use crate::rowwise::role::{Axis, Role};
use crate::rowwise::solver::MAX_UNKNOWNS;

/// An op with no ragged axis has this one, on which each row has one item. No user's name has a space.
pub const EACH_ROW: &str = "each row";

pub const SOLE_RESULT: &str = "the result";

#[derive(Clone, Debug, Default)]
pub struct Signature {
    pub arguments: Vec<(String, Role)>,
    /// What the kernel returns, and then the new value of each argument that it updates.
    pub returns: Vec<Role>,
    /// Of what it returns, if those have names.
    pub result_names: Vec<String>,
    /// The arguments that it updates, by position, in the order of their new values.
    pub updates: Vec<usize>,
    pub options: Vec<AnyOption>,
    /// The names that the kernel or an option gives one number.
    pub plain_names: Vec<String>,
    /// Each holds in each row.
    pub constraints: Vec<Constraint>,
    /// The results must be the reference's, rounded once.
    pub is_exact: bool,
    /// The arguments whose gradients are judged, by position.
    pub differentiated: Vec<usize>,
    /// The kernel fills `out`. If it returns tensors as well, they come after all the others.
    pub has_out: bool,
}

impl Signature {
    /// That of a built-in op, which needs no checking.
    pub fn of<const N: usize>(
        arguments: [(&str, Role); N],
        result: Role,
        options: &[AnyOption],
    ) -> Self {
        let arguments = arguments.map(|(name, role)| (name.into(), role)).into();
        Self { options: options.into(), ..Self::unchecked(arguments, vec![result]) }
    }

    pub fn unchecked(arguments: Vec<(String, Role)>, returns: Vec<Role>) -> Self {
        let updates: Vec<_> =
            (0..arguments.len()).filter(|&at| arguments[at].1.is_updated).collect();
        let returns = returns.into_iter().map(|role| Role { is_updated: false, ..role }).collect();
        updates.into_iter().fold(Self { arguments, returns, ..Self::default() }, Self::updating)
    }

    /// With the new value of the argument at this position as a further result.
    pub fn updating(mut self, position: usize) -> Self {
        self.arguments[position].1.is_updated = true;
        self.returns.push(self.arguments[position].1.clone());
        self.updates.push(position);
        self
    }

    /// Adds the constraints that its roles imply, or says what to change.
    pub fn checked(mut self) -> Result<Self, String> {
        let ragged = self.ragged_axes();
        if self.arguments.iter().all(|(_, role)| role.is_shared()) {
            return Err("an op needs an argument that is packed, or one for each row".into());
        } else if self.returns.is_empty() {
            return Err(
                "returns is empty, and nothing is updated; give the role of each result".into()
            );
        } else if ragged.len() + self.sizes().len() > MAX_UNKNOWNS {
            return Err(format!("an op may have {MAX_UNKNOWNS} sizes at most"));
        }
        let options = self.options.iter().map(AnyOption::name);
        let names: Vec<_> = self.arguments.iter().map(|(name, _)| &**name).chain(options).collect();
        if let Some(at) =
            (0..names.len()).find(|&at| !is_name(names[at]) || names[..at].contains(&names[at]))
        {
            return Err(format!("{:?} is no name of its own for an argument", names[at]));
        }
        for (name, role) in &self.arguments {
            role.check(&ragged).map_err(|flaw| format!("the argument {name} {flaw}"))?;
        }
        for role in &self.returns {
            role.check(&ragged).map_err(|flaw| format!("returns {flaw}"))?;
        }
        if self.returns.iter().any(Role::is_shared) {
            return Err(
                "returns has a shared role, but a result must belong to the rows: make it \
                        packed, or one for each row"
                    .into(),
            );
        }
        self.check_names()?;
        for constraint in self.roles().flat_map(implied_by).collect::<Vec<_>>() {
            if !self.constraints.contains(&constraint) {
                self.constraints.push(constraint);
            }
        }
        Ok(self)
    }

    /// A size that no argument has, and that the kernel is not told, is most likely misspelled.
    fn check_names(&self) -> Result<(), String> {
        fn names_in(role: &Role) -> impl Iterator<Item = &str> {
            role.axes.iter().chain(&role.below).filter_map(Axis::formula).flat_map(Formula::names)
        }
        let given = distinct(self.arguments.iter().flat_map(|(_, role)| names_in(role)));
        let is_unknown =
            |name: &&str| !given.contains(name) && !self.plain_names.iter().any(|it| it == name);
        let of_results = self.returns.iter().flat_map(names_in).find(is_unknown);
        let of_constraints = self.constraints.iter().flat_map(Constraint::names).find(is_unknown);
        let subject = match (of_results, of_constraints) {
            (Some(name), _) => format!("returns has the axis {name}"),
            (_, Some(name)) => format!("a constraint has the size {name}"),
            (None, None) => return Ok(()),
        };
        Err(format!(
            "{subject}, which no argument has, and the kernel does not name; the arguments have \
             {given:?}, and a fixed size is a number"
        ))
    }

    fn roles(&self) -> impl Iterator<Item = &Role> {
        self.arguments.iter().map(|(_, role)| role).chain(&self.returns)
    }

    /// Those whose lengths are drawn. In a first axis such as `n+m`, a name is one unless it is a size
    /// elsewhere, or one of the `plain_names`.
    pub fn ragged_axes(&self) -> Vec<&str> {
        let is_size = |name: &&str| {
            self.inner_sizes()
                .chain(self.plain_names.iter().map(String::as_str))
                .any(|it| it == *name)
        };
        let mut names = Vec::new();
        for formula in self.roles().filter_map(Role::ragged_axis) {
            match formula.name() {
                Some(name) => names.push(name),
                None => names.extend(formula.names().into_iter().filter(|name| !is_size(name))),
            }
        }
        if names.is_empty() { vec![EACH_ROW] } else { distinct(names.into_iter()) }
    }

    pub fn is_ragged(&self) -> bool {
        self.ragged_axes() != [EACH_ROW]
    }

    /// The names of its other sizes.
    pub fn sizes(&self) -> Vec<&str> {
        let of_first_axes =
            self.roles().filter_map(Role::ragged_axis).filter(|it| it.name().is_none());
        let others = of_first_axes
            .flat_map(Formula::names)
            .chain(self.constraints.iter().flat_map(Constraint::names));
        distinct(self.inner_sizes().chain(others.filter(|it| !self.ragged_axes().contains(it))))
    }

    fn inner_sizes(&self) -> impl Iterator<Item = &str> {
        self.roles()
            .flat_map(|role| role.axes.iter().chain(&role.below))
            .flat_map(Axis::named_sizes)
    }

    pub fn has_inner_axes(&self) -> bool {
        self.returns.iter().any(|role| role.axes.contains(&Axis::Inner))
    }

    /// The batch with the dtype, the axes and the sizes that its tensors have under this signature.
    ///
    /// It may come from a signature whose axes were [tied](Self::tie) in another way. So a ragged
    /// axis that it lacks is its first, and a size that nothing gives is that of its longest row.
    pub fn measure(&self, mut batch: Batch) -> Batch {
        let (lengths, mut sizes) = (std::mem::take(&mut batch.lengths), batch.sizes.clone());
        for axis in self.ragged_axes() {
            let own = lengths.get(axis).or(lengths.values().next());
            batch.lengths.insert(axis.into(), own.cloned().unwrap_or_default());
        }
        // Where tensors disagree, the first has the last word.
        for (name, role) in self.arguments.iter().rev() {
            let Some(tensor) = batch.tensors.get(name) else { continue };
            batch.dtype = tensor.dtype();
            for (at, axis) in role.axes.iter().enumerate() {
                match (axis, tensor.shape().get(at..).unwrap_or_default()) {
                    (Axis::Size(Formula::Name(name)), [size, ..]) => {
                        sizes.insert(name.clone(), *size);
                    }
                    (Axis::Inner, inner) => batch.inner = inner.into(),
                    _ => {}
                }
            }
        }
        let size = |name: &str| (name.into(), sizes.get(name).copied().unwrap_or(batch.longest()));
        batch.sizes = self.sizes().into_iter().map(size).collect();
        batch
    }

    /// The sizes that no argument has as an axis.
    pub fn unseen_sizes(&self) -> impl Iterator<Item = &str> {
        let is_seen = |name: &str| {
            self.arguments.iter().any(|(_, role)| role.axes.contains(&Axis::size_named(name)))
        };
        self.sizes().into_iter().filter(move |name| !is_seen(name))
    }

    /// Makes one name stand for another, so that both have one size.
    pub fn tie(&mut self, name: &str, to: &str) {
        for role in self.arguments.iter_mut().map(|(_, role)| role).chain(&mut self.returns) {
            for axis in role.axes.iter_mut().chain(&mut role.below) {
                if let Axis::Ragged(formula) | Axis::Size(formula) = axis {
                    formula.rename(name, to);
                }
            }
        }
        let sides = self.constraints.iter_mut().flat_map(|constraint| &mut constraint.sides);
        sides.for_each(|side| side.rename(name, to));
    }

    /// The value of each option, whether or not the batch gives one.
    pub fn options_in(&self, batch: &Batch) -> Options {
        let usual = self.options.iter().map(|option| (option.name().into(), option.usual()));
        usual.chain(batch.options.clone()).collect()
    }

    /// The roles of what the kernel returns.
    pub fn returned(&self) -> &[Role] {
        &self.returns[..self.returns.len() - self.updates.len()]
    }

    /// The names of the arguments that it updates.
    pub fn updated(&self) -> impl Iterator<Item = &str> {
        self.updates.iter().map(|&at| &*self.arguments[at].0)
    }

    /// The gradient that comes back for each float result, with the number of that result.
    pub fn upstream(&self) -> impl Iterator<Item = (usize, String, Role)> {
        let results = self.returned().iter().enumerate();
        results.filter(|(_, role)| !self.differentiated.is_empty() && role.can_be_float()).map(
            |(at, role)| {
                let suffix = if self.returned().len() > 1 { at.to_string() } else { String::new() };
                let role = Role { within: None, also: Vec::new(), ..role.clone() };
                (at, format!("grad_out{suffix}"), role)
            },
        )
    }

    /// The arguments, and then the upstream gradients.
    pub fn inputs(&self) -> Vec<(String, Role)> {
        let upstream = self.upstream().map(|(_, name, role)| (name, role));
        self.arguments.iter().cloned().chain(upstream).collect()
    }

    /// What a report calls each result, each new value and each gradient, with its role.
    pub fn results(&self) -> Vec<(String, &Role)> {
        let returned = (0..self.returned().len()).map(|at| match self.result_names.get(at) {
            Some(name) => name.clone(),
            None if self.returned().len() == 1 => SOLE_RESULT.into(),
            None => format!("result {at}"),
        });
        let names = returned.chain(self.updated().map(|name| format!("the new {name}")));
        let gradients = self.differentiated.iter().map(|&at| &self.arguments[at]);
        let gradients = gradients.map(|(name, role)| (format!("the gradient of {name}"), role));
        names.zip(&self.returns).chain(gradients).collect()
    }

    /// The argument of which one of them is the new value or the gradient.
    pub fn argument_of(&self, result: usize) -> Option<&str> {
        let gradients = self.differentiated.iter().map(|&at| &*self.arguments[at].0);
        self.updated().chain(gradients).nth(result.checked_sub(self.returned().len())?)
    }

    /// What a wrong cell in one of them is called.
    pub fn symptom_in(&self, result: usize) -> Symptom {
        if result < self.returns.len() { Symptom::WrongValue } else { Symptom::WrongGradient }
    }
}

/// A size that is made of others is as valid as any, and distinct indices must have room.
fn implied_by(role: &Role) -> impl Iterator<Item = Constraint> {
    let of_axes = role.axes.iter().chain(&role.below).filter_map(|axis| {
        let formula = axis.formula().filter(|it| matches!(it, Formula::Operation(..)))?;
        let least = usize::from(matches!(axis, Axis::Size(_)));
        Some(Constraint::at_most(Formula::Number(least), formula.clone()))
    });
    let [last, below] = [role.axes.last(), role.below.as_ref()].map(|it| it?.formula().cloned());
    let of_indices = last.zip(below).filter(|_| role.is_distinct);
    of_axes.chain(of_indices.map(|(last, below)| Constraint::at_most(last, below)))
}

fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    names.fold(Vec::new(), |mut all, name| {
        all.extend((!all.contains(&name)).then_some(name));
        all
    })
}
