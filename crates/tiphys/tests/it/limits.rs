//! The limits of docs/limits.md, each tried just below and past it, in a program with caps on memory and time.

use crate::support::{Home, Outcome, PROGRAM};

const MIB: usize = 1 << 20;

/// A file of a size, the sizes to try, and the error of the larger.
type Row = (fn(usize) -> String, usize, usize, &'static str);

#[derive(Clone, Copy)]
struct Caps {
    memory_mib: usize,
    cpu_seconds: u32,
}

const SMALL: Caps = Caps { memory_mib: 512, cpu_seconds: 60 };
const LARGE: Caps = Caps { memory_mib: 2048, cpu_seconds: 110 };

fn capped(caps: Caps, verb: &str, file: &str) -> Outcome {
    let home = Home::new();
    home.write("wf.yaml", file);
    let script =
        format!("ulimit -d {} && ulimit -t {} && exec \"$0\" {verb} wf.yaml", caps.memory_mib << 10, caps.cpu_seconds);
    home.spawn(home.program("sh").args(["-c", &script, PROGRAM])).wait()
}

fn try_rows(caps: Caps, verb: &str, rows: &[Row]) {
    let mut failures = Vec::new();
    for &(file, below, past, error) in rows {
        for (size, codes, wanted) in [(below, 0..=0, ""), (past, 1..=2, error)] {
            let Outcome { code, stdout, stderr } = capped(caps, verb, &file(size));
            if !code.is_some_and(|code| codes.contains(&code)) || !(stdout.contains(wanted) || stderr.contains(wanted))
            {
                failures.push(format!("{error}, at {size}: exit {code:?}\n{stdout:.600}{stderr:.600}"));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

const RUN: &str = "run --quiet --runtime process";

/// With a template `idle`, which needs no pod.
fn workflow(main: &str) -> String {
    let templates = format!("[{{name: main, {main}}}, {{name: idle, suspend: {{duration: '0'}}}}]");
    format!(
        "apiVersion: argoproj.io/v1alpha1\nkind: Workflow\nmetadata: {{name: wf}}\nspec: {{entrypoint: main, templates: {templates}}}\n"
    )
}

fn step(fields: &str) -> String {
    workflow(&format!("steps: [[{{name: a, template: idle, {fields}}}]]"))
}

fn evaluating(expression: &str) -> String {
    step(&format!("when: \"{{{{={expression} == nil}}}}\""))
}

fn depending(depends: &str) -> String {
    workflow(&format!(
        "dag: {{tasks: [{{name: a, template: idle}}, {{name: b, template: idle, depends: '{depends}'}}]}}"
    ))
}

/// A workflow, after a document of another kind.
fn beside(fields: &str) -> String {
    format!("{{apiVersion: v1, kind: Other, {fields}}}\n---\n{}", step(""))
}

fn nested(open: &str, inside: &str, close: &str, depth: usize) -> String {
    [&open.repeat(depth), inside, &close.repeat(depth)].concat()
}

/// Calls itself until it is `depth` deep.
fn recursion(depth: usize) -> String {
    let arguments = "{parameters: [{name: at, value: '{{=asInt(inputs.parameters.at) + 1}}'}]}";
    let again =
        format!("{{name: a, template: main, when: '{{{{inputs.parameters.at}}}} < {depth}', arguments: {arguments}}}");
    workflow(&format!("inputs: {{parameters: [{{name: at, value: '1'}}]}}, steps: [[{again}]]"))
}

fn skipped_loop(items: usize) -> String {
    step(&format!("withSequence: {{count: '{items}'}}, when: '{{{{item}}}} < 0'"))
}

fn chain_of_tasks(tasks: usize) -> String {
    let later =
        (1..tasks).map(|task| format!(", {{name: t{task}, template: idle, when: 'false', depends: t{}}}", task - 1));
    workflow(&format!("dag: {{tasks: [{{name: t0, template: idle}}{}]}}", String::from_iter(later)))
}

#[test]
fn of_files() {
    let rows: [Row; 3] = [
        (|n| beside(&format!("a: {}", nested("[", "", "]", n - 1))), 100, 101, "limit of 100 levels"),
        // A thousand values are written, and each alias adds as many.
        (|n| beside(&format!("a: &a [{}], b: [{}]", "x,".repeat(999), "*a,".repeat(n))), 110, 111, "alias"),
        (|n| depending(&nested("(", "a", ")", n)), 99, 101, "limit of 100 levels"),
    ];
    try_rows(SMALL, "lint", &rows);
}

#[test]
fn of_expressions() {
    let rows: [Row; 9] = [
        (|n| evaluating(&nested("(", "1", ")", n)), 126, 129, "limit of 128 levels of nesting"),
        (
            |n| evaluating(&format!("fromJSON('{}')", nested("[", "", "]", n))),
            127,
            129,
            "limit of 128 levels of nesting",
        ),
        (|n| evaluating(&format!("reduce(1..{n}, [#acc], 0)")), 200, 201, "limit of 200 levels"),
        (
            |n| evaluating(&String::from_iter((0..n).map(|at| format!("let v{at} = 1; ")).chain(["1".into()]))),
            1000,
            1001,
            "limit of 1000 names",
        ),
        // Each comparison reads 100,000 steps of data.
        (
            |n| evaluating(&format!("let s = repeat('a', 2400000); count(1..{n}, s == s)")),
            198,
            200,
            "limit of 20000000 evaluation steps",
        ),
        (
            |n| evaluating(&format!("repeat('a', {n})")),
            64 * MIB - 24,
            64 * MIB + 1,
            "limit of 67108864 bytes in one value",
        ),
        (|n| evaluating(&format!("(1..{n})")), 1_000_000, 1_000_001, "limit of 1000000 items in a range"),
        (
            |n| evaluating(&format!("('a' matches repeat('a', {n}))")),
            64 << 10,
            (64 << 10) + 1,
            "limit of 65536 bytes in a regular",
        ),
        (
            |n| evaluating(&format!("('a' matches repeat('[ab]{{1000}}', {n}))")),
            50,
            60,
            "limit of 4194304 bytes in a compiled",
        ),
    ];
    try_rows(SMALL, RUN, &rows);
}

#[test]
fn of_runs() {
    try_rows(SMALL, RUN, &[(recursion, 98, 101, "templates may nest 100 deep")]);
    capped(SMALL, RUN, &skipped_loop(1_000_001)).exits(1).prints("limit of 1000000 items");
}

#[test]
fn scarce_open_files_leave_room_for_fewer_pods() {
    for (jobs, is_lowered) in [(4, false), (5, true)] {
        let home = Home::new();
        home.write("wf.yaml", step(""));
        let script = format!("ulimit -n 128 && exec \"$0\" run wf.yaml --runtime process --jobs {jobs}");
        let run = home.spawn(home.program("sh").args(["-c", &script, PROGRAM])).wait().exits(0);
        assert_eq!(run.stderr.contains("room for only 4 pods at once"), is_lowered, "{}", run.stderr);
    }
}

/// Read whole, it would take gigabytes.
#[test]
fn json_that_is_too_large_is_refused_before_it_is_read() {
    let expression = "fromJSON('[' + repeat(toJson({a: 0}) + ',', 4000000) + '0]')";
    capped(SMALL, RUN, &evaluating(expression)).exits(1).prints("bytes in one value");
}

#[test]
fn a_dag_of_ten_thousand_tasks_and_a_crd_of_three_megabytes_are_well_within() {
    capped(SMALL, RUN, &chain_of_tasks(10_000)).exits(0);
    let field = |at| format!("f{at}: {{type: string, description: {}}},\n", "word ".repeat(50));
    let crd = beside(&format!("properties: {{{}}}", String::from_iter((0..11_000).map(field))));
    assert!(crd.len() > 3_000_000);
    capped(SMALL, "lint", &crd).exits(0);
}

#[test]
#[ignore = "takes a minute"]
fn of_large_texts() {
    let files: [Row; 3] = [
        (|n| step("") + "#" + &" ".repeat(n - step("").len() - 1), 64 * MIB, 64 * MIB + 1, "limit of 64 MiB"),
        (|n| beside(&format!("a: [{}]", "0,".repeat(n))), 1_999_900, 2_000_000, "limit of 2000000"),
        (|n| depending(&format!("a{}", " ".repeat(n - 1))), 4 * MIB, 4 * MIB + 1, "limit of 4194304 bytes"),
    ];
    try_rows(LARGE, "lint", &files);
    let source = |n| evaluating(&format!("'{}'", "a".repeat(n - "'' == nil".len())));
    try_rows(LARGE, RUN, &[(source, 4 * MIB, 4 * MIB + 1, "limit of 4194304 bytes")]);
}

#[test]
fn a_loop_of_a_hundred_thousand_items_is_well_within() {
    capped(LARGE, RUN, &skipped_loop(100_000)).exits(0);
}

#[test]
#[ignore = "takes a minute"]
fn a_locked_store_is_waited_for_and_then_named() {
    let home = Home::new();
    home.write("wf.yaml", step("").replace("name: wf", "generateName: wf-"));
    let run = format!("{RUN} wf.yaml");
    home.tiphys(&run).exits(0);
    let database = rusqlite::Connection::open(home.path("data/tiphys/runs.db")).unwrap();
    database.execute_batch("BEGIN IMMEDIATE").unwrap();
    home.tiphys(&run).says("runs.db locked, and the limit of a wait is 60 seconds");

    let waiting = home.start(&run);
    // Reading needs no lock.
    assert_eq!(home.tiphys("list --local -o name").exits(0).stdout.lines().count(), 1);
    database.execute_batch("COMMIT").unwrap();
    waiting.wait().exits(0);
}
