//! A grammar of expressions that pass values through std's methods and the user's own types.
//!
//! Both generators draw from it, so each construct here is checked bit for bit and by its gradient.
//! A *phrase* names nothing but its [inputs](Input), which the generator binds in front of it.
//!
//! | In a rule's text | Stands for |
//! |---|---|
//! | `#name` | a text of any rule for that symbol |
//! | `$` | the *subject*: the type of the values |
//! | `‹one,other›` | one of those. All the lists of one text use the same position |
//! | `items ¶ expression` | the expression, which needs those items |
//! | `¤` | a suffix that makes an item's name unique |
//! | `§` | the mark of a function whose result Rust leaves open |

mod marked;
mod sequences;
mod values;

use crate::generate::commas;
use fastrand::Rng;

/// What must hold where a rule is used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Need {
    /// The subject is an integer or a float.
    Number,
    Int,
    Float,
    /// Results are compared within a tolerance, and are not NaN.
    Smooth,
    /// A sum or a product of the subject may be taken in any order.
    AnyOrder,
    /// The kernel may fail.
    Failure,
    /// [`Input::List`] is available.
    List,
    /// That list is a row that nothing writes.
    ReadOnlyList,
    /// [`Input::Matrix`] is available.
    Matrix,
    /// Items go in a `#[fused]` module.
    Module,
    /// Items go beside the kernel, each with its own mark.
    NoModule,
}

struct Rule {
    symbol: &'static str,
    needs: &'static [Need],
    texts: &'static [&'static str],
}

const fn rule(
    symbol: &'static str,
    needs: &'static [Need],
    texts: &'static [&'static str],
) -> Rule {
    Rule {
        symbol,
        needs,
        texts,
    }
}

/// A symbol's first rule needs nothing that its uses do not, and leads to no endless expansion.
const GRAMMAR: [&[Rule]; 3] = [values::RULES, sequences::RULES, marked::RULES];

/// The kinds of variable that a phrase may name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Input {
    /// A value of the subject.
    Value,
    Test,
    /// A `usize` below 3.
    Position,
    /// A parameter's row of the subject, as a slice.
    List,
    /// An `ArrayView2` of the subject.
    Matrix,
    /// An `ArrayViewMut2` of the subject.
    Output,
}

/// Those that borrow come last, so that the others may use what they borrow.
const INPUTS: [(&str, Input); 9] = [
    ("a", Input::Value),
    ("b", Input::Value),
    ("c", Input::Value),
    ("p", Input::Test),
    ("q", Input::Test),
    ("i", Input::Position),
    ("list", Input::List),
    ("matrix", Input::Matrix),
    ("output", Input::Output),
];

/// What a generator offers a phrase.
pub(crate) struct Context {
    pub(crate) subject: String,
    pub(crate) met: Vec<Need>,
    /// No other phrase's is the same.
    pub(crate) suffix: String,
}

pub(crate) struct Phrase {
    subject: String,
    text: String,
    /// The definitions that it needs.
    pub(crate) items: String,
}

impl Context {
    /// An expression of the subject.
    pub(crate) fn value(&self, rng: &mut Rng) -> Phrase {
        let start = match rng.bool() {
            true if self.met.contains(&Need::Matrix) => "#entry",
            true if self.met.contains(&Need::Module) => "#own",
            _ => "#value",
        };
        self.phrase(start, rng)
    }

    /// A statement that changes [`Input::Output`].
    pub(crate) fn update(&self, rng: &mut Rng) -> Phrase {
        self.phrase("#update", rng)
    }

    fn phrase(&self, start: &str, rng: &mut Rng) -> Phrase {
        let mut expansion = Expansion {
            context: self,
            fuel: rng.u8(3..7),
            rng,
            items: String::new(),
            names: 0,
        };
        let text = expansion.expand(start);
        Phrase {
            subject: self.subject.clone(),
            text: text.replace('$', &self.subject),
            items: expansion.items.replace('$', &self.subject),
        }
    }
}

impl Phrase {
    fn inputs(&self) -> impl Iterator<Item = (&'static str, Input)> {
        let words = || self.text.split(|c: char| !c.is_alphanumeric() && c != '_');
        (INPUTS.into_iter()).filter(move |input| words().any(|word| word == input.0))
    }

    /// How deeply it nests loops over rows.
    pub(crate) fn degree(&self) -> usize {
        let degrees = self.inputs().map(|(_, input)| match input {
            Input::Value | Input::Test | Input::Position => 0,
            Input::List => 1,
            Input::Matrix | Input::Output => 2,
        });
        degrees.max().unwrap_or(0)
    }

    /// The phrase as a block, after its inputs. `write` gives the expression for each.
    pub(crate) fn block(&self, mut write: impl FnMut(Input) -> String) -> String {
        let (mut names, mut types, mut values) = (Vec::new(), Vec::new(), Vec::new());
        for (name, input) in self.inputs() {
            names.push(match input {
                Input::Output => format!("mut {name}"),
                _ => name.to_owned(),
            });
            types.push(match input {
                Input::Value => &self.subject,
                Input::Test => "bool",
                Input::Position => "usize",
                Input::List | Input::Matrix | Input::Output => "_",
            });
            values.push(write(input));
        }
        let (names, types, values) = (commas(names), commas(types), commas(values));
        format!("{{ let ({names}): ({types}) = ({values}); {} }}", self.text)
    }
}

struct Expansion<'e> {
    context: &'e Context,
    rng: &'e mut Rng,
    /// How many more symbols may use a rule other than their first.
    fuel: u8,
    items: String,
    names: usize,
}

impl Expansion<'_> {
    /// Replaces each symbol in the text.
    fn expand(&mut self, text: &str) -> String {
        let mut pieces = text.split('#');
        let mut expanded = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let rest = piece.trim_start_matches(|c: char| c.is_ascii_lowercase());
            expanded += &match &piece[..piece.len() - rest.len()] {
                // An attribute.
                "" => "#".to_owned(),
                symbol => self.symbol(symbol),
            };
            expanded += rest;
        }
        expanded
    }

    fn symbol(&mut self, symbol: &str) -> String {
        let is_met = |need| self.context.met.contains(need);
        let rules = GRAMMAR.into_iter().flatten();
        let rules = rules.filter(|rule| rule.symbol == symbol && rule.needs.iter().all(is_met));
        let rules = rules.take(if self.fuel == 0 { 1 } else { usize::MAX });
        let texts = Vec::from_iter(rules.flat_map(|rule| rule.texts));
        let text = (self.rng.choice(texts)).unwrap_or_else(|| panic!("no rule gives #{symbol}"));
        self.fuel = self.fuel.saturating_sub(1);
        self.names += 1;
        let suffix = format!("{}_{}", self.context.suffix, self.names);
        let text = chosen(text, self.rng.usize(..)).replace('¤', &suffix);
        let Some((items, expression)) = text.split_once('¶') else {
            return self.expand(&text);
        };
        let items = self.expand(items.trim());
        self.items += &format!("{items}\n\n");
        self.expand(expression.trim())
    }
}

/// The text with each list replaced by its entry at this position, counted round and round.
fn chosen(text: &str, position: usize) -> String {
    let pieces = text.split(['‹', '›']).enumerate().map(|(at, piece)| {
        let entries = Vec::from_iter(piece.split(','));
        match at % 2 {
            0 => piece,
            _ => entries[position % entries.len()],
        }
    });
    pieces.collect()
}
