//! Constraints on semantic versions, such as `>=1.2 <2 || ^3.1`, as Sprig, Helm and Argo CD read them.

use crate::version::Version;

pub struct Constraint {
    alternatives: Vec<Vec<Bound>>,
}

impl Constraint {
    /// A plain version is a constraint too.
    pub fn parse(text: &str) -> Option<Self> {
        Some(Self { alternatives: text.split("||").map(bounds).collect::<Option<_>>()? })
    }

    /// Like [`Constraint::parse`], but not for a plain version.
    pub fn parse_range(text: &str) -> Option<Self> {
        Self::parse(text).filter(|_| Version::parse(text).is_err())
    }

    /// The highest version that it admits. Candidates that are not versions are passed over.
    pub fn highest<'a>(&self, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
        let versions = candidates.into_iter().filter_map(|text| Some((Version::parse(text).ok()?, text)));
        let admitted = versions.filter(|(version, _)| self.admits(version));
        admitted.min_by(|(left, _), (right, _)| right.precedence(left)).map(|(_, text)| text)
    }

    pub(crate) fn admits(&self, version: &Version) -> bool {
        self.alternatives.iter().any(|bounds| {
            // A prerelease matches only where the constraint mentions one.
            let is_eligible =
                version.prerelease.is_empty() || bounds.iter().any(|bound| !bound.version.prerelease.is_empty());
            is_eligible && bounds.iter().all(|bound| bound.admits(version))
        })
    }
}

#[derive(Clone, Copy)]
enum Relation {
    Equal,
    Unequal,
    Above,
    AtLeast,
    Below,
    AtMost,
    /// `~`
    SameMinor,
    /// `^`
    Compatible,
}

/// A spelling comes before any that it starts with.
const RELATIONS: [(&str, Relation); 12] = [
    ("!=", Relation::Unequal),
    (">=", Relation::AtLeast),
    ("=>", Relation::AtLeast),
    ("<=", Relation::AtMost),
    ("=<", Relation::AtMost),
    ("~>", Relation::SameMinor),
    ("~", Relation::SameMinor),
    ("^", Relation::Compatible),
    (">", Relation::Above),
    ("<", Relation::Below),
    ("=", Relation::Equal),
    ("", Relation::Equal),
];

struct Bound {
    relation: Relation,
    version: Version,
    /// How many of the three numbers are given: `1.2` and `1.2.x` give two.
    given: usize,
}

/// Bounds that must all hold, separated by commas or spaces. `a - b` is `>=a <=b`.
fn bounds(text: &str) -> Option<Vec<Bound>> {
    let mut words = text.split(|next: char| next == ',' || next.is_whitespace()).filter(|word| !word.is_empty());
    let mut bounds: Vec<Bound> = Vec::new();
    while let Some(mut word) = words.next() {
        if word == "-" {
            bounds.last_mut()?.relation = Relation::AtLeast;
            word = "<=";
        }
        let (relation, rest) =
            RELATIONS.iter().find_map(|(sign, relation)| Some((*relation, word.strip_prefix(sign)?)))?;
        let (version, given) =
            Version::parse_pattern(if rest.is_empty() { words.next()? } else { rest }, &["x", "X", "*"])?;
        bounds.push(Bound { relation, version, given });
    }
    Some(bounds).filter(|bounds| !bounds.is_empty())
}

impl Bound {
    fn admits(&self, version: &Version) -> bool {
        let exact = version.precedence(&self.version);
        let leading = |count: usize| version.numbers[..count].cmp(&self.version.numbers[..count]);
        let within = |count: usize| exact.is_ge() && leading(count).is_eq();
        let is_partial = matches!(self.given, 1 | 2);
        let coarse = if is_partial { leading(self.given) } else { exact };
        match self.relation {
            Relation::Equal if self.given == 3 => exact.is_eq(),
            Relation::Equal => within(self.given),
            Relation::Unequal => coarse.is_ne() || (self.given == 2 && version.prerelease != self.version.prerelease),
            Relation::Above => coarse.is_gt(),
            Relation::AtLeast => exact.is_ge(),
            Relation::Below => exact.is_lt(),
            Relation::AtMost if self.given == 0 => leading(2).is_le(),
            Relation::AtMost => coarse.is_le(),
            Relation::SameMinor if self.version.numbers == [0; 3] && !is_partial => exact.is_ge(),
            Relation::SameMinor => within(self.given.min(2)),
            Relation::Compatible => {
                let through_first_nonzero =
                    self.version.numbers.iter().position(|&number| number > 0).map(|index| index + 1);
                within(through_first_nonzero.unwrap_or(if is_partial { self.given } else { 3 }))
            }
        }
    }
}
