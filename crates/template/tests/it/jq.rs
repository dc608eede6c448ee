use serde_json::{Value, json};
use tiphys_template::jq::{Error, Filter};

fn run(filter: &str, input: &Value) -> Result<Vec<Value>, Error> {
    Filter::compile(filter)?.run(input, 8 << 20)
}

/// Unchecked, each would take terabytes or days.
#[test]
fn no_route_leads_past_the_budget_of_data() {
    let shared = "reduce range(60) as $_ (0; [., .])";
    let walks = ["tojson", ".", ". == .", "[., .] | unique", ". - .", "error", "[.] as $part | .[$part]"];
    let others = [
        r#""a" * 1000000000000"#,
        r#"reduce range(60) as $_ ("a"; . + .)"#,
        r#"reduce range(60) as $_ ([0]; . + .)"#,
        r#"reduce range(60) as $_ ("ab"; .[:1] = .)"#,
        r#"reduce range(60) as $_ (3; . * .)"#,
        r#"reduce range(60) as $_ ({}; {a: ., b: .}) | . * ."#,
        r#""a" * 50000000 | explode"#,
        r#""a" * 10000000 | . / """#,
        r#""a" * 1000000 | [match("()" * 1000; "g")]"#,
        r#""a" * 1000000 | [limit(1000000; repeat(. + "b"))]"#,
    ];
    for filter in walks.map(|walk| format!("{shared} | {walk}")).into_iter().chain(others.map(str::to_owned)) {
        // The large string spends most of the budget at once, which keeps the test quick.
        let filter = format!(r#"("a" * 260000000 | 0) as $_ | try ({filter}) catch tojson"#);
        assert_eq!(run(&filter, &Value::Null), Err(Error::TooMuchData), "{filter}");
    }
}

#[test]
fn the_limits_of_data_and_nesting_are_where_they_are_said_to_be() {
    let text = |mebibytes: usize| run(&format!(r#""a" * {} | 0"#, mebibytes << 20), &Value::Null);
    assert_eq!((text(255), text(256)), (Ok(vec![json!(0)]), Err(Error::TooMuchData)));
    let nested = |depth: usize| run(&format!("reduce range({depth}) as $_ (0; [.]) | . == ."), &Value::Null);
    assert_eq!((nested(1000), nested(1001)), (Ok(vec![json!(true)]), Err(Error::TooNested)));
    assert!(matches!(run(r#""[" * 100000 | fromjson"#, &Value::Null), Err(Error::Raised(_))));
}

#[test]
fn a_search_of_all_of_a_crd_of_three_megabytes_is_within_the_budget() {
    let field = |at| (format!("f{at}"), json!({"type": "string", "description": "word ".repeat(50)}));
    let crd = json!({"properties": Value::from_iter((0..11_000).map(field))});
    assert!(crd.to_string().len() > 3_000_000);
    assert_eq!(run("path(.. | select(.type? == \"string\").description)", &crd).map(|paths| paths.len()), Ok(11_000));
}

#[test]
fn our_own_functions_give_what_jq_gives() {
    let input = json!({"a": [1, 2, 1, {"b": "café"}]});
    for (filter, expected) in [
        ("[(., .a, .a[3].b, -2.5, null) | length]", json!([1, 4, 4, 2.5, 0])),
        (r#"[has("a"), has("b"), (.a | has(3), has(4), has(-1))]"#, json!([true, false, true, false, false])),
        (r#"[contains({a: [{b: "af"}, 2]}), contains({a: [3]}), ("" | inside("x"))]"#, json!([true, false, true])),
        (r#"[(.a | indices(1), index([2, 1])), ("éaa" | indices("a"))]"#, json!([[0, 2], 1, [1, 2]])),
        ("del(.a[1, 2, 3, 9], .no.such)", json!({"a": [1]})),
        ("[[1, 3] | bsearch(3, 2, 4)]", json!([1, -2, -3])),
        (
            r#"[(tojson | fromjson) == ., ("1.5" | tonumber), (.a[3].b | gsub("[af]"; "-"))]"#,
            json!([true, 1.5, "c--é"]),
        ),
        (r#"[try (.a[] |= error("no")) catch ., (label $out | .a[0] |= break $out)]"#, json!(["no"])),
    ] {
        assert_eq!(run(filter, &input), Ok(vec![expected]), "{filter}");
    }
}
