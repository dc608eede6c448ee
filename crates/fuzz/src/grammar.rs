//! Makes inputs from the rules in `grammar/`, and damages some of them.
//!
//! A rule is `name = one ¦ another`, and goes on in lines that begin with `¦`. In it, `‹name›` is a rule, `⏎` a line
//! break, `␣` a space, `␉` a tab, `␀` a zero byte and `∅` nothing. A rule's first choice must come to an end by itself.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

const FILES: [&str; 4] = [
    include_str!("../grammar/common.txt"),
    include_str!("../grammar/expressions.txt"),
    include_str!("../grammar/manifests.txt"),
    include_str!("../grammar/protocols.txt"),
];
/// After so many free choices, every rule takes its first.
const MAX_CHOICES: usize = 80;
/// libFuzzer's dictionary takes no longer ones.
const MAX_WORD_BYTES: usize = 64;

enum Piece {
    Text(String),
    Rule(&'static str),
}

pub(crate) struct Grammar(BTreeMap<&'static str, Vec<Vec<Piece>>>);

impl Grammar {
    pub(crate) fn load() -> Self {
        let (mut rules, mut name) = (BTreeMap::<_, Vec<_>>::new(), "");
        for line in FILES.into_iter().flat_map(str::lines).filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let choices = line.trim_start().strip_prefix('¦').unwrap_or_else(|| {
                let choices;
                (name, choices) = line.split_once(" = ").unwrap_or_else(|| panic!("no rule: {line}"));
                assert!(!rules.contains_key(name), "two rules are named {name}");
                choices
            });
            rules.entry(name).or_default().extend(choices.split('¦').map(|choice| pieces(choice.trim())));
        }
        Self(rules)
    }

    /// That of an even seed follows the rule, and that of an odd one is damaged.
    pub(crate) fn input(&self, rule: &str, seed: u64) -> Vec<u8> {
        let mut random = Rng::with_seed(seed);
        let mut input = self.sentence(rule, &mut random);
        for _ in 0..seed % 2 * random.u64(1..4) {
            damage(&mut input, &self.sentence(rule, &mut random), &mut random);
        }
        input
    }

    /// The texts that a rule is made of.
    pub(crate) fn words(&self, rule: &'static str) -> BTreeSet<&String> {
        let (mut words, mut seen, mut waiting) = (BTreeSet::new(), BTreeSet::new(), vec![rule]);
        while let Some(rule) = waiting.pop() {
            for piece in self.choices(rule).iter().flatten() {
                match piece {
                    Piece::Text(text) => words.extend((1..=MAX_WORD_BYTES).contains(&text.len()).then_some(text)),
                    Piece::Rule(inner) => waiting.extend(seen.insert(*inner).then_some(*inner)),
                }
            }
        }
        words
    }

    fn choices(&self, rule: &str) -> &[Vec<Piece>] {
        self.0.get(rule).unwrap_or_else(|| panic!("no rule is named {rule}"))
    }

    fn sentence(&self, rule: &str, random: &mut Rng) -> Vec<u8> {
        let (mut sentence, mut choices_left) = (Vec::new(), MAX_CHOICES);
        self.expand(rule, random, &mut choices_left, &mut sentence);
        sentence
    }

    fn expand(&self, rule: &str, random: &mut Rng, choices_left: &mut usize, sentence: &mut Vec<u8>) {
        let choices = self.choices(rule);
        let chosen = if *choices_left == 0 { 0 } else { random.usize(..choices.len()) };
        *choices_left = choices_left.saturating_sub(1);
        for piece in &choices[chosen] {
            match piece {
                Piece::Text(text) => sentence.extend(text.bytes()),
                Piece::Rule(inner) => self.expand(inner, random, choices_left, sentence),
            }
        }
    }
}

fn pieces(choice: &'static str) -> Vec<Piece> {
    let spelled = |text: &str| {
        let marks = [('⏎', "\n"), ('␣', " "), ('␉', "\t"), ('␀', "\0"), ('∅', "")];
        marks.into_iter().fold(text.to_owned(), |text, (mark, meant)| text.replace(mark, meant))
    };
    let parts = choice.split(['‹', '›']).enumerate();
    parts.map(|(index, part)| if index % 2 == 0 { Piece::Text(spelled(part)) } else { Piece::Rule(part) }).collect()
}

fn damage(input: &mut Vec<u8>, other: &[u8], random: &mut Rng) {
    let mut stretch = |length: usize| {
        let start = random.usize(..=length);
        start..length.min(start + random.usize(..12))
    };
    let (place, donated) = (stretch(input.len()), &other[stretch(other.len())]);
    match random.u8(..6) {
        0 => input.truncate(place.start),
        1 => drop(input.drain(place)),
        2 => drop(input.splice(place.start..place.start, [random.u8(..)])),
        3 => drop(input.splice(place.start..place.start, [random.u8(b' '..b'~')])),
        4 => {
            let repeated = input[place.clone()].repeat(random.usize(2..5));
            input.splice(place, repeated);
        }
        _ => drop(input.splice(place, donated.iter().copied())),
    }
}
