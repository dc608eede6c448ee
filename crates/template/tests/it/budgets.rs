use tiphys_template::limits::{self, Limit};
use tiphys_template::{Cause, Error, Evaluator, Strictness, Value, Variables, go};

fn evaluate(expression: &str) -> Result<Value, Error> {
    Evaluator::new().evaluate(expression, &Variables::new())
}

fn assert_over(limit: Limit, expression: &str) {
    let outcome = evaluate(expression);
    let is_over = matches!(&outcome, Err(Error::Expression { cause, .. }) if *cause == Cause::Limit(limit));
    assert!(is_over, "{expression:.80} gave {:?}", outcome.map(|value| value.type_name()));
}

#[test]
fn deep_syntax_is_refused_before_the_stack_runs_out() {
    for opening in ["(", "[", "-", "1**", "{a:", "abs(", "map([1],", "true?1:", "if true {", "[0]["] {
        assert_over(limits::SYNTAX_DEPTH, &opening.repeat(10_000));
    }
    assert_over(limits::SYNTAX_DEPTH, "jsonpath('1', '$' + repeat('[?(@', 10000))");
    assert_over(limits::JSONPATH_DEPTH, "jsonpath('[1]', '$' + repeat('[?($', 120) + repeat(')]', 120))");
    let error = Evaluator::new().when(&format!("{}true", "! ".repeat(10_000))).unwrap_err();
    assert!(error.to_string().ends_with("over the limit of 128 levels of nesting"), "{error}");
}

#[test]
fn the_deepest_syntax_allowed_runs() {
    let depth = limits::SYNTAX_DEPTH.most - 2;
    assert_eq!(evaluate(&format!("{}1{}", "sum([1],".repeat(depth), ")".repeat(depth))), Ok(Value::Int(1)));
}

#[test]
fn a_long_chain_is_not_deep() {
    assert_eq!(evaluate(&format!("0{}", "+1".repeat(10_000))), Ok(Value::Int(10_000)));
    assert_eq!(evaluate(&format!("1{}", "|abs()".repeat(10_000))), Ok(Value::Int(1)));
    assert_eq!(Evaluator::new().when(&format!("{}true", "a == b || ".repeat(10_000))), Ok(true));
}

#[test]
fn a_value_cannot_outgrow_its_limits_by_any_route() {
    for expression in [
        "repeat('a', 10000000000)",
        "reduce(1..100, [#acc, #acc], [])",
        "replace(repeat('a', 100000), 'a', repeat('b', 100000))",
        "join(map(1..10000, 'a'), repeat('b', 100000))",
        "sprig.indent(100000, repeat('\\n', 100000))",
        "sprig.regexReplaceAll('.+', repeat('a', 100000), repeat('$0', 100000))",
        "sprig.randBytes(10000000000)",
    ] {
        assert_over(limits::VALUE_BYTES, expression);
    }
    assert_over(limits::VALUE_DEPTH, "reduce(1..1000, [#acc], [])");
    for expression in ["1..2000000", "sprig.until(2000000)", "sprig.seq(-9223372036854775807, 9223372036854775807)"] {
        assert_over(limits::RANGE_ITEMS, expression);
    }
}

#[test]
fn endless_work_runs_out_of_steps_and_the_next_evaluation_starts_afresh() {
    let (mut evaluator, scope) = (Evaluator::new(), Variables::new());
    let error = evaluator.evaluate("let all_ids = 1..100000; all(all_ids, 1 in all_ids)", &scope).unwrap_err();
    assert!(error.to_string().ends_with("evaluation steps"), "{error}");
    assert_eq!(evaluator.evaluate("1 + 1", &scope), Ok(Value::Int(2)));
}

#[test]
fn a_pattern_is_limited_in_length_in_size_and_in_search_work() {
    assert_over(limits::REGEX_BYTES, "'a' matches repeat('a', 100000)");
    assert_over(limits::COMPILED_REGEX_BYTES, "sprig.regexMatch('((a{1000}){1000}){1000}', 'a')");
    assert_over(limits::STEPS, "repeat('ab', 500000) matches '(a[ab]{1000}){20}c'");
}

#[test]
fn substitution_cannot_multiply_a_value_without_end() {
    let scope = Variables::from_iter([("big", "a".repeat(1 << 20))]);
    assert!(Evaluator::new().substitute(&"{{big}}".repeat(64), &scope, Strictness::Lenient).is_ok());
    let error = Evaluator::new().substitute(&"{{big}}".repeat(65), &scope, Strictness::Lenient).unwrap_err();
    assert_eq!(error, Error::Substitution { name: "big".to_owned(), cause: Cause::Limit(limits::VALUE_BYTES) });
}

#[test]
fn a_loop_of_100_000_items_is_well_within_the_budget() {
    let expression =
        "let ids = 1..100000; map(ids, ({id: ids[#index], of: len(ids)})) | uniq() | toJson() | fromJSON() | len()";
    assert_eq!(evaluate(expression), Ok(Value::Int(100_000)));
}

#[test]
fn a_huge_expression_or_value_does_not_make_a_huge_message() {
    let error = evaluate(&format!("asInt('{}')", "x".repeat(100_000))).unwrap_err();
    assert!(error.to_string().len() < 1_000);
}

#[test]
fn a_field_of_printf_is_limited_in_width() {
    assert_eq!(go::sprintf("%10000d", &[1.into()]).len(), 10_000);
    assert_eq!(go::sprintf("%10001d", &[1.into()]), "%!(BADWIDTH)");
}
