//! The generators that combine others: matrix and merge.

use std::collections::BTreeMap;

use serde_json::Value as Json;
use tiphys_api::FieldPath;
use tiphys_api::cd::{ApplicationSetGenerator, MatrixGenerator, MergeGenerator};
use tiphys_api::json::Json as _;
use tiphys_template::Value;

use super::error::{Halt, Result, fail, gather};
use super::kind::Kind;
use super::row::{self, Row};
use super::run::{Run, check_count};
use crate::value::{items, members, text};

impl Run<'_> {
    pub(super) fn matrix(&mut self, matrix: &MatrixGenerator, path: &FieldPath) -> Result<Vec<Row>> {
        let [first, second] = matrix.generators.as_slice() else { return Err(fail("a matrix takes two generators")) };
        let [first_path, second_path] = [0, 1].map(|index| path.key("generators").index(index));
        let lefts = self.child(first, &first_path)?;
        let source = second.to_json();
        let is_templated = source.to_string().contains("{{");
        let constant = if is_templated || lefts.is_empty() { Vec::new() } else { self.child(second, &second_path)? };
        let mut count = 0;
        let products = gather(lefts.iter().map(|left| {
            let dependent = match is_templated {
                true => self.dependent(second, &source, left, &second_path)?,
                false => Vec::new(),
            };
            count += constant.len() + dependent.len();
            let pairs = check_count(count)
                .and_then(|()| constant.iter().chain(&dependent).map(|right| self.pair(left, right)).collect());
            pairs.map_err(|halt| halt.within(path))
        }))?;
        Ok(products.into_iter().flat_map(|pairs: Vec<Row>| pairs).collect())
    }

    fn child(&mut self, generator: &ApplicationSetGenerator, path: &FieldPath) -> Result<Vec<Row>> {
        let kind = Kind::all_of(generator).next().ok_or_else(|| fail("there is no generator").within(path))?;
        self.rows(generator, kind, path)
    }

    /// The rows of a matrix's second generator, filled in from a row of the first.
    fn dependent(
        &mut self,
        generator: &ApplicationSetGenerator,
        source: &Json,
        left: &Row,
        path: &FieldPath,
    ) -> Result<Vec<Row>> {
        if left.parameters.is_empty() {
            return self.child(generator, path);
        }
        let filled = self.fill_generator(source, &left.parameters.clone().into(), path);
        let filled = filled.and_then(|filled| ApplicationSetGenerator::from_json(filled).map_err(fail));
        let rows = filled.and_then(|filled| self.child(&filled, path));
        rows.map_err(|halt| halt.within(format_args!("for {}", left.origin)))
    }

    fn fill_generator(&mut self, source: &Json, data: &Value, path: &FieldPath) -> Result<Json> {
        let mut filled = serde_json::Map::new();
        for (kind, fields) in members(source) {
            let mut body = serde_json::Map::new();
            for (field, value) in members(fields) {
                let path = path.key(kind).key(field);
                let value = match field.as_str() {
                    "template" => continue,
                    "generators" => {
                        let child = |(index, child)| self.fill_generator(child, data, &path.index(index));
                        items(value).iter().enumerate().map(child).collect()
                    }
                    // These may speak of the generator's own values too, which it fills in later.
                    "values" => members(value)
                        .map(|(key, source)| match self.engine.text_if_known(text(source), data) {
                            Ok(filled) => Ok((key.clone(), filled)),
                            Err(halt) => Err(halt.within(path.key(key))),
                        })
                        .collect(),
                    _ => self.engine.document(value, data, &path),
                };
                body.insert(field.clone(), value?);
            }
            filled.insert(kind.clone(), body.into());
        }
        Ok(filled.into())
    }

    fn pair(&mut self, left: &Row, right: &Row) -> Result<Row> {
        let bytes = match self.engine.is_go {
            true => row::overlay_bytes(&right.parameters, &left.parameters),
            false => row::flat_bytes(&left.parameters) + row::flat_bytes(&right.parameters),
        };
        self.engine.spend(bytes)?;
        let mut pair =
            Row { origin: format!("{} and {}", left.origin, right.origin), parameters: right.parameters.clone() };
        if self.engine.is_go {
            row::overlay(&mut pair.parameters, &left.parameters);
            return Ok(pair);
        }
        pair.parameters.values_mut().for_each(|value| *value = value.to_go_string().into());
        for (key, value) in &left.parameters {
            let value = value.to_go_string();
            if let Some(other) = pair.parameters.insert(key.clone(), value.as_str().into())
                && other.as_str() != Some(&value)
            {
                let hint = if key.starts_with("path") { "; set pathParamPrefix" } else { "" };
                let (origin, other) = (pair.origin, other.to_go_string());
                return Err(fail(format_args!(
                    "{origin}: found duplicate key {key} with different value, a: {value} ,b: {other}{hint}"
                )));
            }
        }
        Ok(pair)
    }

    /// The rows of the first generator, each overridden by the later rows that have the same values at the merge keys.
    pub(super) fn merge(&mut self, merge: &MergeGenerator, path: &FieldPath) -> Result<Vec<Row>> {
        let child_path = |index| path.key("generators").index(index);
        let children = merge.generators.iter().enumerate();
        let mut children = gather(children.map(|(index, child)| self.child(child, &child_path(index))))?.into_iter();
        let mut base = children.next().unwrap_or_default();
        let positions = self.by_key(&base, &merge.merge_keys).map_err(|halt| halt.within(child_path(0)))?;
        for (index, rows) in (1..).zip(children) {
            for (key, position) in self.by_key(&rows, &merge.merge_keys).map_err(|it| it.within(child_path(index)))? {
                let Some(target) = positions.get(&key).map(|position| &mut base[*position]) else { continue };
                let winner = &rows[position];
                target.origin = format!("{} and {}", target.origin, winner.origin);
                if self.engine.is_go {
                    row::overlay(&mut target.parameters, &winner.parameters);
                } else {
                    target.parameters.extend(winner.parameters.clone());
                }
            }
        }
        Ok(base)
    }

    /// The position of each row, by its values at the merge keys as JSON.
    fn by_key(&self, rows: &[Row], keys: &[String]) -> Result<BTreeMap<String, usize>, Halt> {
        let mut positions = BTreeMap::new();
        for (position, row) in rows.iter().enumerate() {
            let key = Value::map(keys.iter().map(|key| (key, row.parameters.get(key)))).to_text();
            if let Some(earlier) = positions.insert(key.clone(), position) {
                let is_dotted = self.engine.is_go && keys.iter().any(|key| key.contains('.'));
                let hint =
                    if is_dotted { "; with goTemplate, a merge key cannot lead into a nested value" } else { "" };
                return Err(fail(format_args!(
                    "{} and {} are not unique by the given mergeKeys. Duplicate key was {key}{hint}",
                    rows[earlier].origin, row.origin
                )));
            }
        }
        Ok(positions)
    }
}
