//! Every route and RPC, as four callers. The `.txt` files beside this one are the table.
//!
//! A row is `METHOD PATH [BODY]`, where the body is YAML, or `RPC PATH [FIELDS BY NUMBER]`. The line in
//! brackets above it gives the outcomes for the anonymous caller, the reader, the outsider and the administrator: an
//! HTTP status, or `sees` or `none` for a success that does or does not name one of our objects. The administrator goes
//! last, and in the order of the rows.

mod row;
mod world;

use self::row::Row;
use self::world::World;
use crate::support::{Home, repository};

const TABLES: [&str; 5] = ["open.txt", "pages.txt", "workflows.txt", "apps.txt", "settings.txt"];
const CALLERS: [&str; 4] = ["anonymous", "reader", "outsider", "admin"];
const ADMIN: usize = 3;
const OVER_ANY_LIMIT: usize = 1 << 40;

/// At run time, so that a new row needs no build.
fn read(file: &str) -> &'static str {
    let path = repository().join("crates/tiphys/tests/it/server/access/table").join(file);
    std::fs::read_to_string(path).expect("the file is beside this one").leak()
}

fn rows(words: &[(&'static str, String)]) -> Vec<Row> {
    TABLES.into_iter().flat_map(|table| Row::all(read(table), words.to_vec())).collect()
}

/// Which segments of the pattern are fixed, if the path fits it. The router prefers the pattern for which that is greatest.
fn fit(pattern: &str, path: &str) -> Option<Vec<bool>> {
    let (wanted, given): (Vec<_>, Vec<_>) = (pattern.split('/').collect(), path.split('/').collect());
    let is_as_long = wanted.len() == given.len() || pattern.contains("{*") && wanted.len() < given.len();
    let fits = |(wanted, given): (&&str, &&str)| wanted == given || wanted.starts_with('{') && !given.is_empty();
    (is_as_long && wanted.iter().zip(&given).all(fits)).then(|| wanted.iter().map(|it| !it.starts_with('{')).collect())
}

#[test]
fn the_table_has_a_row_for_every_route_and_rpc() {
    let printed = Home::new().tiphys("server --print-routes").exits(0).stdout;
    let mut unlisted: Vec<_> = printed.lines().filter_map(|line| line.rsplit_once(' ')?.0.split_once(' ')).collect();
    let (routes, mut stray) = (unlisted.clone(), Vec::new());
    for row in rows(&[]) {
        let path = row.target.split('?').next().unwrap();
        let pattern = routes.iter().filter_map(|(_, pattern)| Some((fit(pattern, path)?, *pattern))).max();
        let route = (row.method, pattern.unwrap_or_default().1);
        stray.extend((!routes.contains(&route)).then_some(row.line));
        unlisted.retain(|other| *other != route);
    }
    assert!(
        unlisted.is_empty() && stray.is_empty(),
        "routes with no row: {unlisted:#?}\nrows with no route: {stray:#?}"
    );
}

#[test]
#[ignore = "needs the test cluster"]
fn each_caller_gets_what_the_table_says_and_a_refused_or_malformed_request_changes_nothing() {
    let world = World::new();
    let (rows, before) = (rows(&world.words), world.state());
    let (address, credentials) = (world.server.address(), world.credentials());
    let as_caller = |caller: usize| {
        let faults = rows.iter().filter_map(|row| {
            let expected = row.outcomes[caller];
            let answer = row.send(address, world.tokens[caller].as_deref(), &row.body, row.body.len(), expected);
            let leak = credentials.iter().find(|credential| answer.text.contains(*credential));
            let wanted = leak.map_or(expected.to_owned(), |credential| format!("no {credential}"));
            (leak.is_some() || !answer.is(expected)).then(|| fault(row, CALLERS[caller], &wanted, &answer))
        });
        faults.collect::<Vec<_>>()
    };
    let mut faults = std::thread::scope(|scope| {
        [0, 1, 2].map(|caller| scope.spawn(move || as_caller(caller))).map(|thread| thread.join().unwrap()).concat()
    });

    // A route that is refused to the administrator whatever the body has nothing to add.
    for row in rows.iter().filter(|row| !row.body.is_empty() && row.outcomes[ADMIN] != "501") {
        let send = |body: &[u8], length| row.send(address, world.tokens[ADMIN].as_deref(), body, length, "");
        let body = row.malformed_body();
        // gRPC's code for a message that is too large is that of 429.
        for (answer, statuses, what) in [
            (send(&body, body.len()), &[400][..], "a malformed body"),
            (send(b"", OVER_ANY_LIMIT), &[413, 429][..], "a large body"),
        ] {
            let has_cause = ["JSON", "malformed", "limit"].iter().any(|word| answer.text.contains(word));
            faults
                .extend((!statuses.contains(&answer.status) || !has_cause).then(|| fault(row, what, "a 4xx", &answer)));
        }
    }
    let changed: Vec<_> = world.state().into_iter().filter(|object| !before.contains(object)).collect();
    let is_unchanged = changed.is_empty() && world.state().len() == before.len();

    faults.extend(as_caller(ADMIN));
    assert!(faults.is_empty() && is_unchanged, "{}\nchanged by others than admin: {changed:?}", faults.join("\n"));
}

fn fault(row: &Row, sender: &str, expected: &str, answer: &row::Answer) -> String {
    let message = answer.text.split_once("grpc-message: ").or(answer.text.split_once("\r\n\r\n")).unwrap_or_default().1;
    format!(
        "{:.90}\n    {sender}: expected {expected}, got {} {:.160}",
        row.line,
        answer.status,
        message.lines().next().unwrap_or_default()
    )
}
