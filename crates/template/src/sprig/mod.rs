//! Sprig 3.3.0 (masterminds.github.io/sprig), without `env` and `expandenv`.
//!
//! Many of its functions swallow bad input, so that `atoi("x")` is 0. Workflows rely on that, and so it is kept.

mod cases;
mod dates;
mod decimal;
mod defaults;
mod dicts;
mod encoding;
mod lists;
mod math;
mod passwords;
mod paths;
mod patterns;
mod random;
mod text;
mod urls;
mod versions;

use crate::function::Function;

static TABLES: [&[Function]; 14] = [
    cases::FUNCTIONS,
    dates::FUNCTIONS,
    defaults::FUNCTIONS,
    dicts::FUNCTIONS,
    encoding::FUNCTIONS,
    lists::FUNCTIONS,
    math::FUNCTIONS,
    passwords::FUNCTIONS,
    paths::FUNCTIONS,
    patterns::FUNCTIONS,
    random::FUNCTIONS,
    text::FUNCTIONS,
    urls::FUNCTIONS,
    versions::FUNCTIONS,
];

/// Keys need better randomness than a seed that is stored with the run. The rest need the network, or scrypt.
const UNSUPPORTED: [&str; 10] = [
    "buildCustomCert",
    "derivePassword",
    "genCA",
    "genCAWithKey",
    "genPrivateKey",
    "genSelfSignedCert",
    "genSelfSignedCertWithKey",
    "genSignedCert",
    "genSignedCertWithKey",
    "getHostByName",
];

pub(crate) fn find(name: &str) -> Option<&'static Function> {
    Function::find(&TABLES, canonical(name))
}

pub(crate) fn is_unsupported(name: &str) -> bool {
    UNSUPPORTED.contains(&name)
}

/// Resolves other spellings, and the `must` forms of functions that fail on bad input under either name.
fn canonical(name: &str) -> &str {
    match name {
        "biggest" => "max",
        "date_in_zone" => "dateInZone",
        "date_modify" => "dateModify",
        "int64" => "int",
        "must_date_modify" => "mustDateModify",
        "mustAppend" | "mustPush" | "push" => "append",
        "mustChunk" => "chunk",
        "mustCompact" => "compact",
        "mustDeepCopy" => "deepCopy",
        "mustFirst" => "first",
        "mustHas" => "has",
        "mustInitial" => "initial",
        "mustLast" => "last",
        "mustMerge" => "merge",
        "mustMergeOverwrite" => "mergeOverwrite",
        "mustPrepend" => "prepend",
        "mustRegexFind" => "regexFind",
        "mustRegexFindAll" => "regexFindAll",
        "mustRegexReplaceAll" => "regexReplaceAll",
        "mustRegexReplaceAllLiteral" => "regexReplaceAllLiteral",
        "mustRegexSplit" => "regexSplit",
        "mustRest" => "rest",
        "mustReverse" => "reverse",
        "mustSlice" => "slice",
        "mustToRawJson" => "toRawJson",
        "mustUniq" => "uniq",
        "mustWithout" => "without",
        "osBase" => "base",
        "osClean" => "clean",
        "osDir" => "dir",
        "osExt" => "ext",
        "osIsAbs" => "isAbs",
        "trimall" => "trimAll",
        "tuple" => "list",
        _ => name,
    }
}
