//! Typed edits of stored objects that keep the fields that we do not know.

use serde_json::Value;
use tiphys_api::json::Json;
use tiphys_cluster::seam::merge_diff;

use super::{Collection, despite_conflicts};
use crate::Error;

pub(crate) struct Edited {
    pub(crate) object: Value,
    pub(crate) is_changed: bool,
}

impl Collection {
    /// Patches what `change` changes, and nothing if that is nothing. It starts over if another writer comes between.
    pub(crate) async fn edit<T: Json>(
        &self,
        name: &str,
        change: impl AsyncFn(&mut T) -> Result<(), Error>,
    ) -> Result<Edited, Error> {
        despite_conflicts(async || {
            let stored = self.require(name).await?;
            let mut typed = T::from_json_with_problems(stored.clone()).0;
            let before = typed.to_json();
            change(&mut typed).await?;
            let Some(mut patch) = merge_diff(&stored, carry_over(&stored, &before, typed.to_json())) else {
                return Ok(Edited { object: stored, is_changed: false });
            };
            patch["metadata"]["resourceVersion"] = stored["metadata"]["resourceVersion"].clone();
            Ok(Edited { object: self.merge(name, &patch).await?, is_changed: true })
        })
        .await
    }
}

/// `stored` with the changes that lead from `before`, which is what we understand of it, to `after`.
pub(crate) fn carry_over(stored: &Value, before: &Value, after: Value) -> Value {
    match (stored, before, after) {
        (_, _, after) if *before == after => stored.clone(),
        (Value::Object(stored), Value::Object(before), Value::Object(after)) => {
            let mut fields = stored.clone();
            fields.retain(|key, _| !before.contains_key(key));
            for (key, value) in after {
                let value = match (stored.get(&key), before.get(&key)) {
                    (Some(stored), Some(before)) => carry_over(stored, before, value),
                    (None, Some(before)) if *before == value => continue,
                    _ => value,
                };
                fields.insert(key, value);
            }
            fields.into()
        }
        // A merge patch replaces a list whole, so each item must bring its own unknown fields along.
        (Value::Array(stored), Value::Array(before), Value::Array(after)) if stored.len() == before.len() => {
            let is_in_place = |at: usize| before.len() == after.len() && !after.contains(&before[at]);
            let origin = |at: usize, item: &Value| match before.get(at) {
                Some(same) if same == item => Some(at),
                _ => before.iter().position(|old| old == item).or(is_in_place(at).then_some(at)),
            };
            let items = after.iter().enumerate().map(|(at, item)| match origin(at, item) {
                Some(origin) => carry_over(&stored[origin], &before[origin], item.clone()),
                None => item.clone(),
            });
            items.collect()
        }
        (_, _, after) => after,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn unknown_fields_stay_beside_what_changes_and_goes() {
        let stored = json!({"novel": 1, "gone": 2, "inner": {"novel": 3, "path": "a"}});
        let before = json!({"gone": 2, "required": "", "inner": {"path": "a"}});
        let edited = carry_over(&stored, &before, json!({"required": "", "inner": {"path": "b"}}));
        assert_eq!(edited, json!({"novel": 1, "inner": {"novel": 3, "path": "b"}}));
    }

    #[test]
    fn items_of_a_list_keep_their_unknown_fields_when_they_change_or_move() {
        let stored = json!([{"path": "a", "novel": 1}, {"path": "b", "novel": 2}]);
        let edit = |after| carry_over(&stored, &json!([{"path": "a"}, {"path": "b"}]), after);
        assert_eq!(edit(json!([{"path": "a"}, {"path": "c"}])), json!([stored[0], {"path": "c", "novel": 2}]));
        assert_eq!(edit(json!([{"path": "b"}])), json!([stored[1]]));
        assert_eq!(edit(json!([{"path": "b"}, {"path": "c"}])), json!([stored[1], {"path": "c"}]));
    }
}
