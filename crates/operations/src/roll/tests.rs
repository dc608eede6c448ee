use super::Happening::{Added, Deleted, Modified};
use super::*;

#[derive(Clone, Debug, PartialEq)]
struct Thing {
    name: String,
    version: u64,
    is_red: bool,
}

impl Item for Thing {
    type Rank = String;

    fn uid(&self) -> &str {
        &self.name
    }

    fn namespace(&self) -> &str {
        &self.name[..1]
    }

    fn rank(&self) -> String {
        self.name.clone()
    }

    fn version(&self) -> u64 {
        self.version
    }

    fn weight(&self) -> usize {
        MAX_DELETED_BYTES / 8
    }
}

struct RedInA;

impl Interest<Thing> for RedInA {
    fn covers(&self, thing: &Thing) -> bool {
        thing.namespace() == "a"
    }

    fn matches(&self, thing: &Thing) -> bool {
        thing.is_red
    }
}

fn red(name: &str, version: u64) -> Thing {
    Thing { name: name.to_owned(), version, is_red: true }
}

fn drain(cursor: &mut Cursor<Thing, RedInA>) -> Vec<(Happening, u64)> {
    std::iter::from_fn(|| cursor.try_next().unwrap()).map(|(happening, thing)| (happening, thing.version)).collect()
}

#[test]
fn a_reader_that_stalls_hears_the_latest_state_once() {
    let roll = Arc::new(Roll::default());
    roll.replace(vec![red("a1", 1), red("b1", 2)]);
    let mut cursor = roll.follow(RedInA, None).unwrap();
    assert_eq!(drain(&mut cursor), [(Added, 1)]);
    (3..=1000).for_each(|version| roll.put(red("a1", version)));
    assert_eq!(roll.read().changes.len(), 2);
    assert_eq!(drain(&mut cursor), [(Modified, 1000)]);
    roll.put(Thing { is_red: false, ..red("a1", 1001) });
    assert_eq!(drain(&mut cursor), [(Deleted, 1001)]);
}

#[test]
fn a_watch_goes_on_from_a_list_and_a_new_list_tells_only_what_differs() {
    let roll = Arc::new(Roll::default());
    roll.replace(vec![red("a1", 1), red("a2", 2), red("a3", 3), red("b1", 4)]);
    let listed = roll.scan(None, None, |_| ControlFlow::Break(()));
    roll.replace(vec![red("a1", 1), red("a3", 8), red("a4", 9)]);
    assert_eq!(drain(&mut roll.follow(RedInA, Some(listed)).unwrap()), [(Deleted, 2), (Modified, 8), (Added, 9)]);
    assert_eq!(roll.namespaces(), ["a"]);
}

#[test]
fn a_reader_that_has_missed_a_deletion_is_told_to_list_again() {
    let roll = Arc::new(Roll::default());
    roll.replace((1..=20).map(|version| red(&format!("a{version}"), version)).collect());
    let mut stalled = roll.follow(RedInA, Some(20)).unwrap();
    (1..=10).for_each(|number| roll.remove(red(&format!("a{number}"), 20 + number)));
    assert_eq!(stalled.try_next().unwrap_err().code(), Code::OutOfRange);
    assert!(roll.follow(RedInA, Some(20)).is_err());
    assert_eq!(drain(&mut roll.follow(RedInA, None).unwrap()).len(), 10);
}

#[test]
fn whenever_it_reads_a_reader_comes_to_believe_what_is_so() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let roll = Arc::new(Roll::default());
        let (mut cursor, mut believed) = (roll.follow(RedInA, None).unwrap(), BTreeMap::new());
        let mut present: Vec<String> = Vec::new();
        for version in 1..300 {
            match (random.u8(..4), random.usize(..present.len() + 1)) {
                (_, at) if at == present.len() => {
                    present.push(format!("{}{version}", ["a", "b"][random.usize(..2)]));
                    roll.put(red(&present[at], version));
                }
                (0, at) => roll.remove(red(&present.swap_remove(at), version)),
                (_, at) => roll.put(Thing { is_red: random.bool(), ..red(&present[at], version) }),
            }
            for _ in 0..if version == 299 { 1000 } else { random.usize(..2) } {
                match cursor.try_next() {
                    Ok(Some((Added, thing))) => assert!(believed.insert(thing.rank(), thing).is_none()),
                    Ok(Some((Modified, thing))) => assert!(believed.insert(thing.rank(), thing).is_some()),
                    Ok(Some((Deleted, thing))) => assert!(believed.remove(&thing.name).is_some()),
                    Ok(None) => {}
                    Err(_) => (cursor, believed) = (roll.follow(RedInA, None).unwrap(), BTreeMap::new()),
                }
            }
        }
        let mut truth = roll.read().by_namespace.get("a").cloned().unwrap_or_default();
        truth.retain(|_, thing| thing.is_red);
        assert_eq!(believed, truth, "seed {seed}");
    }
}
