//! A parsed expression. Runs of operators, members and statements are lists, so only real nesting makes it deep.

use super::builtins;
use super::predicates::Predicate;
use crate::Value;
use crate::function::Function;

#[derive(Debug)]
pub(crate) struct Program {
    pub(super) root: Node,
    /// One for each [`Node::Variable`].
    pub(super) paths: Vec<Path>,
}

#[derive(Debug)]
pub(super) enum Node {
    Literal(Value),
    /// An index into [`Program::paths`].
    Variable(usize),
    /// A `let` name, by its position among those in force.
    Local(usize),
    /// `$env`
    Environment,
    Pointer(Pointer),
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
    Unary(Unary, Box<Node>),
    /// Each link applies to the result so far.
    Chain(Box<Node>, Vec<Link>),
    Access(Box<Node>, Vec<Step>),
    Call(Invocation),
    /// With no `then`, it is `condition ?: otherwise`.
    Conditional {
        condition: Box<Node>,
        then: Option<Box<Node>>,
        otherwise: Box<Node>,
    },
    /// `a; let b = c; d`
    Block(Vec<Statement>),
}

#[derive(Debug)]
pub(super) enum Statement {
    Let(Node),
    Evaluate(Node),
}

/// `#`, `#index` and `#acc`.
#[derive(Clone, Copy, Debug)]
pub(super) enum Pointer {
    Item,
    Index,
    Accumulator,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Unary {
    Not,
    Minus,
    Plus,
}

#[derive(Debug)]
pub(super) enum Link {
    And(Node),
    Or(Node),
    Coalesce(Node),
    /// With `checked`, operands that are known to differ in type are an error.
    Equals {
        right: Node,
        negated: bool,
        checked: bool,
    },
    In {
        right: Node,
        negated: bool,
    },
    Text {
        test: TextTest,
        right: Node,
        negated: bool,
    },
    /// `< b <= c`: each operand is compared with the one before it.
    Order(Vec<(Order, Node)>),
    Arithmetic(Arithmetic, Node),
    Pipe(Invocation),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum TextTest {
    Matches,
    Contains,
    StartsWith,
    EndsWith,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Order {
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Power,
    Range,
}

#[derive(Debug)]
pub(super) struct Step {
    /// After `?.`: a nil ends the whole access, with nil.
    pub(super) optional: bool,
    pub(super) selector: Selector,
}

#[derive(Debug)]
pub(super) enum Selector {
    Member(Node),
    Slice(Option<Box<Node>>, Option<Box<Node>>),
    Method(String, Vec<Node>),
}

#[derive(Debug)]
pub(super) struct Invocation {
    pub(super) callee: Callee,
    /// Without the value that a pipe supplies.
    pub(super) arguments: Vec<Node>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Callee {
    Function(&'static Function),
    Predicate(Predicate),
}

/// A variable with the members that the text spells out after it: `tasks['a-b'].outputs.result`.
#[derive(Debug)]
pub(super) struct Path {
    name: String,
    /// Where each segment ends in `name`. A segment may itself contain dots.
    ends: Vec<usize>,
    /// On the left of `??`.
    pub(super) coalesced: bool,
    /// Followed by `?.`.
    pub(super) optional: bool,
    /// Followed by a computed member.
    pub(super) dynamic: bool,
    /// Its first segment must exist for the program to run at all.
    pub(super) checked: bool,
}

impl Path {
    pub(super) fn new(root: &str, checked: bool) -> Self {
        let (name, ends) = (root.to_owned(), vec![root.len()]);
        Self { name, ends, coalesced: false, optional: false, dynamic: false, checked }
    }

    pub(super) fn push(&mut self, segment: &str) {
        self.name.push('.');
        self.name.push_str(segment);
        self.ends.push(self.name.len());
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn len(&self) -> usize {
        self.ends.len()
    }

    /// The name of the first `count` segments.
    pub(super) fn prefix(&self, count: usize) -> &str {
        &self.name[..self.ends[count - 1]]
    }

    pub(super) fn segment(&self, index: usize) -> &str {
        &self.name[index.checked_sub(1).map_or(0, |previous| self.ends[previous] + 1)..self.ends[index]]
    }

    pub(super) fn is_guarded(&self) -> bool {
        self.coalesced || self.optional
    }

    /// How many segments must exist. `??` excuses all but the first, and `?.` excuses the last.
    pub(super) fn required(&self) -> usize {
        if self.coalesced { 1 } else { (self.len() - usize::from(self.optional)).max(1) }
    }
}

impl Node {
    /// Whether expr's type checker would know this node's type. It knows a top-level variable's, but not a member's.
    pub(super) fn is_typed(&self, paths: &[Path]) -> bool {
        match self {
            Self::Literal(_) | Self::List(_) | Self::Map(_) | Self::Unary(Unary::Not, _) => true,
            Self::Variable(index) => paths[*index].len() == 1,
            Self::Unary(_, operand) => operand.is_typed(paths),
            Self::Chain(first, links) => is_typed_chain(first, links, paths),
            Self::Call(invocation) => invocation.is_typed(),
            Self::Access(base, steps) => {
                steps.iter().all(|step| matches!(step.selector, Selector::Method(..))) && base.is_typed(paths)
            }
            _ => false,
        }
    }
}

pub(super) fn is_typed_chain(first: &Node, links: &[Link], paths: &[Path]) -> bool {
    links.iter().fold(first.is_typed(paths), |left_is_typed, link| match link {
        Link::Coalesce(_) => false,
        Link::Arithmetic(Arithmetic::Add | Arithmetic::Subtract | Arithmetic::Multiply, right) => {
            left_is_typed && right.is_typed(paths)
        }
        Link::Pipe(invocation) => invocation.is_typed(),
        _ => true,
    })
}

impl Invocation {
    fn is_typed(&self) -> bool {
        match self.callee {
            Callee::Function(function) => builtins::has_fixed_type(function),
            Callee::Predicate(predicate) => predicate.has_fixed_type(),
        }
    }
}
