//! Data templates: the keys of a store, passed through expressions.

use tiphys_api::workflow::Outputs;
use tiphys_template::{Value, Variables, go};

use crate::store::Address;
use crate::{Error, Executor, Task, expression};

impl Executor {
    /// Runs a data template. Its result is JSON.
    pub async fn evaluate_data(&self, task: &Task) -> Result<Outputs, Error> {
        let wrong_kind = || Error::WrongKind { name: task.template.name.clone(), expected: "data" };
        let data = task.template.data.as_deref().ok_or_else(wrong_kind)?;
        let source = data.source.artifact_paths.as_ref().ok_or(Error::NoDataSource)?;
        let address = Address::of(&source.location, task.repository()).map_err(Error::DataSource)?;
        let keys = self.list(&address).await.map_err(Error::DataSource)?;

        let mut evaluator = expression::evaluator();
        let mut value = Value::list(keys);
        for (step, transformation) in data.transformation.iter().enumerate() {
            if !transformation.expression.is_empty() {
                let mut scope = Variables::new();
                scope.set("data", value);
                let evaluated = evaluator.evaluate(&transformation.expression, &scope);
                value = evaluated.map_err(|source| Error::DataStep { step, source })?;
            }
        }
        let json = match value {
            // These have their text without quotes; all others have JSON as their text.
            Value::String(_) | Value::Bytes(_) | Value::Time(_) => go::to_json(&value.to_text().into()),
            _ => value.to_text(),
        };
        Ok(Outputs { result: Some(json), ..task.template.outputs.clone() })
    }
}
