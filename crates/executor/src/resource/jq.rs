//! `jqFilter`.

use serde_json::Value;
use tiphys_template::go;
use tiphys_template::jq::Filter;

use crate::outputs::MAX_PARAMETER_BYTES;

pub(super) fn check(filter: &str) -> Result<(), String> {
    Filter::compile(filter).map(drop).map_err(|error| error.to_string())
}

/// As in Argo: one line for each output, a string as it is and anything else as JSON.
pub(super) fn evaluate(filter: &str, input: &Value) -> Result<String, String> {
    let outputs = Filter::compile(filter).and_then(|filter| filter.run(input, MAX_PARAMETER_BYTES));
    let lines = outputs.map_err(|error| error.to_string())?.into_iter().map(|output| match output {
        Value::String(text) => text,
        other => go::to_json(&other),
    });
    Ok(Vec::from_iter(lines).join("\n").trim().to_owned())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn output(filter: &str) -> Result<String, String> {
        evaluate(filter, &json!({"a": [1, "two", {"b": null}], "text": "{\"z\": 1, \"y\": \"<\"}"}))
    }

    #[test]
    fn outputs_are_lines_of_text_or_of_gos_json() {
        assert_eq!(output(".a[]").unwrap(), "1\ntwo\n{\"b\":null}");
        assert_eq!(output(".text | fromjson").unwrap(), r#"{"y":"\u003c","z":1}"#);
        assert_eq!(output(".no.such").unwrap(), "null");
        assert_eq!(
            output("del(.a[0, 1], .no.such, .text) | ., [range(3)]").unwrap(),
            "{\"a\":[{\"b\":null}]}\n[0,1,2]"
        );
    }

    #[test]
    fn faults_are_named() {
        assert_eq!(check(".a |").unwrap_err(), r#"".a |" is not a valid filter"#);
        assert_eq!(check("env").unwrap_err(), "filter env is not defined");
        assert!(output(".a.b").unwrap_err().contains("cannot index"));
        assert_eq!(output("halt").unwrap_err(), "halted");
    }

    #[test]
    fn a_filter_that_never_ends_meets_a_limit() {
        assert!(output("def f: 1 + f; f").unwrap_err().contains("of stack"));
        assert!(output("[range(1e12)]").unwrap_err().contains("limit of"));
    }
}
