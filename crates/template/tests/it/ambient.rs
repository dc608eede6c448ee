use jiff::Timestamp;
use tiphys_template::{AmbientUse, Evaluator, Variables};

fn evaluate(expression: &str, seed: u64) -> (String, AmbientUse) {
    let mut evaluator = Evaluator::new();
    evaluator.set_ambient(Timestamp::constant(1_709_283_907, 0), seed);
    let value = evaluator.evaluate(expression, &Variables::new()).expect("the expression is valid");
    (value.to_text(), evaluator.take_ambient_use())
}

#[test]
fn the_time_is_the_one_given_and_its_use_is_reported() {
    for expression in ["now()", "sprig.now()", "sprig.date('2006-01-02T15:04:05Z07:00', 'not a time')"] {
        assert_eq!(
            evaluate(expression, 0),
            ("2024-03-01T09:05:07Z".to_owned(), AmbientUse { clock: true, random: false })
        );
    }
}

#[test]
fn random_values_follow_from_the_seed_and_their_use_is_reported() {
    let (first, used) = evaluate("sprig.uuidv4()", 1);
    assert_eq!(used, AmbientUse { clock: false, random: true });
    assert_eq!(evaluate("sprig.uuidv4()", 1).0, first);
    assert_ne!(evaluate("sprig.uuidv4()", 2).0, first);
    assert_eq!(evaluate("sprig.uuidv4() == sprig.uuidv4()", 1).0, "false");
}

#[test]
fn a_branch_that_is_not_taken_uses_nothing() {
    assert_eq!(evaluate("true ? sprig.date('2006', 0) : [now(), sprig.uuidv4()]", 0).1, AmbientUse::default());
}

#[test]
fn each_hash_of_a_password_has_its_own_salt() {
    let mut evaluator = Evaluator::new();
    let [one, other] =
        [(); 2].map(|()| evaluator.evaluate("sprig.bcrypt('secret')", &Variables::new()).unwrap().to_text());
    assert!(one != other && bcrypt::verify("secret", &one).unwrap() && evaluator.take_ambient_use().random);
}
