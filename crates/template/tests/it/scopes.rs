use std::cell::Cell;
use std::ops::ControlFlow;

use tiphys_template::{Evaluator, Layers, Scope, Strictness, Value, Variables, expression_variables};

/// Counts the variables that it hands out.
struct Counting {
    variables: Variables,
    read: Cell<usize>,
}

impl Scope for Counting {
    fn get(&self, name: &str) -> Option<Value> {
        self.read.set(self.read.get() + 1);
        self.variables.get(name)
    }

    fn visit(&self, prefix: &str, each: &mut dyn FnMut(&str, Value) -> ControlFlow<()>) -> ControlFlow<()> {
        self.variables.visit(prefix, &mut |name, value| {
            self.read.set(self.read.get() + 1);
            each(name, value)
        })
    }
}

#[test]
fn an_expression_reads_only_what_it_names_in_a_large_scope() {
    let variables = (0..10_000).map(|index| (format!("tasks.t-{index}.outputs.result"), "ok")).collect();
    let scope = Counting { variables, read: Cell::new(0) };
    for (text, expected, most_reads) in [
        ("{{=tasks['t-7'].outputs.result}}", "ok", 1),
        ("{{=tasks['t-' + '7'].outputs.result}}", "ok", 4),
        ("{{='t-7' in tasks}}", "true", 2),
        ("{{=tasks.absent.outputs.result}}", "{{=tasks.absent.outputs.result}}", 6),
    ] {
        assert_eq!(Evaluator::new().substitute(text, &scope, Strictness::Lenient).unwrap(), expected);
        assert!(scope.read.get() <= most_reads, "{text} read {}", scope.read.get());
        scope.read.set(0);
    }
}

#[test]
fn the_first_layer_wins_for_names_and_for_whole_maps() {
    let (top, bottom) =
        (Variables::from_iter([("p.a", "top")]), Variables::from_iter([("p.a", "bottom"), ("p.b", "b")]));
    let layers = Layers(&[&top, &bottom]);
    assert_eq!(
        Evaluator::new().substitute("{{p.a}} {{=p}}", &layers, Strictness::Final).unwrap(),
        r#"top {"a":"top","b":"b"}"#
    );
}

#[test]
fn a_name_with_names_below_it_is_text_to_a_tag_and_a_map_to_an_expression() {
    let scope = Variables::from_iter([("item", "text"), ("item-2", "other"), ("item.id", "4")]);
    assert_eq!(
        Evaluator::new().substitute("{{item}} {{=item}}", &scope, Strictness::Final).unwrap(),
        r#"text {"id":"4"}"#
    );
}

#[test]
fn a_key_with_a_dot_gets_an_error_that_shows_what_to_write() {
    let scope = Variables::from_iter([("labels.example.com/team", "infra")]);
    let error = Evaluator::new().substitute("{{=labels['example.com/team']}}", &scope, Strictness::Final).unwrap_err();
    assert!(error.to_string().ends_with("as ['example']['com/team']"), "{error}");
}

#[test]
fn a_condition_that_is_not_a_bool_is_an_error() {
    let (mut evaluator, scope) = (Evaluator::new(), Variables::from_iter([("code", 200)]));
    assert_eq!(evaluator.evaluate_bool("code in 200..299", &scope), Ok(true));
    assert!(evaluator.evaluate_bool("code", &scope).unwrap_err().to_string().ends_with("result '200' to bool"));
}

#[test]
fn the_variables_of_an_expression_leave_out_functions_and_locals() {
    let expression = "let n = a.b['c-d']; sprig.trim(n) + (e.f ?? g?.h) + tasks[n].id + t.Format('') + a.b['c-d']";
    let uses = expression_variables(expression).unwrap();
    let uses: Vec<_> = uses.iter().map(|used| (used.name.as_str(), used.guarded, used.dynamic)).collect();
    let expected = [
        ("a.b.c-d", false, false),
        ("e.f", true, false),
        ("g", true, false),
        ("tasks", false, true),
        ("t", false, false),
    ];
    assert_eq!(uses, expected);
    assert!(expression_variables("a +").is_err());
}
