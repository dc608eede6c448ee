//! What the benchmark's set may cost in requests.

use super::{Fleet, listing};
use crate::costs::assert_within;

#[test]
fn a_new_set_costs_one_write_an_app_and_a_few_of_its_own() {
    let (mut fleet, names) = (Fleet::calm(), (100..300).map(|number| format!("app-{number}")).collect::<Vec<_>>());
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    fleet.create(&listing(&names));
    fleet.until_up_to_date(&names);
    fleet.pass(30);
    assert_within(&mut fleet.model.requests, &[("create Application", names.len()), ("patch ApplicationSet", 4)]);
}
