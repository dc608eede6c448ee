//! Each line of a file in `tables/` is `input  ==>  JSON` or `input  ==>  error: part of the message`.
//!
//! The values, and which inputs fail, are those of the Go libraries in Argo Workflows 4.1.2: expr 1.17.8, Sprig 3.3.0,
//! evilmonkeyinc/jsonpath 0.8.1 and govaluate. The exceptions are in a section at the end of each file.

use tiphys_template::{Error, Evaluator, Value, Variables, go};

fn variables() -> Variables {
    let variables = go::from_json(include_str!("tables/variables.json")).expect("the fixture is JSON");
    variables.as_map().into_iter().flatten().collect()
}

fn check(table: &str, run: impl Fn(&mut Evaluator, &Variables, &str) -> Result<Value, Error>) {
    let (mut evaluator, scope) = (Evaluator::new(), variables());
    let mut failures = Vec::new();
    for line in table.lines().filter(|line| !line.is_empty() && !line.starts_with("## ")) {
        let (input, expected) = line.split_once("  ==>  ").expect("each case has an arrow");
        let actual = run(&mut evaluator, &scope, input).and_then(|value| {
            evaluator.evaluate("toJson(value)", &Variables::from_iter([("value", value)])).map(|json| json.to_text())
        });
        let holds = match (&actual, expected.strip_prefix("error: ")) {
            (Ok(json), _) => json == expected,
            (Err(error), part) => part.is_some_and(|part| error.to_string().contains(part)),
        };
        if !holds {
            failures.push(format!("{line}\n    got {actual:?}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn expressions_give_what_expr_gives() {
    check(include_str!("tables/expr.txt"), |evaluator, scope, input| evaluator.evaluate(input, scope));
}

#[test]
fn sprig_functions_give_what_sprig_gives() {
    check(include_str!("tables/sprig.txt"), |evaluator, scope, input| evaluator.evaluate(input, scope));
}

#[test]
fn paths_select_what_argos_jsonpath_selects() {
    check(include_str!("tables/jsonpath.txt"), |evaluator, scope, path| {
        evaluator.evaluate(&format!("jsonpath(doc, `{path}`)"), scope)
    });
}

#[test]
fn conditions_give_what_govaluate_gives() {
    check(include_str!("tables/when.txt"), |evaluator, _, input| evaluator.when(input).map(Value::Bool));
}

#[test]
fn sprintf_formats_as_go_does() {
    check(include_str!("tables/printf.txt"), |evaluator, scope, input| {
        let (format, arguments) = input.split_once(" <- ").expect("a format and its arguments");
        let arguments = evaluator.evaluate(&format!("[{arguments}]"), scope)?;
        Ok(go::sprintf(format, arguments.as_list().unwrap_or_default()).into())
    });
}

#[test]
fn json_is_written_as_go_writes_it() {
    let document = serde_json::json!({"z": [1, 2.0, 1e21, 1e-7, u64::MAX], "a": "<b>&\u{2028}\n", "m": null});
    let expected = r#"{"a":"\u003cb\u003e\u0026\u2028\n","m":null,"z":[1,2,1e+21,1e-7,18446744073709551615]}"#;
    assert_eq!(go::to_json(&document), expected);
}

#[test]
fn an_empty_condition_is_true_and_a_bad_token_gets_argos_hint() {
    assert_eq!(Evaluator::new().when(""), Ok(true));
    assert_eq!(tiphys_template::check_when("a == b"), Ok(()));
    assert_eq!(
        tiphys_template::check_when("/tmp == $x").unwrap_err().to_string(),
        "Invalid 'when' expression '/tmp == $x': Invalid token: '$' \
         (hint: try wrapping the affected expression in quotes (\"))"
    );
}

#[test]
fn a_sprig_function_that_is_not_built_says_so() {
    let error = Evaluator::new().evaluate("sprig.genCA('a', 1)", &Variables::new()).unwrap_err();
    assert!(error.to_string().ends_with("the function sprig.genCA is not supported"), "{error}");
}
