//! Sizes that are made of others, and constraints on sizes. Both are parsed, and never run as code.
//!
//! ```text
//! constraint = sum (("<" | "<=" | "==" | "!=" | ">=" | ">") sum)+
//! sum        = product (("+" | "-") product)*
//! product    = atom (("*" | "//" | "%") atom)*
//! atom       = number | name | "(" sum ")"
//! ```

use std::fmt;
use std::iter::Peekable;
use std::str::FromStr;
use std::vec::IntoIter;

/// It also bounds the depth of the parser's recursion.
const MAX_CHARACTERS: usize = 200;
/// Nothing larger is a size, and so no sum of sizes overflows.
const MAX_VALUE: i64 = 1 << 40;

/// Of two that start alike, the longer comes first.
const COMPARISONS: [&str; 6] = ["<=", ">=", "==", "!=", "<", ">"];
const SUMS: [&str; 2] = ["+", "-"];
const PRODUCTS: [&str; 3] = ["*", "//", "%"];

/// The size that each name has, if it has one.
pub type Sizes<'a> = &'a dyn Fn(&str) -> Option<usize>;

/// The least and the most that each name can be.
pub type Bounds<'a> = &'a dyn Fn(&str) -> Option<[usize; 2]>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Formula {
    Number(usize),
    Name(String),
    Operation(&'static str, Box<[Formula; 2]>),
}

impl Formula {
    /// `None` unless it is only a name.
    pub fn name(&self) -> Option<&str> {
        if let Self::Name(name) = self { Some(name) } else { None }
    }

    pub fn names(&self) -> Vec<&str> {
        match self {
            Self::Number(_) => Vec::new(),
            Self::Name(name) => vec![name],
            Self::Operation(_, sides) => sides.iter().flat_map(Self::names).collect(),
        }
    }

    pub fn rename(&mut self, old: &str, new: &str) {
        match self {
            Self::Name(name) if name == old => *name = new.into(),
            Self::Operation(_, sides) => sides.iter_mut().for_each(|side| side.rename(old, new)),
            _ => {}
        }
    }

    /// It is 0 if the formula has no value, or a negative one.
    pub fn size(&self, sizes: Sizes) -> usize {
        match self {
            Self::Name(name) => sizes(name).unwrap_or(0),
            _ => self
                .bounds(&|name| Some([sizes(name)?; 2]))
                .map_or(0, |[size, _]| size.max(0) as usize),
        }
    }

    /// No value lies outside them, and they are the value itself if each name has only one. `None` if
    /// it can have no value.
    fn bounds(&self, names: Bounds) -> Option<[i64; 2]> {
        let signed = |size: usize| size.try_into().unwrap_or(i64::MAX);
        let [low, high] = match self {
            Self::Number(number) => [signed(*number); 2],
            Self::Name(name) => names(name)?.map(signed),
            Self::Operation(operator, sides) => {
                let ([a, b], [c, d]) = (sides[0].bounds(names)?, sides[1].bounds(names)?);
                let at_corners = |operation: fn(i64, i64) -> i64| {
                    let all = [(a, c), (a, d), (b, c), (b, d)].map(|(x, y)| operation(x, y));
                    Some([*all.iter().min()?, *all.iter().max()?])
                };
                match *operator {
                    "+" => [a + c, b + d],
                    "-" => [a - d, b - c],
                    "*" => at_corners(i64::saturating_mul)?,
                    _ if d <= 0 => return None,
                    "//" => at_corners(|x, y| x.div_euclid(y.max(1)))?,
                    _ if (a, c) == (b, d) => [a.rem_euclid(c); 2],
                    _ => [0, d - 1],
                }
            }
        };
        (low <= MAX_VALUE && high >= -MAX_VALUE).then(|| [low.max(-MAX_VALUE), high.min(MAX_VALUE)])
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Constraint {
    comparison: &'static str,
    pub sides: [Formula; 2],
}

impl Constraint {
    pub fn at_most(lesser: Formula, greater: Formula) -> Self {
        Self { comparison: "<=", sides: [lesser, greater] }
    }

    /// A chain, as in `1 <= r <= d`, gives one for each comparison.
    pub fn parse(text: &str) -> Result<Vec<Self>, String> {
        let parse = || {
            let mut parser = Parser::new(text)?;
            let (mut left, mut all) = (parser.sum()?, Vec::new());
            while let Some(comparison) = parser.take(&COMPARISONS) {
                let right = parser.sum()?;
                all.push(Self { comparison, sides: [left, right.clone()] });
                left = right;
            }
            parser.end()?;
            if all.is_empty() { Err("it compares nothing".into()) } else { Ok(all) }
        };
        parse().map_err(|flaw: String| {
            let shown = format!("{text:.MAX_CHARACTERS$}");
            format!(
                "the constraint {shown:?} cannot be read, since {flaw}; compare sizes \
                 and whole numbers, as in \"2*r <= d\" or \"h % g == 0\""
            )
        })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.sides.iter().flat_map(Formula::names)
    }

    /// It does not if a side has no value, as when it divides by 0.
    pub fn holds(&self, sizes: Sizes) -> bool {
        self.may_hold(&|name| Some([sizes(name)?; 2]))
    }

    /// It is false only if no sizes within the bounds meet it.
    pub fn may_hold(&self, names: Bounds) -> bool {
        let [Some([a, b]), Some([c, d])] = self.sides.each_ref().map(|side| side.bounds(names))
        else {
            return false;
        };
        match self.comparison {
            "<" => a < d,
            "<=" => a <= d,
            "==" => a <= d && c <= b,
            "!=" => a != d || b != c,
            ">=" => b >= c,
            _ => b > c,
        }
    }
}

impl FromStr for Formula {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut parser = Parser::new(text)?;
        let formula = parser.sum()?;
        parser.end().map(|()| formula)
    }
}

impl fmt::Display for Formula {
    /// The alternate form is that of an operand.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "{number}"),
            Self::Name(name) => f.write_str(name),
            Self::Operation(operator, sides) => {
                let [open, close] = if f.alternate() { ["(", ")"] } else { ["", ""] };
                write!(f, "{open}{:#}{operator}{:#}{close}", sides[0], sides[1])
            }
        }
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.sides[0], self.comparison, self.sides[1])
    }
}

pub fn is_name(text: &str) -> bool {
    text.starts_with(|it: char| !it.is_numeric()) && text.chars().all(is_in_word)
}

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// Each error completes a sentence that ends in "since".
struct Parser<'a>(Peekable<IntoIter<&'a str>>);

impl<'a> Parser<'a> {
    fn new(text: &'a str) -> Result<Self, String> {
        if text.len() > MAX_CHARACTERS {
            return Err(format!("it has more than {MAX_CHARACTERS} characters"));
        }
        let symbols = [&COMPARISONS[..], &SUMS, &PRODUCTS, &["(", ")"]].concat();
        let (mut rest, mut tokens) = (text.trim(), Vec::new());
        while let Some(first) = rest.chars().next() {
            let length = match symbols.iter().find(|symbol| rest.starts_with(**symbol)) {
                Some(symbol) => symbol.len(),
                None if is_in_word(first) => rest.find(|it| !is_in_word(it)).unwrap_or(rest.len()),
                None => {
                    return Err(format!("it has {first:?}, and the operators are + - * // and %"));
                }
            };
            tokens.push(&rest[..length]);
            rest = rest[length..].trim_start();
        }
        Ok(Self(tokens.into_iter().peekable()))
    }

    fn take(&mut self, symbols: &[&'static str]) -> Option<&'static str> {
        symbols.iter().copied().find(|symbol| self.0.next_if_eq(symbol).is_some())
    }

    fn end(&mut self) -> Result<(), String> {
        self.0.next().map_or(Ok(()), |token| Err(format!("{token:?} is out of place")))
    }

    fn sum(&mut self) -> Result<Formula, String> {
        self.chain(&SUMS, |parser| parser.chain(&PRODUCTS, Self::atom))
    }

    fn chain(
        &mut self,
        operators: &[&'static str],
        operand: fn(&mut Self) -> Result<Formula, String>,
    ) -> Result<Formula, String> {
        let mut formula = operand(self)?;
        while let Some(operator) = self.take(operators) {
            formula = Formula::Operation(operator, [formula, operand(self)?].into());
        }
        Ok(formula)
    }

    fn atom(&mut self) -> Result<Formula, String> {
        match self.0.next().ok_or("it ends too soon")? {
            "(" => {
                let inner = self.sum()?;
                self.take(&[")"]).map(|_| inner).ok_or("a bracket is not closed".into())
            }
            name if is_name(name) => Ok(Formula::Name(name.into())),
            other => {
                other.parse().map(Formula::Number).or(Err(format!("{other:?} is out of place")))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SIZES: Sizes = &|name| [("n", 7), ("w", 4)].iter().find(|it| it.0 == name).map(|it| it.1);

    #[test]
    fn a_formula_has_the_value_that_python_gives_it_and_survives_printing() {
        let values =
            [("2*n", 14), ("n-w-1", 2), ("1+n*w%5", 4), ("(n + w-1) // w", 2), ("9+(w-n)//2", 7)];
        for (text, value) in values {
            let formula: Formula = text.parse().unwrap();
            assert_eq!(formula.size(SIZES), value, "{text}");
            assert_eq!(formula.to_string().parse(), Ok(formula));
        }
    }

    #[test]
    fn a_constraint_holds_only_if_each_comparison_does_and_has_a_value() {
        let holds = |text| Constraint::parse(text).unwrap().iter().all(|it| it.holds(SIZES));
        assert!(
            ["w < n", "1 <= w <= 4", "n % w == 3", "n != w", "n > w >= 4"].map(holds) == [true; 5]
        );
        let overflow = "n * 1000000000000 * 1000000000000 > 0";
        assert!(["n < w", "1 <= n <= 4", "n % (w-4) == 0", overflow].map(holds) == [false; 4]);
    }

    #[test]
    fn bounds_rule_out_no_sizes_that_meet_a_constraint() {
        let texts =
            ["n*w - 9 > w", "(n-5)*(w-3) == 2", "(n-4) // (w-2) < 0", "n % w != 1", "n-w >= 3"];
        let ranges: Vec<_> = (0..7).flat_map(|low| (low..7).map(move |high| [low, high])).collect();
        for constraint in texts.iter().flat_map(|text| Constraint::parse(text).unwrap()) {
            for (n, w) in ranges.iter().flat_map(|&n| ranges.iter().map(move |&w| (n, w))) {
                let holds =
                    |(n, w)| constraint.holds(&|name| Some(if name == "n" { n } else { w }));
                let is_met =
                    (n[0]..=n[1]).flat_map(|n| (w[0]..=w[1]).map(move |w| (n, w))).any(holds);
                assert!(
                    constraint.may_hold(&|name| Some(if name == "n" { n } else { w })) || !is_met
                );
            }
        }
    }

    #[test]
    fn anything_else_is_refused_with_its_cause() {
        let flaws = [
            ("n / 2 == w", "it has '/'"),
            ("exit(1) == 0", "\"(\" is out of place"),
            ("n <= w or w < n", "\"or\" is out of place"),
            ("2n <= w", "\"2n\" is out of place"),
            ("(n <= w", "not closed"),
            ("n <=", "ends too soon"),
            ("n + w", "compares nothing"),
            (&"(".repeat(100_000), "more than 200 characters"),
        ];
        for (text, words) in flaws {
            let error = Constraint::parse(text).unwrap_err();
            assert!(error.contains(words) && error.len() < 400, "{error}");
        }
    }
}
