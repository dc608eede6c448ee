//! The functions that Argo CD adds to Sprig.

use tiphys_api::manifest;

use crate::error::{Result, invalid};
use crate::function::{Call, Function, ok};
use crate::go::json::{self, Style};
use crate::go::strings;
use crate::{Map, Value};

const LONGEST_NAME: usize = 253;
const LONGEST_SLUG: usize = 50;

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("normalize", 1, |call| ok(normalize_name(call.str(0)?))),
    Function::optional("slugify", 1, 3, slugify),
    Function::new("toYaml", 1, |call| {
        let json =
            serde_json::from_str(&json::encode(call.any(0), Style::Raw)?).map_err(|cause| invalid!("{cause}"))?;
        let text = manifest::to_go_yaml(&json);
        ok(text.strip_suffix('\n').unwrap_or(&text))
    }),
    Function::new("fromYaml", 1, |call| from_yaml(call.str(0)?, Value::Map(Map::default()))),
    Function::new("fromYamlArray", 1, |call| from_yaml(call.str(0)?, Vec::new().into())),
];

/// Makes text fit to be a DNS name.
pub fn normalize_name(text: &str) -> String {
    let fit = |character| match strings::lower_char(character) {
        kept @ ('a'..='z' | '0'..='9' | '.') => kept,
        _ => '-',
    };
    text.chars().take(LONGEST_NAME).map(fit).collect::<String>().trim_matches(['-', '.']).to_owned()
}

/// The words of a branch's name in lower-case ASCII, joined by dashes, and as many as fit in 50 characters.
pub fn slug(text: &str) -> String {
    let spelled = text.replace('&', "and").replace('@', "at").replace(['"', '\'', '’'], "");
    whole_words(dashed(&deunicode::deunicode_with_tofu(&spelled, "")), LONGEST_SLUG)
}

/// `slugify [length [keeps whole words]] text`
fn slugify(call: &mut Call<'_>) -> Result<Value> {
    let last = call.arguments.len() - 1;
    let name = normalize_name(call.str(last)?);
    let length = if last > 0 { call.count(0)? } else { LONGEST_SLUG };
    let keeps_words = last < 2 || call.any(1).as_bool().ok_or_else(|| call.mismatch(1, "a bool"))?;
    ok(match length {
        _ if !keeps_words => dashed(name.get(..length).unwrap_or(&name)),
        0 => dashed(&name),
        _ => whole_words(dashed(&name), length),
    })
}

fn dashed(text: &str) -> String {
    let words = text.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_ascii_lowercase()
}

fn whole_words(mut slug: String, length: usize) -> String {
    if let Some(start) = slug.get(..=length) {
        slug.truncate(start.rfind('-').unwrap_or(length));
    }
    slug
}

fn from_yaml(text: &str, empty: Value) -> Result<Value> {
    match json::decoded(&manifest::parse_value(text).map_err(|cause| invalid!("{cause}"))?) {
        Value::Nil => Ok(empty),
        value if value.type_name() == empty.type_name() => Ok(value),
        other => Err(invalid!("cannot read {} as {}", other.type_name(), empty.type_name())),
    }
}
